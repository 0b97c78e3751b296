"""Find the face in a scan of unknown scale and orientation, without landmarks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry.mesh import Mesh, sampled_normals, submesh, triangles_among
from facefuse.geometry.registration import icp
from facefuse.geometry.registration.patches import sample
from facefuse.geometry.registration.sweep import Sweep
from facefuse.geometry.registration.targets import brow_and_nose
from facefuse.geometry.registration.views import Fit, View
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.geometry.vectors import applied, dot, minus, row, set_row
from facefuse.kernel import kernel

# From a small child's face to the largest adult's, where the mean adult's is 1.
HUMAN_SIZES = (0.7, 1.25)
# A unit that is known is believed over a wider range, which has room for an infant.
_BELIEVABLE_SIZES = (0.55, 1.4)
# The sizes of faces, and of the mean face that is fitted to them. It is the same for all adults.
_FITTED_SIZES = ((0.55, 0.78, 0.85, 1.18, 1.25, 1.4), (0.55, 0.78, 1.0, 1.0, 1.25, 1.4))
# Below this score, the size that fits best says little.
_MEASURABLE = 0.3


class Pose(NamedTuple):
    """Where the face is, in the scan's own frame scaled to millimetres."""

    scale: float  # millimetres per unit of the scan
    rotation: Floats  # turns a frontal face into the scan's pose
    origin: Floats  # where the mean face's nose tip falls
    nose: Floats
    fit: float
    scale_is_estimated: bool = False  # the face was given the mean face's size, so its own is unknown

    def frontal(self, vertices: Floats) -> Floats:
        """Vertices of the scan in the face's own frame, in millimetres."""
        return (vertices * self.scale - self.origin) @ self.rotation


def find_face(
    scan: Mesh,
    scales: Sequence[float] = (1.0,),
    nose_mm: Floats | None = None,
    from_front: bool = False,
    any_scale: bool = False,
) -> Pose | None:
    """The best fit of the mean face, or None if there is no face.

    `scales` are the millimetres per unit that the scan might be in. If none gives the face a human size, then with
    `any_scale` the scale is estimated, and without it there is no face. `from_front` says that the scanner is known to
    look down -z. With `nose_mm` the fit starts there, and is accepted whatever its score.
    """
    sweep = Sweep(scan, scales, from_front)
    if nose_mm is not None:
        fit = sweep.around(nose_mm)
        return _polished(scan, fit._replace(size=1.0)) if fit else None
    fit = sweep.search(any_scale)
    if fit is None:
        return None
    life_size = fit.scale / fit.size
    low, high = HUMAN_SIZES if any_scale else _BELIEVABLE_SIZES
    for scale in scales:
        if low <= scale / life_size <= high or (scale == fit.scale and fit.score < _MEASURABLE):
            return _polished(scan, fit.at_scale(scale))
    return _to_life_size(scan, fit) if any_scale else None


def crop(scan: Mesh, pose: Pose, radius_mm: float) -> Mesh:
    """The surface within a radius of the nose, turned frontal, with the nose at the origin, wound outwards."""
    matrix = np.ascontiguousarray(pose.scale * pose.rotation.T)
    vertices, near = np.empty(scan.vertices.shape), np.empty(len(scan.vertices), bool)
    _move(scan.vertices, matrix, pose.origin @ pose.rotation, float(radius_mm), vertices, near)
    if not len(scan.triangles):
        # A cloud is joined up as the scanner saw it, or from the front if the face does not look that way.
        view = pose.rotation if pose.rotation[2, 2] > 0.35 else np.eye(3)
        points, triangles = triangulate_cloud(vertices[near] @ view.T)
        return Mesh(points @ view, triangles)
    face = submesh(Mesh(vertices, scan.triangles), triangles_among(scan.triangles, near))
    inwards = np.sign(sampled_normals(face, max(len(face.triangles) // 500, 1))[2]).sum() < 0
    return Mesh(face.vertices, np.ascontiguousarray(face.triangles[:, ::-1])) if inwards else face


@kernel
def _move(vertices: Floats, matrix: Floats, shift: Floats, radius: float, moved: Floats, near: Bools) -> None:
    """`matrix @ vertex - shift` for each vertex, and whether that is within the radius."""
    assert vertices.shape[1] == 3 and moved.shape[1] == 3
    rows, offset = (row(matrix, 0), row(matrix, 1), row(matrix, 2)), (shift[0], shift[1], shift[2])
    for v in range(len(vertices)):
        point = minus(applied(rows, row(vertices, v)), offset)
        set_row(moved, v, point)
        near[v] = dot(point, point) < radius * radius


def _to_life_size(scan: Mesh, fit: Fit) -> Pose:
    """Scale the face to the mean face. Sampling it again at that scale forgets the scale at which it was found."""
    for _ in range(2):
        fit = View.head_on(scan, fit).resized(fit) or fit
    return _polished(scan, fit.at_scale(fit.scale / fit.size))._replace(scale_is_estimated=True)


def _polished(scan: Mesh, fit: Fit) -> Pose:
    """Fit again on a finer sample taken in the face's own frame, where the scan's orientation no longer matters."""
    size = float(np.interp(fit.size, *_FITTED_SIZES))
    pose = Pose(fit.scale, fit.rotation, fit.origin, fit.origin, fit.score)
    patches = sample(crop(scan, pose, 115.0 * size), 4.0)
    source = icp.Source.from_patches(patches, with_relief=False)
    (correction,), _ = icp.refine(source, brow_and_nose(), size * np.eye(3, 4)[None], (8,) * 8)
    turning, shift = correction[:, :3] / size, correction[:, 3]
    # The tip is the foremost spot near the mean face's own.
    near = (patches.near(shift[None], 25.0).points - shift) @ turning
    ahead = near[:, 2] - (near[:, 0] ** 2 + near[:, 1] ** 2) / 80
    weights = np.exp(ahead - ahead.max(initial=-np.inf))
    tip = weights @ near / weights.sum() if len(near) else np.zeros(3)
    rotation, origin = pose.rotation @ turning, pose.origin + pose.rotation @ shift
    return Pose(pose.scale, rotation, origin, origin + rotation @ tip, pose.fit)
