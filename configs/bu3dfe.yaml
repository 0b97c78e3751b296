# BU-3DFE: F0001_AN01WH_F3D.wrl is subject F0001. The RAW files are the same captures uncropped, and are left out.
# Use it as: facefuse run -c bu3dfe -i FOLDER
dataset:
  pattern: '^([FM]\d{4})_.*_F3D\.wrl'
protocol: {train: 6}
