# FRGC v2: 02463d562.abs.gz is subject 02463. Spring2003range trains, and each person's first later scan is the gallery.
# For ROC III, add --set protocol.pairs=maskIII.mtx, with the path of the mask in BEE_DIST.
# Use it as: facefuse run -c frgc -i FOLDER. For random splits, add --set protocol.train=3.
# To fuse shape with the colour in each scan's .ppm, add --set extends=rgbd.
extends: best
dataset:
  pattern: '(?:(?P<season>(?:Spring|Fall)\d{4}range)/|^)(?P<subject>\d{5})d\d+\.abs'
  units: mm
protocol:
  train_where: {season: Spring2003range}
  gallery_where: {season: [Fall2003range, Spring2004range, '']} # a scan in no season's folder has ''
  short_subjects: enrol
  by: season
