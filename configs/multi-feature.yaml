# Three images of each scan, fused at the sensor, feature, score and decision levels.
extends: quick
ratios: [100]
methods: [sensor-concat, concat, dt, score-sum, vote-borda, two-level]
