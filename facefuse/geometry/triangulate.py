"""Meshes from range images and point clouds."""

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry.mesh import Mesh, grid_triangles, submesh
from facefuse.geometry.vectors import points_of, squared_distance
from facefuse.kernel import kernel

# An edge this many times the usual spacing bridges a jump in depth.
_JUMP = 6.0


def smooth_depth(depth: Floats, pixel_mm: Floats | float) -> Floats:
    """A small bilateral filter: it evens out a sensor's noise and steps, and keeps jumps. NaN is no reading."""
    return depth + _bilateral_shift(np.pad(depth, 1, constant_values=np.nan), np.zeros(depth.shape) + 4 * pixel_mm)


def triangulate_grid(points: Floats) -> Mesh:
    """Join the neighbours in a (rows, columns, 3) range image, but not across jumps. NaN is no reading."""
    rows, columns, _ = points.shape
    across = np.diff(points[:: rows // 100 + 1, :, :2], axis=1)
    spacing = np.hypot(across[..., 0], across[..., 1])
    spacing = spacing[spacing > 0]
    grid = Mesh(np.ascontiguousarray(points.reshape(-1, 3), np.float64), grid_triangles(rows, columns))
    return submesh(grid, _is_short(*grid, _JUMP * float(np.median(spacing)) if len(spacing) else 0.0))


@kernel
def _bilateral_shift(padded: Floats, widths: Floats) -> Floats:
    shift = np.empty_like(widths)
    for row in range(widths.shape[0]):
        for column in range(widths.shape[1]):
            total = weights = 0.0
            for i in range(3):
                for j in range(3):
                    step = padded[row + i, column + j] - padded[row + 1, column + 1]
                    # Within 0.02 of a Gaussian, and much cheaper.
                    weight = (1 - (step / widths[row, column]) ** 2 / 32) ** 16 * (1 + (i == 1)) * (1 + (j == 1))
                    if abs(step) < 5 * widths[row, column]:
                        total, weights = total + weight * step, weights + weight
            shift[row, column] = total / max(weights, 1.0)
    return shift


@kernel
def _is_short(vertices: Floats, triangles: Ints, limit: float) -> Bools:
    """Which triangles have no edge over the limit, and no NaN."""
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3
    short = np.ones(len(triangles), np.bool_)
    for t in range(len(triangles)):
        a, b, c = points_of(vertices, triangles, t)
        for square in squared_distance(a, b), squared_distance(b, c), squared_distance(c, a):
            short[t] &= square < limit * limit
    return short


def triangulate_cloud(points: Floats) -> Mesh:
    """The surface of a point cloud, in millimetres, as seen from +z."""
    from scipy.spatial import Delaunay, QhullError

    for _ in range(6):
        occluded = _occluded(points)
        if not occluded.any():
            break
        points = points[~occluded]
    try:
        triangles = Delaunay(points[:, :2] - points[:1, :2]).simplices.astype(np.int32)
    except (QhullError, ValueError):  # fewer than three points, or all in a line
        return Mesh(points, np.empty((0, 3), np.int32))
    mesh = Mesh(np.ascontiguousarray(points), np.ascontiguousarray(triangles))
    spacing = np.median(np.linalg.norm(points[triangles[:, 0]] - points[triangles[:, 1]], axis=1))
    return submesh(mesh, _is_short(*mesh, max(0.7 * _JUMP * float(spacing), 14.0)))


def _occluded(points: Floats) -> Bools:
    """The points far behind one of their neighbours in the view, such as the back of a head."""
    from scipy.spatial import KDTree

    if len(points) < 10:
        return np.zeros(len(points), bool)
    apart, neighbours = KDTree(points[:, :2]).query(points[:, :2], k=9)
    return (points[neighbours, 2] - points[:, 2:] > 12 + 3 * apart).any(axis=1)
