# EURECOM KinectFaceDB: depth_0001_s1_Neutral.obj is subject 0001. The neutral scan of session 1 is the gallery, and
# session 2 probes.
# Use it as: facefuse run -c kinectfacedb -i FOLDER. For random splits, add --set protocol.train=6.
extends: best
dataset:
  pattern: '^depth_(?P<subject>\d{4})_(?P<session>s\d)_(?P<subset>[A-Z]+)\.obj'
protocol:
  gallery_where: {session: s1, subset: Neutral}
  probe_where: {session: s2}
  by: subset
