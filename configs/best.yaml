# The most accurate pipeline that we know. The row named `best` is the method that we recommend.
extends: paper
preprocess: {crop_mm: 170}
images: [ri, head, normals]
face_model: true
extract: {components: 150}
methods: [concat, dt, best=score-blend]
