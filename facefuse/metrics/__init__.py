"""Error rates, curves, thresholds and calibration. A claim is accepted when its score is above the threshold."""
