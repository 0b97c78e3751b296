# Texas 3DFRD: Clean_0001_001_20050912160751_Range.png is subject 001. Check the scale against your copy's notes.
# The lists in Partitions give the roles. Without them, each person's first scan is the gallery.
# Use it as: facefuse run -c texas -i FOLDER. For random splits, add --set protocol.train=3.
# To fuse shape with the colour in each scan's Portrait, add --set extends=rgbd.
extends: best
dataset:
  pattern: '^Clean_\d+_(?P<subject>\d+)_.*(?P<kind>Range)\.png'
  exclude: [RawImages, '*_Portrait.*']
  depth: {pixel_mm: 0.32, scale: 0.32, larger_is: nearer}
protocol:
  role_lists: Partitions
  gallery_where: {kind: Range}
  short_subjects: enrol
