"""Meshes from range images and point clouds."""

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry.mesh import Mesh, submesh
from facefuse.geometry.vectors import larger, row, set_row, squared_distance
from facefuse.kernel import inline, kernel

# An edge this many times the usual spacing bridges a jump in depth.
_JUMP = 6.0


def smooth_depth(depth: Floats, pixel_mm: Floats | float) -> Floats:
    """A small bilateral filter: it evens out a sensor's noise and steps, and keeps jumps. NaN is no reading."""
    smoothed = np.empty(depth.shape)
    smoothed[:] = pixel_mm
    _filter_bilaterally(np.pad(depth, 1, constant_values=np.nan), smoothed)
    return smoothed


def triangulate_grid(points: Floats) -> Mesh:
    """Join the neighbours in a (rows, columns, 3) range image, but not across jumps. NaN is no reading."""
    rows, columns, _ = points.shape
    some_rows = points[:: rows // 100 + 1]
    spacing = np.sqrt(np.square(np.diff(some_rows[..., 0])) + np.square(np.diff(some_rows[..., 1])))
    spacing = spacing[spacing > 0]
    limit = _JUMP * float(np.median(spacing)) if len(spacing) else 0.0
    vertices = np.ascontiguousarray(points.reshape(-1, 3), np.float64)
    triangles = np.empty((2 * rows * columns, 3), np.int32)
    count = _join_neighbours(vertices, rows, columns, limit, triangles)
    return submesh(Mesh(vertices, triangles[:count]), np.ones(count, bool))


@kernel
def _filter_bilaterally(padded: Floats, image: Floats) -> None:
    """`image` comes with the size of each pixel, and leaves with its depth."""
    for down in range(image.shape[0]):
        for across in range(image.shape[1]):
            depth, width = padded[down + 1, across + 1], 4 * image[down, across]
            total = weights = 0.0
            for i in range(3):
                for j in range(3):
                    step = padded[down + i, across + j] - depth
                    # Within 0.02 of a Gaussian, and much cheaper.
                    weight = (1 - (step / width) ** 2 / 32) ** 16 * (1 + (i == 1)) * (1 + (j == 1))
                    if abs(step) < 5 * width:
                        total, weights = total + weight * step, weights + weight
            image[down, across] = depth + total / larger(weights, 1.0)


@kernel
def _join_neighbours(vertices: Floats, rows: int, columns: int, limit: float, triangles: Ints) -> np.uint64:
    """List those of `grid_triangles` that have no edge over the limit, and no NaN."""
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3
    count = np.uint64(0)
    for down in range(rows - 1):
        for a in range(down * columns, (down + 1) * columns - 1):
            b, c, d = a + 1, a + columns, a + columns + 1
            diagonal = _is_short(vertices, b, c, limit)
            set_row(triangles, count, (a, c, b))
            count += np.uint64(diagonal & _is_short(vertices, a, b, limit) & _is_short(vertices, a, c, limit))
            set_row(triangles, count, (b, c, d))
            count += np.uint64(diagonal & _is_short(vertices, d, b, limit) & _is_short(vertices, d, c, limit))
    return count


@inline
def _is_short(vertices: Floats, a: int, b: int, limit: float) -> bool:
    return squared_distance(row(vertices, a), row(vertices, b)) < limit * limit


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
    edges = points.take(triangles, axis=0) - points.take(np.roll(triangles, -1, axis=1), axis=0)
    lengths = np.sqrt(np.einsum("tex,tex->et", edges, edges, order="C"))
    return submesh(mesh, lengths.max(axis=0) < max(0.7 * _JUMP * float(np.median(lengths[0])), 14.0))


def _occluded(points: Floats) -> Bools:
    """The points far behind one of their neighbours in the view, such as the back of a head."""
    from scipy.spatial import KDTree

    if len(points) < 10:
        return np.zeros(len(points), bool)
    apart, neighbours = KDTree(points[:, :2]).query(points[:, :2], k=9)
    return (points[neighbours, 2] - points[:, 2:] > 12 + 3 * apart).any(axis=1)
