# CASIA-3D FaceV1: 001-017.wrl is capture 017 of subject 001. Each person's capture 001 is the gallery.
# Use it as: facefuse run -c casia3d -i FOLDER. For random splits, add --set protocol.train=6.
extends: best
dataset:
  pattern: '^(?P<subject>\d{3})-(?P<capture>\d{3})\.wrl'
protocol:
  gallery_where: {capture: '001'}
  by: capture
