"""The images of a frontal face. An image kind is a function of a `View`, and a line in `IMAGE_KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry import head
from facefuse.geometry.grid import Grid
from facefuse.geometry.lighting import even_out
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.vectors import Vector, corners_of, larger, points_of, squared_distance
from facefuse.kernel import inline, kernel

# A pixel this far off the mean face is the neck, a collar or a hand.
_CLUTTER_MM = 25.0
_CURVATURE_SCALE_MM = 3.0
_CURVATURE_LIMIT = 0.15  # per millimetre
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # of red, green and blue


@dataclass
class View:
    """A frontal mesh as seen on a grid. All images are (rows, columns)."""

    mesh: Mesh
    grid: Grid
    # Gives the scan's "colour" or "ir" on a grid, as (rows, columns, channels) with NaN where it is unseen.
    photograph: Callable[[str, Grid], Floats] | None = None

    @cached_property
    def _layers(self) -> Floats:
        vertices, triangles = self.mesh
        values = np.zeros((len(vertices), 2))
        _measure_vertices(vertices, triangles, values)
        return self.grid.rasterize(self.mesh, values)

    @cached_property
    def seen(self) -> Bools:
        """Which pixels the mesh covers."""
        return ~np.isnan(self._layers[0])

    @cached_property
    def on_face(self) -> Bools:
        """Those of the pixels seen that are not clutter."""
        offsets = self._layers[0] - self.grid.mean_face
        middle = np.sort(offsets, axis=None)[np.count_nonzero(self.seen) // 2]  # NaN sorts last
        return np.abs(offsets - middle) <= _CLUTTER_MM

    @cached_property
    def depth(self) -> Floats:
        """In millimetres, with the gaps filled."""
        offsets = self._layers[0] - self.grid.mean_face
        return self.grid.mean_face + self.grid.fill(np.where(self.on_face, offsets, np.nan))

    @property
    def edge_length(self) -> Floats:
        """Each vertex's mean incident edge length in millimetres, interpolated; NaN where unseen."""
        return self._layers[1]

    @cached_property
    def head(self) -> Floats:
        """The unrolled head, which has a grid of its own."""
        return head.relief(self.mesh)

    def draw(self, name: str, kind: "ImageKind") -> Floats:
        """The image of one kind, with NaN outside its mask. Some of the mesh must be in view."""
        image = np.asarray(kind(self), np.float32)
        if kind in _WITH_OWN_GAPS:
            return image
        if image.shape == self.seen.shape:
            masked = image + self.grid.nan_outside
            if np.count_nonzero(np.isfinite(masked)) == np.count_nonzero(self.grid.mask):
                return masked
        raise FacefuseError(
            f"The image kind '{name}' must give finite values in the shape {self.seen.shape}; "
            "view.grid.fill fills gaps."
        )


def principal_curvatures(depth: Floats, grid: Grid, scale_mm: float) -> tuple[Floats, Floats]:
    """The larger and the smaller principal curvature, per millimetre, convex positive."""
    depth = depth.astype(np.float32)
    orders = (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
    p, q, r, s, t = (grid.smooth(depth, scale_mm, *order) for order in orders)
    stretch = 1 + p * p + q * q
    mean = -((1 + q * q) * r - 2 * p * q * s + (1 + p * p) * t) / (2 * stretch * np.sqrt(stretch))
    half_gap = np.sqrt(np.maximum(mean**2 - (r * t - s * s) / stretch**2, 0))
    return mean + half_gap, mean - half_gap


def range_image(view: View) -> Floats:
    """RI: the depth of the face, in millimetres."""
    return view.depth


def max_curvature_image(view: View) -> Floats:
    """MPCI: the larger principal curvature, per millimetre, clipped to tame spikes."""
    larger, _ = principal_curvatures(view.depth, view.grid, _CURVATURE_SCALE_MM)
    return np.clip(larger, -_CURVATURE_LIMIT, _CURVATURE_LIMIT)


def average_edge_image(view: View) -> Floats:
    """AEI: the logarithm of the mesh's local edge length, which simplification makes long where the face is flat."""
    return view.grid.smooth(view.grid.fill(np.log(view.edge_length)), 3.0)


def head_image(view: View) -> Floats:
    """How far the unrolled head lies outside the mean head, in millimetres."""
    return np.where(head.MASK, view.head, np.nan)


def normal_image(view: View) -> Floats:
    """How the head's normals tilt from the mean head's, down and across, side by side; squashed to tame outliers."""
    slopes = np.gradient(view.head, head.STEP_DEGREES)
    return np.hstack([np.where(head.MASK, np.tanh(slope / 0.2), np.nan) for slope in slopes])


def grey_image(view: View) -> Floats:
    """The brightness of the scan's colour, with the lighting evened out; NaN where the camera did not see the face."""
    return _evened_out(view, "colour")


def infrared_image(view: View) -> Floats:
    """The same for its infrared picture."""
    return _evened_out(view, "ir")


def _evened_out(view: View, picture: str) -> Floats:
    if view.photograph is None:
        return np.full(view.grid.mask.shape, np.nan)
    channels = view.photograph(picture, view.grid)
    return even_out(channels @ _LUMA if channels.shape[2] == 3 else channels[..., 0], view.grid)


_WITH_OWN_GAPS = (head_image, normal_image, grey_image, infrared_image)
ImageKind = Callable[[View], Floats]
IMAGE_KINDS: dict[str, ImageKind] = {
    "mpci": max_curvature_image,
    "aei": average_edge_image,
    "ri": range_image,
    "head": head_image,
    "normals": normal_image,
    "grey": grey_image,
    "ir": infrared_image,
}
# The kinds that show how a face looks and not its shape, each with the picture that it is drawn from.
APPEARANCE_KINDS = {"grey": "colour", "ir": "ir"}


@kernel
def _measure_vertices(vertices: Floats, triangles: Ints, values: Floats) -> None:
    """Set each vertex's z and the mean length of its edges. Until the end, the first column counts those edges."""
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3 and values.shape[1] == 2
    for t in range(len(triangles)):
        (i, j, k), (a, b, c) = corners_of(triangles, t), points_of(vertices, triangles, t)
        ab, bc, ca = _distance(a, b), _distance(b, c), _distance(c, a)
        for v, both in (i, ab + ca), (j, ab + bc), (k, bc + ca):
            values[v, 0] += 2
            values[v, 1] += both
    for v in range(len(vertices)):
        values[v, 0], values[v, 1] = vertices[v, 2], values[v, 1] / larger(values[v, 0], 1.0)


@inline
def _distance(a: Vector, b: Vector) -> float:
    return np.sqrt(np.float32(squared_distance(a, b)))
