# FRGC v2 and Notre Dame: 02463d562.abs.gz is subject 02463. Many subjects have too few scans to probe.
# Use it as: facefuse run -c frgc -i FOLDER
dataset:
  pattern: '^(\d{5})d\d+\.abs'
  units: mm
protocol: {train: 3, short_subjects: enrol}
