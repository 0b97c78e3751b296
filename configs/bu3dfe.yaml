# BU-3DFE: F0001_AN01WH_F3D.wrl is subject F0001. Each person's neutral scan is the gallery.
# Use it as: facefuse run -c bu3dfe -i FOLDER. For random splits, add --set protocol.train=6.
# To fuse shape with the colour in each scan's texture, add --set extends=rgbd.
extends: best
dataset:
  pattern: '^(?P<subject>[FM]\d{4})_(?P<expression>[A-Z]*)(?P<intensity>\d*).*_F3D\.wrl'
  exclude: ['*_RAW.*'] # the same captures, uncropped
protocol:
  gallery_where: {expression: NE}
  by: [expression, intensity]
