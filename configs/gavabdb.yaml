# GavabDB: cara12_frontal1.wrl is subject cara12. Each person's frontal1 scan is the gallery.
# Use it as: facefuse run -c gavabdb -i FOLDER. For random splits, add --set protocol.train=6.
extends: best
dataset:
  pattern: '^(?P<subject>cara\d+)_(?P<subset>.*)\.wrl'
protocol:
  gallery_where: {subset: frontal1}
  by: subset
