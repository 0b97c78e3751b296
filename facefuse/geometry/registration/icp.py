"""Fit many starting poses to a target surface at once, by robust point-to-plane ICP, and score each fit."""

from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.registration.patches import Patches, pool
from facefuse.geometry.registration.surroundings import surroundings
from facefuse.geometry.vectors import Vector, applied, column, cross, dot, minus, plus, row, squared_distance, times
from facefuse.kernel import LANES, inline, kernel

_RELIEF_MM = (10.0, 28.0)
# Only the patches within this reach of the middle of the face take part in a fit.
_REACH_MM, _MIDDLE_MM = 110.0, (0.0, 12.0, -30.0)
_SCORE_WIDTH_MM, _RELIEF_WIDTH_MM = 7.0, 12.0
# The look-up table has 1 mm cells, with the nose tip in this row and column.
_ROW, _COLUMN = 90, 76
_ROWS, _COLUMNS = 204, 153
# The kernel's workspace has a column for each patch in reach, and these rows. With one fixed width, LLVM can tell that
# the rows do not overlap, and works on many patches at once.
_POINT, _NORMAL, _RELIEF, _AREA = 0, 3, 6, 9  # the columns of a `Source`
_CELL, _PLANE, _OFFSET, _TRUST = 10, 11, 14, 15  # of the target behind the patch
_TERMS, _HEIGHT = 16, 24  # the weighted Jacobian (3 turns, 3 shifts and the growth) and gap
_GROWTH, _GAP = 6, 7
_DAMPING = (1e4, 1e4, 1e4, 10.0, 10.0, 10.0, 1e5)
_FASTEST_GROWTH = 0.06  # in one step
_WIDTH = 1025 * LANES  # more patches than can be in sight within the reach
_F: Any = np.float32
_Frame = tuple[Vector, Vector, Vector, Vector]  # the rows that turn a vector into the face's frame, and its nose


class Source(NamedTuple):
    """The patches of a scan, as ICP needs them."""

    # For each patch: its point, its normal, its relief (the normal less the mean of those around it) and its area.
    table: Floats

    @classmethod
    def from_patches(cls, patches: Patches, with_relief: bool = True) -> "Source":
        """Without relief, which is slow to compute, poses are refined alike but score 0."""
        relief = _relief(patches, patches.points) if with_relief else np.zeros_like(patches.points)
        return cls(np.column_stack([patches.points, patches.normals, relief, patches.areas]))

    def larger_than(self, area_mm2: float) -> "Source":
        """Only the patches above this area."""
        return Source(self.table.compress(self.table[:, _AREA] > area_mm2, axis=0))


class Target(NamedTuple):
    """The frontal face that a source is fitted to, as a look-up table over (x, y)."""

    table: Floats  # for each cell: the tangent plane (normal, offset), how far to trust it, and the relief
    area_mm2: float  # that a scan must match for a full score

    @classmethod
    def from_depth(cls, depth: Floats, trust: Floats, area_mm2: float) -> "Target":
        """`depth` and `trust` are given at `target_xy`. Trust runs from 1 down to 0, which is outside the face."""
        slope_y, slope_x = np.gradient(depth)
        points = np.dstack([*target_xy(), depth])
        vectors = np.dstack([-slope_x, -slope_y, np.ones_like(depth)])
        normals = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        inside = trust > 0
        face = Patches(points[inside], vectors[inside])
        table = np.zeros((_ROWS, _COLUMNS, 8), np.float32)
        table[..., :3] = normals
        table[..., 3] = (normals * points).sum(axis=2)
        table[..., 4] = trust
        table[inside, 5:] = _relief(pool(face, 3.0), face.points)
        return cls(table.reshape(-1, 8), area_mm2)


def target_xy() -> tuple[Floats, Floats]:
    """The x and y of each cell of a target, in millimetres from the nose tip."""
    y, x = np.mgrid[-_ROW : _ROWS - _ROW, -_COLUMN : _COLUMNS - _COLUMN].astype(float)
    return x, y


def refine(
    source: Source, target: Target, poses: Floats, widths_mm: tuple[float, ...], resize: bool = False
) -> tuple[Floats, Floats]:
    """Take a step of ICP for each width of the robust loss, and return the new poses and their scores.

    A pose is (3, 4): the rotation of the target times its size, then the place of its nose. The size changes only
    with `resize`. A score is near 1 for the target itself, and near 0 for a smooth or a random surface.
    """
    poses, sums = _refined(source, target, poses, widths_mm, resize)
    matched, missed, shared, own, theirs = sums.T
    relief = np.maximum(2 * shared / (own + theirs + 1e-9), 0)
    return poses, relief * matched / (matched + missed + 1e-9) * np.sqrt(matched / target.area_mm2)


def coverage(source: Source, target: Target, poses: Floats) -> Floats:
    """The share of the target that the source matches in each pose."""
    _, sums = _refined(source, target, poses, (), resize=False)
    return sums[:, 0] / target.area_mm2


def sizes_of(poses: Floats) -> Floats:
    """How many times as large as the target each pose makes it."""
    return np.sqrt(np.square(poses[..., 0]).sum(axis=-1))


def _refined(
    source: Source, target: Target, poses: Floats, widths_mm: tuple[float, ...], resize: bool
) -> tuple[Floats, Floats]:
    poses, sizes = np.array(poses, np.float64), sizes_of(poses)
    poses[:, :, :3] /= sizes[:, None, None]
    work, system, sums = np.empty((_HEIGHT, _WIDTH), np.float32), np.empty((_GAP, _GAP + 1)), np.empty((len(poses), 5))
    _fit(source.table, target.table, np.array(widths_mm, np.float64), resize, work, system, poses, sizes, sums)
    poses[:, :, :3] *= sizes[:, None, None]
    return poses, sums


def _relief(patches: Patches, centres: Floats) -> Floats:
    inner, outer = (surroundings(patches, centres, radius).normals for radius in _RELIEF_MM)
    return inner - outer


@kernel
def _fit(
    rows: Floats,
    table: Floats,
    widths: Floats,
    resize: bool,
    work: Floats,
    system: Floats,
    poses: Floats,
    sizes: Floats,
    sums: Floats,
) -> None:
    """Change each pose and size in place. Its sums are the matched and missed area, and three products of relief."""
    assert rows.shape[1] == 10 and table.shape[1] == 8 and work.shape[1] == _WIDTH
    for p in range(len(poses)):
        pose, origin = poses[p], (poses[p, 0, 3], poses[p, 1, 3], poses[p, 2, 3])
        count = _take_in_reach(rows, pose, origin, sizes[p], work)
        _shrink(work, count, _F(sizes[p]))
        for step in range(len(widths) + 1):
            frame = _frame(pose, origin, sizes[p])
            _look_up(work, count, frame, table)
            if step < len(widths):
                _normal_equations(work, count, frame, _F(widths[step]), resize, system)
                _solve(system)
                _move(pose, sizes[p], system)
                if resize:
                    growth = 1 + min(max(system[_GROWTH, _GAP], -_FASTEST_GROWTH), _FASTEST_GROWTH)
                    sizes[p] *= growth
                    _shrink(work, count, _F(growth))
        sums[p, 0], sums[p, 1], sums[p, 2], sums[p, 3], sums[p, 4] = _score(work, count, frame, table)


@inline
def _take_in_reach(rows: Floats, pose: Floats, origin: Vector, size: float, work: Floats) -> np.uint64:
    """Copy the patches near this pose, less `origin` so that single precision will do, and pad them with empty ones."""
    centre = plus(origin, times(size, applied((row(pose, 0), row(pose, 1), row(pose, 2)), _MIDDLE_MM)))
    count = np.uint64(0)
    for i in range(len(rows)):
        if squared_distance(row(rows, i), centre) < (size * _REACH_MM) ** 2 and count < _WIDTH:
            for k in range(10):
                work[k, count] = rows[i, k] - (origin[k] if k < 3 else 0.0)
            count += np.uint64(1)
    while count % LANES:
        for k in range(10):
            work[k, count] = 0
        count += np.uint64(1)
    return count


@inline
def _shrink(work: Floats, count: int, factor: float) -> None:
    """The target keeps its size, and the patches shrink instead."""
    for i in range(count):
        for k in range(3):
            work[_POINT + k, i] /= factor
        work[_AREA, i] /= factor * factor


@inline
def _frame(pose: Floats, origin: Vector, size: float) -> _Frame:
    x, y, z = times(1 / size, minus((pose[0, 3], pose[1, 3], pose[2, 3]), origin))
    return (
        (_F(pose[0, 0]), _F(pose[1, 0]), _F(pose[2, 0])),
        (_F(pose[0, 1]), _F(pose[1, 1]), _F(pose[2, 1])),
        (_F(pose[0, 2]), _F(pose[1, 2]), _F(pose[2, 2])),
        (_F(x), _F(y), _F(z)),
    )


@inline
def _look_up(work: Floats, count: int, frame: _Frame, table: Floats) -> None:
    for i in range(count):
        x, y, _ = applied(frame, minus(column(work, _POINT, i), frame[3]))
        r = np.floor(min(max(_F(0), y + _F(_ROW + 0.5)), _F(_ROWS - 1)))
        work[_CELL, i] = r * _F(_COLUMNS) + min(max(_F(0), x + _F(_COLUMN + 0.5)), _F(_COLUMNS - 1))
    for i in range(count):
        cell = np.uint32(work[_CELL, i])
        for k in range(5):
            work[_PLANE + k, i] = table[cell, k]


@inline
def _match(work: Floats, i: int, frame: _Frame) -> tuple[Vector, Vector, float, float, float]:
    """A patch in the face's frame, the normal behind it, the gap, the cosine between the normals, and its weight."""
    point, plane = applied(frame, minus(column(work, _POINT, i), frame[3])), column(work, _PLANE, i)
    cosine = max(dot(plane, applied(frame, column(work, _NORMAL, i))), _F(0))
    return point, plane, dot(plane, point) - work[_OFFSET, i], cosine, work[_AREA, i] * work[_TRUST, i]


@inline
def _normal_equations(work: Floats, count: int, frame: _Frame, width: float, resize: bool, system: Floats) -> None:
    for i in range(count):
        point, plane, gap, cosine, area = _match(work, i, frame)
        root_weight = cosine * np.sqrt(area) / (_F(1) + gap * gap / (width * width))
        terms = (*cross(point, plane), *plane, work[_OFFSET, i], gap)
        for k in range(8):
            work[_TERMS + k, i] = root_weight * terms[k]
    for a in range(system.shape[0]):
        for b in range(a, system.shape[1]):
            total = _F(0)
            if resize or (a != _GROWTH and b != _GROWTH):
                for i in range(count):
                    total += work[_TERMS + a, i] * work[_TERMS + b, i]
            system[a, b] = total


@inline
def _score(work: Floats, count: int, frame: _Frame, table: Floats) -> tuple[float, ...]:
    matched = missed = shared = own = theirs = _F(0)
    for i in range(count):
        _, _, gap, cosine, area = _match(work, i, frame)
        loss, wide = _F(1) + gap * gap / _F(_SCORE_WIDTH_MM**2), gap * gap / _F(_RELIEF_WIDTH_MM**2)
        close, weight = area / (loss * loss), area / (_F(1) + wide * wide)
        matched, missed = matched + close * cosine * cosine, missed + area - close
        a, b = applied(frame, column(work, _RELIEF, i)), row(table, np.uint32(work[_CELL, i]), 5)
        shared, own, theirs = shared + weight * dot(a, b), own + weight * dot(a, a), theirs + weight * dot(b, b)
    return matched, missed, shared, own, theirs


@inline
def _solve(system: Floats) -> None:
    """Solve damped normal equations, given as an upper triangle and a last column, into that column."""
    for a in range(_GAP):
        system[a, a] += _DAMPING[a]
    for a in range(len(system)):
        for b in range(a + 1, _GAP):
            factor = system[a, b] / system[a, a]
            for k in range(b, _GAP + 1):
                system[b, k] -= factor * system[a, k]
    for a in range(len(system) - 1, -1, -1):
        for b in range(a + 1, _GAP):
            system[a, _GAP] -= system[a, b] * system[b, _GAP]
        system[a, _GAP] /= system[a, a]


@inline
def _move(pose: Floats, size: float, system: Floats) -> None:
    """Apply the solved step: a small rotation, as a unit quaternion, and a shift, both in the face's frame."""
    w = 1 / np.sqrt(1 + (system[0, _GAP] ** 2 + system[1, _GAP] ** 2 + system[2, _GAP] ** 2) / 4)
    qx, qy, qz = -w * system[0, _GAP] / 2, -w * system[1, _GAP] / 2, -w * system[2, _GAP] / 2
    for k in range(3):
        x, y, z = pose[k, 0], pose[k, 1], pose[k, 2]
        pose[k, 3] += size * (x * system[3, _GAP] + y * system[4, _GAP] + z * system[5, _GAP])
        tx, ty, tz = 2 * (qy * z - qz * y), 2 * (qz * x - qx * z), 2 * (qx * y - qy * x)
        pose[k, 0] = x + w * tx + qy * tz - qz * ty
        pose[k, 1] = y + w * ty + qz * tx - qx * tz
        pose[k, 2] = z + w * tz + qx * ty - qy * tx
