# Bosphorus: bs012_E_HAPPY_0.bnt is subject bs012. For one neutral gallery scan a person, see docs/studies.md.
# Use it as: facefuse run -c bosphorus -i FOLDER
dataset:
  pattern: '^(bs\d{3})_.*\.bnt'
  units: mm
protocol: {train: 6}
