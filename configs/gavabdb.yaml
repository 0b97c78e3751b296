# GavabDB: cara12_frontal1.wrl is subject cara12.
# Use it as: facefuse run -c gavabdb -i FOLDER
dataset:
  pattern: '^(cara\d+)_.*\.wrl'
protocol: {train: 6}
