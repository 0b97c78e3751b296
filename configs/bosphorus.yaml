# Bosphorus: bs012_E_HAPPY_0.bnt is subject bs012. Each person's first neutral scan is the gallery.
# Use it as: facefuse run -c bosphorus -i FOLDER. For random splits, add --set protocol.train=6.
# To fuse shape with the colour in each scan's .png, add --set extends=rgbd.
extends: best
dataset:
  pattern: '^(?P<subject>bs\d{3})_(?P<subset>[A-Z]*).*\.bnt'
  units: mm
protocol:
  gallery_where: {subset: N}
  by: subset
