# Several feature sets from one scan, fused at every level.
extends: quick
ratios: [100]
methods: [sensor-concat, concat, dt, score-sum, vote-borda, two-level]
