# The paper's experiment on ten synthetic people, to see the whole pipeline in a few seconds.
extends: paper
dataset:
  synthetic: {subjects: 10, samples: 10}
ratios: [100, 25]
protocol: {repeats: 3}
