"""The features of one face, outside an experiment."""

from dataclasses import replace

from facefuse.arrays import Floats
from facefuse.faces.face import Face
from facefuse.faces.options import RenderOptions
from facefuse.runtime.workers import run_task


def feature_vectors(face: Face, options: RenderOptions, ratio: float = 100.0) -> dict[str, Floats]:
    """A vector for each image and descriptor of `options`: this scan's row in an experiment with those options.

    The face may have been loaded with other options. If it is already simplified further than `ratio`, it stays so.
    """
    if face.options is not options or face.ratio > ratio:
        face = replace(face, options=options, ratio=min(ratio, face.ratio))
    return run_task(lambda: _vectors(face))


def _vectors(face: Face) -> dict[str, Floats]:
    face.check_in_view()
    images = {kind: face.options.columns(kind, image[None])[0] for kind, image in face.images().items()}
    return images | face.descriptors()
