# Faces and a second modality, joined on the table's `scan` column. The table holds made-up numbers for the synthetic
# people; name your own under `features`, beside `path`.
extends: quick
dataset:
  synthetic: {subjects: 10, samples: 10}
  features: {voice: tables/voice.csv}
ratios: [100]
images: [ri]
methods: [concat, dt, score-sum]
