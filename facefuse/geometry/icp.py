"""Fit many starting poses to the mean face at once, by robust point-to-plane ICP, and score each fit."""

from functools import cache

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry import template
from facefuse.geometry.patches import Patches, pool, surroundings
from facefuse.kernel import inline, kernel

_RELIEF_MM = (10.0, 28.0)
_REACH_MM = 110.0
_SCORE_WIDTH_MM = 7.0
_FACE_AREA_MM2 = 27000.0
# The look-up table has 1 mm cells, with the nose tip in this row and column.
_ROW, _COLUMN = 90, 76
_ROWS, _COLUMNS = 204, 153


def describe(patches: Patches, with_relief: bool = True) -> Floats:
    """A row a patch: point, unit normal, relief (the normal less the mean of those around it) and area."""
    relief = _relief(patches, patches.points) if with_relief else np.zeros_like(patches.points)
    return np.column_stack([patches.points, patches.normals, relief, patches.areas])


def _relief(patches: Patches, centres: Floats) -> Floats:
    inner, outer = (surroundings(patches, centres, radius).normals for radius in _RELIEF_MM)
    return inner - outer


def refine(rows: Floats, poses: Floats, widths_mm: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Take a step of ICP for each width of the robust loss, and return the new poses and their scores.

    `rows` come from `describe`. A pose is (3, 4): the rotation of a frontal face, then the place of its nose.
    A score is near 1 for the mean face itself, and near 0 for a smooth or a random surface.
    """
    poses = np.array(poses, np.float64)
    matched, missed, shared, own, theirs = _fit(rows, poses, np.array(widths_mm, np.float64), _table()).T
    relief = np.maximum(2 * shared / (own + theirs + 1e-9), 0)
    return poses, relief * matched / (matched + missed + 1e-9) * np.sqrt(matched / _FACE_AREA_MM2)


@cache
def _table() -> Floats:
    """For each cell: the tangent plane (normal, offset), the relief and the weight."""
    y, x = np.mgrid[-_ROW : _ROWS - _ROW, -_COLUMN : _COLUMNS - _COLUMN].astype(float)
    z = template.mean_face(x, y)
    slope_y, slope_x = np.gradient(z)
    points, vectors = np.dstack([x, y, z]), np.dstack([-slope_x, -slope_y, np.ones_like(z)])
    normals = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    inside = template.oval(x, y) < 0.985
    face = Patches(points[inside], vectors[inside])
    table = np.zeros((_ROWS, _COLUMNS, 8), np.float32)
    table[..., :3], table[..., 3] = normals, (normals * points).sum(axis=2)
    table[inside, 4:7] = _relief(pool(face, 3.0), face.points)
    # Hair covers the top of the forehead, and the mouth and jaw move.
    table[..., 7] = inside * np.interp(y, [-60, -15, 65, 100], [0.5, 1, 1, 0.3])
    return table


@kernel
def _fit(rows: Floats, poses: Floats, widths: Floats, table: Floats) -> Floats:
    """Move each pose in place, and return its matched and missed area, and three sums of products of relief."""
    sums = np.zeros((len(poses), 5))
    near, matches = np.empty((10, len(rows)), np.float32), np.empty((13, len(rows)), np.float32)
    system = np.empty((6, 7))
    for p in range(len(poses)):
        pose = poses[p]
        count = np.uint64(0)
        for i in range(len(rows)):
            x, y, z = rows[i, 0] - pose[0, 3], rows[i, 1] - pose[1, 3], rows[i, 2] - pose[2, 3]
            x, y, z = _to_face(pose, x, y, z)
            if x * x + (y - 12) ** 2 + (z + 30) ** 2 < _REACH_MM**2:
                for k in range(10):
                    near[k, count] = rows[i, k]
                count += np.uint64(1)
        for step in range(len(widths) + 1):
            found = _match(near, count, pose, table, matches, step == len(widths))
            if step < len(widths):
                _normal_equations(matches, found, np.float32(widths[step]), system)
                _solve(system)
                _move(pose, system)
        for n in range(found):
            gap, agreement, area = matches[6, n], matches[7, n], matches[8, n]
            close = area / (1 + (gap / _SCORE_WIDTH_MM) ** 2) ** 2
            sums[p, 0] += close * agreement
            sums[p, 1] += area - close
            for k in range(3):
                sums[p, 2 + k] += matches[9 + k, n] * area / (1 + (gap / 12) ** 4)
    return sums


@inline
def _match(near: Floats, count: int, pose: Floats, table: Floats, matches: Floats, with_relief: bool) -> np.uint64:
    """Pair patches with the tangent planes behind them, and return how many have one.

    A column of `matches` is the Jacobian (6), the gap, how well the normals agree, the area, and 3 products of relief.
    """
    found = np.uint64(0)
    for i in range(count):
        x, y, z = _to_face(pose, near[0, i] - pose[0, 3], near[1, i] - pose[1, 3], near[2, i] - pose[2, 3])
        r, c = (
            np.uint32(min(max(y + _ROW + 0.5, 0), _ROWS - 1)),
            np.uint32(min(max(x + _COLUMN + 0.5, 0), _COLUMNS - 1)),
        )
        nx, ny, nz = table[r, c, 0], table[r, c, 1], table[r, c, 2]
        mx, my, mz = _to_face(pose, near[3, i], near[4, i], near[5, i])
        matches[0, found], matches[1, found], matches[2, found] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
        matches[3, found], matches[4, found], matches[5, found] = nx, ny, nz
        matches[6, found] = nx * x + ny * y + nz * z - table[r, c, 3]
        matches[7, found] = max(nx * mx + ny * my + nz * mz, 0.0) ** 2
        matches[8, found] = near[9, i] * table[r, c, 7]
        if with_relief:
            ax, ay, az = _to_face(pose, near[6, i], near[7, i], near[8, i])
            bx, by, bz = table[r, c, 4], table[r, c, 5], table[r, c, 6]
            matches[9, found] = ax * bx + ay * by + az * bz
            matches[10, found], matches[11, found] = ax * ax + ay * ay + az * az, bx * bx + by * by + bz * bz
        found += np.uint64(table[r, c, 7] > 0)
    return found


@inline
def _normal_equations(matches: Floats, found: int, width: float, system: Floats) -> None:
    for n in range(found):
        loss = np.float32(1) + (matches[6, n] / width) ** 2
        matches[12, n] = matches[7, n] * matches[8, n] / (loss * loss)
    for a in range(6):
        for b in range(a, 7):
            total = np.float32(0)
            for n in range(found):
                total += matches[12, n] * matches[a, n] * matches[b, n]
            system[a, b] = total


@inline
def _to_face(pose: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


@inline
def _solve(system: Floats) -> None:
    """Solve damped normal equations, given as an upper triangle and a last column, into that column."""
    for a in range(6):
        system[a, a] += 1e4 if a < 3 else 10.0
    for a in range(6):
        for b in range(a + 1, 6):
            factor = system[a, b] / system[a, a]
            for k in range(b, 7):
                system[b, k] -= factor * system[a, k]
    for a in range(5, -1, -1):
        for b in range(a + 1, 6):
            system[a, 6] -= system[a, b] * system[b, 6]
        system[a, 6] /= system[a, a]


@inline
def _move(pose: Floats, system: Floats) -> None:
    """Apply the solved step: a small rotation, as a unit quaternion, and a shift, both in the face's frame."""
    w = 1 / np.sqrt(1 + (system[0, 6] ** 2 + system[1, 6] ** 2 + system[2, 6] ** 2) / 4)
    qx, qy, qz = -w * system[0, 6] / 2, -w * system[1, 6] / 2, -w * system[2, 6] / 2
    for k in range(3):
        x, y, z = pose[k, 0], pose[k, 1], pose[k, 2]
        pose[k, 3] += x * system[3, 6] + y * system[4, 6] + z * system[5, 6]
        tx, ty, tz = 2 * (qy * z - qz * y), 2 * (qz * x - qx * z), 2 * (qx * y - qy * x)
        pose[k, 0] = x + w * tx + qy * tz - qz * ty
        pose[k, 1] = y + w * ty + qz * tx - qx * tz
        pose[k, 2] = z + w * tz + qx * ty - qy * tx
