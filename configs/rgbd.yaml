# `best`, with whatever colour and infrared the scans have. A scan with no picture is judged by its shape.
# The rows `shape` and `appearance` use each alone, and `best` is the method that we recommend.
# Any other method fuses all eight sets too, as in: --method dt
extends: best
images: [ri, head, normals, grey, ir]
descriptors: [grey-hog, ir-hog]
methods: [shape=score-blend@shape, appearance=score-blend@appearance, best=score-blend]
missing: {fractions: []} # the paper's test of the tree
