# IIIT-D RGB-D: fold1/training/7/Depth/1.png is subject 7. A fold's training scans are the gallery, and its testing
# scans probe. The folds repeat the same scans, so give one fold as FOLDER, or else the first is used.
# The files do not give their camera: add --set dataset.depth.fx or dataset.depth.pixel_mm, and dataset.depth.scale.
# Use it as: facefuse run -c iiitd -i FOLDER. For random splits, add --set protocol.train=4.
extends: best
dataset:
  pattern: '(?P<part>training|testing)/(?P<subject>[^/]+)/Depth/'
  exclude: ['/fold*[2-9]', '/*/fold*[2-9]', RGB]
protocol:
  gallery_where: {part: training}
  gallery: 4
  probe_where: {part: testing}
