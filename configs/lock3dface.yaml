# Lock3DFace: 001_Kinect_FE_1DEPTH/01.png is subject 001. The first frame of a person's first neutral video is the
# gallery, and every other frame probes.
# Use it as: facefuse run -c lock3dface -i FOLDER. For random splits, add --set protocol.train=6.
extends: best
dataset:
  pattern: '(?P<video>(?P<subject>\d+)_Kinect_(?P<subset>[A-Z]+)_\d+)DEPTH/[^/]+\.png'
  exclude: ['*_Kinect_*COLOR', '*_Kinect_*RGB', '*_Kinect_*INFRARED']
  depth: {fx: 365}
protocol:
  gallery_where: {subset: NU}
  by: subset
