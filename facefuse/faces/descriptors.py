"""Descriptors, ours and users' own: functions from a face to a vector, and the checks on what they return."""

import hashlib
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from xxhash import xxh3_128

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry import head_fit, hog
from facefuse.geometry.images import IMAGE_KINDS

if TYPE_CHECKING:
    from facefuse.faces.face import Face


class Descriptor(NamedTuple):
    """What `facefuse.add_descriptor` was given."""

    name: str
    function: Callable[["Face"], Any]
    files: tuple[Path, ...] = ()  # that the function reads
    may_be_missing: bool = False  # it may say with NaN that a face gives it too little

    def describe(self, face: "Face") -> Floats:
        """The function's vector for this face. Whatever goes wrong, the error names the descriptor and the scan."""
        subject = f"The descriptor '{self.name}', on {face.name} at {face.ratio:g} %,"
        face.photographs.lacked = False
        try:
            result = self.function(face)
            vector = np.asarray(result)
        except Exception as error:  # the user's code may raise anything
            raise FacefuseError(f"{subject} raised {_explained(error)}. Correct its function.") from error
        if vector.dtype.kind not in "biuf":
            raise FacefuseError(f"{subject} returned {result!r:.60}. It must return a vector of real numbers.")
        if vector.ndim != 1 or not len(vector):
            raise FacefuseError(
                f"{subject} returned an array of shape {vector.shape}. "
                "It must return a vector of at least one number; numpy.ravel flattens an array."
            )
        if face.photographs.lacked:  # it asked for a picture that this scan does not have
            return np.full(len(vector), np.nan, np.result_type(vector, np.float32))
        if not (self.may_be_missing or np.isfinite(vector).all()):
            raise FacefuseError(
                f"{subject} returned NaN or infinity in {np.sum(~np.isfinite(vector))} of {len(vector)} values. "
                "All must be finite. An image is NaN outside its mask: leave those pixels out, or use numpy.nan_to_num."
            )
        return vector.astype(np.result_type(vector, np.float32))

    def file_digests(self) -> list[str]:
        """A hash of the contents of each of its files."""
        digests = []
        for path in self.files:
            try:
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, xxh3_128).hexdigest())
            except OSError as error:
                raise FacefuseError(
                    f"The descriptor '{self.name}' needs the file {path}: {str(error.strerror).lower()}. "
                    "Put a readable file there, or correct `files` in add_descriptor."
                ) from error
        return digests


def _observation(face: "Face") -> Floats:
    return head_fit.observe(face.mesh, size_is_known=not face.scale_is_estimated)


def _hog(kind: str, face: "Face") -> Floats:
    return hog.describe(IMAGE_KINDS[kind](replace(face.view, grid=hog.GRID)))


DESCRIPTORS: dict[str, Descriptor] = {}  # those of plug-ins
FACE_MODEL_DESCRIPTOR = Descriptor(
    "face-model", _observation, (Path(head_fit.__file__).with_name("head_model.npz"),), may_be_missing=True
)
HOG_DESCRIPTORS = {name: Descriptor(name, partial(_hog, kind), may_be_missing=True) for name, kind in hog.SETS.items()}
BUILT_IN_DESCRIPTORS = {FACE_MODEL_DESCRIPTOR.name, *HOG_DESCRIPTORS}


def _explained(error: Exception) -> str:
    """The exception, and the line of the user's function at which it arose."""
    text = f"{type(error).__name__}: {error}".rstrip(". :")
    frames = traceback.extract_tb(error.__traceback__)[1:]
    if not frames:
        return text
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{text} ({own.filename}, line {own.lineno})"
