"""Find the face in a scan of unknown units and orientation, without landmarks."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh, number_rows, submesh, triangles_among
from facefuse.geometry.registration import icp
from facefuse.geometry.registration.patches import Patches, sample
from facefuse.geometry.registration.surroundings import surroundings
from facefuse.geometry.rotations import turn
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.geometry.vectors import applied, dot, minus, row, set_row
from facefuse.kernel import kernel

# Spheres, boxes and random hills score under NO_FACE. A head the wrong way up may reach _LIKELY, but not _SURE.
NO_FACE, _LIKELY, _SURE = 0.18, 0.23, 0.32
# At this score the first few nose candidates are enough.
_CLEAR = 0.38
_CANDIDATES = 60
# With more patches than this, most of the scan is a room, and only those near a candidate are looked at.
_SCENE = 8000
_FACE_AREA_MM2 = 27000.0
_STARTS = np.array([turn(yaw, pitch) for yaw in (0, -35, 35, -70, 70) for pitch in (0, -32, 32)])
# The six axes that a scanner might look along, the usual one first, and the four ways up.
_SIDES = (turn(), turn(180), turn(0, -90), turn(0, 90), turn(90), turn(-90))
_ROLLS = (turn(), turn(roll=180), turn(roll=90), turn(roll=-90))


class Pose(NamedTuple):
    """Where the face is, in the scan's own frame scaled to millimetres."""

    scale: float  # millimetres per unit of the scan
    rotation: Floats  # turns a frontal face into the scan's pose
    origin: Floats  # where the mean face's nose tip falls
    nose: Floats
    fit: float

    def frontal(self, vertices: Floats) -> Floats:
        """Vertices of the scan in the face's own frame, in millimetres."""
        return (vertices * self.scale - self.origin) @ self.rotation


def find_face(
    scan: Mesh, scales: Sequence[float] = (1.0,), nose_mm: Floats | None = None, from_front: bool = False
) -> Pose | None:
    """The best fit of the mean face, or None if there is no face.

    Each scale is tried in the usual orientation before any other orientation is. `from_front` says that the scanner
    is known to look down -z. With `nose_mm` the fit starts there, and is accepted whatever its score.
    """
    best, best_rank = None, 0.0
    sampled: dict[tuple[float, int], Patches] = {}
    for roll, side, scale in product(range(len(_ROLLS)), range(1 if from_front else len(_SIDES)), scales):
        # Once something looks like a face, only an obvious one in the same units can replace it.
        hurry = best is not None and best.fit > _LIKELY
        if best and hurry and scale != best.scale:
            continue
        if (scale, side) not in sampled:
            sampled[scale, side] = _patches(scan, scale * _SIDES[side])
        view = _ROLLS[roll] @ _SIDES[side]
        nose = None if nose_mm is None else view @ nose_mm
        matrix, fit = _search(sampled[scale, side].turned(_ROLLS[roll]), nose, hurry)
        # Among so many unlikely views, one will fit by luck; it has to do clearly better.
        is_usual = roll == 0 and side == 0
        rank = fit if is_usual or fit > _CLEAR else fit - 0.07
        if rank > best_rank:
            matrix = view.T @ matrix
            best = Pose(scale, rotation=matrix[:, :3], origin=matrix[:, 3], nose=matrix[:, 3], fit=fit)
            best_rank = rank
        if best_rank > _SURE:
            break
    if best and (best_rank > NO_FACE or nose_mm is not None):
        return _polish(scan, best)
    return None


def crop(scan: Mesh, pose: Pose, radius_mm: float) -> Mesh:
    """The surface within a radius of the nose, turned frontal, with the nose at the origin, wound outwards."""
    matrix = np.ascontiguousarray(pose.scale * pose.rotation.T)
    vertices, near = _moved(scan.vertices, matrix, pose.origin @ pose.rotation, float(radius_mm))
    if not len(scan.triangles):
        # A cloud is joined up as the scanner saw it, or from the front if the face does not look that way.
        view = pose.rotation if pose.rotation[2, 2] > 0.35 else np.eye(3)
        points, triangles = triangulate_cloud(vertices[near] @ view.T)
        return Mesh(points @ view, triangles)
    vertices, triangles = submesh(Mesh(vertices, scan.triangles), triangles_among(scan.triangles, near))
    some = triangles[:: max(len(triangles) // 500, 1)]
    a, b, c = vertices[some.T]
    inwards = np.sign(np.cross(b - a, c - a)[:, 2]).sum() < 0
    return Mesh(vertices, np.ascontiguousarray(triangles[:, ::-1]) if inwards else triangles)


@kernel
def _moved(vertices: Floats, matrix: Floats, shift: Floats, radius: float) -> tuple[Floats, Bools]:
    """`matrix @ vertex - shift` for each vertex, and whether that is within the radius."""
    assert vertices.shape[1] == 3
    moved, near = np.empty((len(vertices), 3)), np.empty(len(vertices), np.bool_)
    rows, offset = (row(matrix, 0), row(matrix, 1), row(matrix, 2)), (shift[0], shift[1], shift[2])
    for v in range(len(vertices)):
        point = minus(applied(rows, row(vertices, v)), offset)
        set_row(moved, v, point)
        near[v] = dot(point, point) < radius * radius
    return moved, near


@cache
def _mean_face() -> icp.Target:
    x, y = icp.target_xy()
    inside = template.oval(x, y) < 0.985
    # Hair covers the top of the forehead, and the mouth and jaw move.
    trust = inside * np.interp(y, [-60, -15, 65, 100], [0.5, 1, 1, 0.3])
    return icp.Target.from_depth(template.mean_face(x, y), trust, _FACE_AREA_MM2)


def _patches(scan: Mesh, transform: Floats) -> Patches:
    vertices = scan.vertices if (transform == np.eye(3)).all() else scan.vertices @ transform.T
    if len(scan.triangles):
        return sample(Mesh(vertices, scan.triangles), 7.0)
    _, thinned = np.unique(number_rows(np.floor(vertices / 3.0).astype(np.int64)), return_index=True)
    return sample(triangulate_cloud(vertices[thinned]), 7.0)


def _search(patches: Patches, nose: Floats | None, hurry: bool = False) -> tuple[Floats, float]:
    """Start from each nose candidate in each orientation, and refine the best."""
    source = None
    is_scene = len(patches.points) > _SCENE
    best, best_fit = np.eye(3, 4), 0.0
    batches = _nose_candidates(patches) if nose is None else iter([(nose[None], len(_STARTS))])
    for noses, keep in islice(batches, 2 if hurry else None):
        if source is None or is_scene:
            source = icp.Source.from_patches(patches.near(noses, 140.0) if is_scene else patches)
            sparse = source.larger_than(25)
        starts = np.empty((len(noses), len(_STARTS), 3, 4))
        starts[..., :3], starts[..., 3] = _STARTS, noses[:, None]
        poses, fits = icp.refine(sparse, _mean_face(), starts.reshape(-1, 3, 4), (20, 14, 10, 8))
        poses, fits = icp.refine(source, _mean_face(), _best(poses, fits, keep), (8,) * 4 + (6,) * 8)
        if keep > 20 and max(best_fit, fits.max(initial=0)) < _SURE:
            poses, fits = _resized(source, _best(poses, fits, 12))
        is_upright, faces_away = poses[:, 1, 1] > 0.3, poses[:, 2, 2] <= -0.25
        fits *= is_upright & ~faces_away
        if nose is not None:
            fits *= np.linalg.norm(poses[:, :, 3] - nose, axis=1) < 25
        if fits.max(initial=0) > best_fit:
            best, best_fit = poses[fits.argmax()], float(fits.max())
        if best_fit > _CLEAR:
            break
    return best, best_fit


def _best(poses: Floats, fits: Floats, count: int) -> Floats:
    return poses[np.argsort(-fits, kind="stable")[:count]]


def _resized(source: icp.Source, poses: Floats) -> tuple[Floats, Floats]:
    """Refine again with a smaller and a larger mean face too, for a head of unusual size."""
    found = []
    for size in 0.88, 1.0, 1.14:
        moved, fits = icp.refine(source.shrunk(size), _mean_face(), poses / (1, 1, 1, size), (8,) * 4 + (6,) * 6)
        found.append((moved * (1, 1, 1, size), fits))
    return np.concatenate([poses for poses, _ in found]), np.concatenate([fits for _, fits in found])


def _nose_candidates(patches: Patches) -> Iterator[tuple[Floats, int]]:
    """Growing batches of the points that stand out most, at least 14 mm apart, and how many fits of each to refine."""
    around = surroundings(patches, patches.points, 24.0)
    height = np.einsum("ij,ij->i", patches.points - around.points, around.normals)
    height[around.areas < 400] = -np.inf
    points = patches.points[np.argsort(-height, kind="stable")[: 12 * _CANDIDATES]]
    for size, keep in (1, 3), (5, 8), (_CANDIDATES - 6, 40):
        batch: list[Floats] = []
        while len(points) and len(batch) < size:
            batch.append(points[0])
            offsets = points - points[0]
            points = points[np.einsum("ij,ij->i", offsets, offsets) > 14.0**2]
        yield np.reshape(batch, (-1, 3)), keep


def _polish(scan: Mesh, pose: Pose) -> Pose:
    """Fit again on a finer sample taken in the face's own frame, where the scan's orientation no longer matters."""
    patches = sample(crop(scan, pose, 115.0), 4.0)
    source = icp.Source.from_patches(patches, with_relief=False)
    (correction,), _ = icp.refine(source, _mean_face(), np.eye(3, 4)[None], (6,) * 8)
    turning, shift = correction[:, :3], correction[:, 3]
    points = (patches.points - shift) @ turning
    # The tip is the foremost spot near the mean face's own.
    near = points[np.linalg.norm(points, axis=1) < 25]
    ahead = near[:, 2] - (near[:, 0] ** 2 + near[:, 1] ** 2) / 80
    tip = np.average(near, axis=0, weights=np.exp(ahead - ahead.max())) if len(near) else np.zeros(3)
    rotation, origin = pose.rotation @ turning, pose.origin + pose.rotation @ shift
    return Pose(pose.scale, rotation, origin, origin + rotation @ tip, pose.fit)
