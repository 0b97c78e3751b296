"""Meshes from range images and point clouds."""

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry.mesh import Mesh, grid_triangles, submesh

# An edge this many times the usual spacing bridges a jump in depth.
_JUMP = 6.0


def smooth_depth(depth: Floats, pixel_mm: Floats | float) -> Floats:
    """A small bilateral filter: it evens out a sensor's noise and steps, and keeps jumps. NaN is no reading."""
    rows, columns = depth.shape
    padded = np.pad(depth, 1, constant_values=np.nan).astype(np.float32)
    centre = padded[1:-1, 1:-1]
    total, weights = np.zeros_like(centre), np.zeros_like(centre)
    for row, column in np.ndindex(3, 3):
        step = padded[row : row + rows, column : column + columns] - centre
        weight = np.exp(-0.5 * (step / (4 * pixel_mm)) ** 2) / 2 ** (abs(row - 1) + abs(column - 1))
        present = ~np.isnan(weight)
        np.add(total, weight * step, out=total, where=present)
        np.add(weights, weight, out=weights, where=present)
    return depth + total / np.maximum(weights, 1)


def triangulate_grid(points: Floats) -> Mesh:
    """Join the neighbours in a (rows, columns, 3) range image, but not across jumps. NaN is no reading."""
    rows, columns, _ = points.shape

    def length(offsets: Floats) -> Floats:
        return np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))

    across, down = points[:, 1:] - points[:, :-1], points[1:] - points[:-1]
    diagonal = length(points[1:, :-1] - points[:-1, 1:])
    spacing = np.hypot(across[..., 0], across[..., 1])
    spacing = spacing[spacing > 0]
    limit = _JUMP * np.median(spacing) if len(spacing) else 0.0
    short_across, short_down = length(across) < limit, length(down) < limit
    upper = short_across[:-1] & short_down[:, :-1] & (diagonal < limit)
    lower = short_across[1:] & short_down[:, 1:] & (diagonal < limit)
    grid = Mesh(np.ascontiguousarray(points.reshape(-1, 3), np.float64), grid_triangles(rows, columns))
    return submesh(grid, np.stack([upper, lower], axis=-1).ravel())


def triangulate_cloud(points: Floats) -> Mesh:
    """The surface of a point cloud, in millimetres, as seen from +z."""
    from scipy.spatial import Delaunay, QhullError

    for _ in range(6):
        hidden = _hidden(points)
        if not hidden.any():
            break
        points = points[~hidden]
    try:
        triangles = Delaunay(points[:, :2] - points[:1, :2]).simplices.astype(np.int32)
    except (QhullError, ValueError):  # fewer than three points, or all in a line
        return Mesh(points, np.empty((0, 3), np.int32))
    edges = np.linalg.norm(points[triangles] - points[np.roll(triangles, 1, axis=1)], axis=2)
    limit = max(0.7 * _JUMP * float(np.median(edges)), 14.0)
    return submesh(Mesh(points, triangles), edges.max(axis=1) < limit)


def _hidden(points: Floats) -> Bools:
    """The points far behind one of their neighbours in the view, such as the back of a head."""
    from scipy.spatial import KDTree

    if len(points) < 10:
        return np.zeros(len(points), bool)
    apart, neighbours = KDTree(points[:, :2]).query(points[:, :2], k=9)
    return (points[neighbours, 2] - points[:, 2:] > 12 + 3 * apart).any(axis=1)
