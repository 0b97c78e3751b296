# Texas 3DFRD: Clean_0001_001_20050912160751_Range.png is subject 001. Check the scale against your copy's notes.
# Use it as: facefuse run -c texas -i FOLDER
dataset:
  pattern: '^Clean_\d+_(\d+)_.*Range\.png'
  depth: {pixel_mm: 0.32, scale: 0.32, larger_is: nearer}
protocol: {train: 3, short_subjects: enrol}
