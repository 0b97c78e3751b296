# FaceScape: 12/models_reg/1_neutral.obj is subject 12. Each person's neutral scan is the gallery.
# Use it as: facefuse run -c facescape -i FOLDER. For random splits, add --set protocol.train=6.
# To fuse shape with the colour in each scan's texture, add --set extends=rgbd.
extends: best
dataset:
  pattern: '(?P<subject>\d+)/models_reg/\d+_(?P<expression>[^/.]+)\.obj'
  exclude: [dpmap] # displacement maps
protocol:
  gallery_where: {expression: neutral}
  by: expression
