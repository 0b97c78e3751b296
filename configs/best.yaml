# The most accurate pipeline that we know: the face model and three images of the whole head.
# The row named `best` is the method that we recommend. Where nobody trains, it is the face model alone.
extends: paper
preprocess: {crop_mm: 170}
images: [ri, head, normals]
face_model: true
extract: {components: 150}
methods: [concat, dt, best=score-blend]
