# The paper's experiment. These are the defaults, spelled out. docs/config.md explains every key.
dataset:
  units: auto
  skip_unreadable: false
preprocess: {register: true, crop_mm: 100}
simplify: {engine: native}
ratios: [100, 50, 25, 12.5, 6.25] # per cent of triangles kept
images: [mpci, aei, ri]
face_model: false
render: {pixel_mm: 2.5, mask_mm: [66, 80]}
extract: {components: 100, shrinkage: 0.2, folds: 6}
protocol: {train: 6, repeats: 10, seed: 0}
methods: [concat, rrw, mrrw, flda, dt-literal, dt]
missing: {fractions: [0.2], samples: 0.1, target: ri, baselines: fill}
