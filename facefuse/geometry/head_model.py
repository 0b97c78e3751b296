"""A deformable head: points on its surface, and the ways in which they move.

`scripts/learn_face_model.py` learns the numbers from simulated people and sensors. The people are drawn from
ICT-FaceKit, by the USC Institute for Creative Technologies (MIT licence).
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints

FILE = Path(__file__).with_name("head_model.npz")
# How many components there are of each kind, in their order. `tissue` is whatever else a face's soft parts may do,
# and `clutter` is the neck, the hair and the sensor's smooth errors.
IDENTITY, EXPRESSION, TISSUE, CLUTTER = 120, 24, 30, 36
# The face alone shows fewer features of identity than the whole head.
FACE_FEATURES = 72


class HeadModel(NamedTuple):
    """A head is `mean + components @ coefficients`, and the coefficients are standard normal."""

    mean: Floats  # (3, points) millimetres from the centre of the radii
    components: Floats  # (points, 3, components)
    neighbours: Ints  # (4, points): to the right, left, above and below; a point on the rim is its own
    trust: Floats  # (points,): 1 on the face, and less on the neck and hair
    sensor_bias: Floats  # (points, terms): how far out a depth camera puts the surface, by `bias_terms`
    on_face: Bools  # (points,)
    face_axes: Floats  # (IDENTITY, FACE_FEATURES): the mixtures of identity components that the face alone shows best

    def save(self, path: Path) -> None:
        """Write the model, with each component in eight bits."""
        steps = np.abs(self.components).max(axis=(0, 1)) / 127
        rounded = self._replace(
            components=np.rint(self.components / steps).astype(np.int8), sensor_bias=self.sensor_bias.astype(np.float16)
        )
        np.savez(path, steps=steps, **rounded._asdict())

    @classmethod
    def load(cls, path: Path) -> "HeadModel":
        """Read what `save` wrote."""
        with np.load(path, allow_pickle=False) as file:
            stored = cls(*(file[name] for name in cls._fields))
            return stored._replace(
                components=stored.components * file["steps"],
                neighbours=stored.neighbours.astype(np.intp),
                sensor_bias=stored.sensor_bias.astype(np.float32),
            )


@cache
def built_in_head() -> HeadModel:
    """The model in the package."""
    return HeadModel.load(FILE)


def surface_normals(points: Floats, neighbours: Ints) -> Floats:
    """(3, points) outward unit normals of a head."""
    right, left, above, below = neighbours
    across_x, across_y, across_z = (axis.take(right) - axis.take(left) for axis in points)
    up_x, up_y, up_z = (axis.take(above) - axis.take(below) for axis in points)
    normals = np.array(
        [across_y * up_z - across_z * up_y, across_z * up_x - across_x * up_z, across_x * up_y - across_y * up_x]
    )
    return normals / (np.linalg.norm(normals, axis=0) + 1e-9)


def bias_terms(view: Floats, spacing_mm: float) -> Floats:
    """What a depth camera's bias depends on: a cubic in the direction that it looks from, and its resolution."""
    cubic = np.array([view[0] ** i * view[1] ** j for i in range(4) for j in range(4 - i)])
    return np.concatenate([cubic, cubic * (min(spacing_mm, 5.0) - 3.5) / 2]).astype(np.float32)
