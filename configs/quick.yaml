# A few seconds' look at the whole pipeline.
extends: paper
dataset:
  synthetic: {subjects: 10, samples: 10}
ratios: [100, 25]
protocol: {repeats: 3}
