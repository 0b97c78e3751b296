# Does colour add to shape? `rgbd` on synthetic people, of whom eight train and the others are tested.
extends: rgbd
dataset:
  synthetic: {subjects: 16, samples: 5}
ratios: [100]
protocol: {train_subjects: 8, repeats: 3}
