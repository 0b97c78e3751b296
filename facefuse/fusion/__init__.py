"""Fusion at the sensor, feature, score and decision levels. `registry` lists the methods."""
