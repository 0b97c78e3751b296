"""Close the cracks between triangles whose corners differ only by rounding."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows, weld
from facefuse.geometry.vectors import corners_of
from facefuse.kernel import kernel

# Corners are merged within cubes whose side is this share of a usual edge.
_CELL_IN_EDGES = 0.02
# A corner moves by less than this share of its own shortest edge, so no triangle collapses.
_MOST_MOVE_IN_EDGES = 0.25
# Points within a quarter of a cell of each other share a cell in at least one of four grids, shifted diagonally.
_GRID_SHIFTS = (0.125, 0.375, 0.625, 0.875)


def close_cracks(mesh: Mesh) -> Mesh:
    """A welded mesh with the near copies among its border vertices merged. Without any, it is returned as it is."""
    vertices, triangles = mesh
    unpaired = np.zeros(len(vertices), np.int64)
    _pair_neighbours(triangles, unpaired)
    border = np.flatnonzero(unpaired != 0)
    if not len(border):
        return mesh
    sample = triangles[:: max(len(triangles) // 256, 1)]
    cell = _CELL_IN_EDGES * np.median(np.linalg.norm(vertices[sample[:, 0]] - vertices[sample[:, 1]], axis=1))
    points, reach = vertices[border], None
    if not np.abs(points).max() < 1e15 * cell:
        return mesh
    for shift in _GRID_SHIFTS:
        cells = number_rows(np.floor(points / cell + shift).astype(np.int64))
        if cells[-1] == len(cells) - 1:  # each has a cell to itself
            continue
        if reach is None:
            reach = _MOST_MOVE_IN_EDGES * _shortest_edges(mesh)[border]
        targets = points[np.unique(cells, return_index=True)[1][cells]]
        is_near = np.linalg.norm(targets - vertices[border], axis=1) < reach
        points[is_near] = targets[is_near]
    if np.array_equal(points, vertices[border]):
        return mesh
    moved = vertices.copy()
    moved[border] = points
    welded = weld(moved, triangles)
    # A few near copies that make triangles coincide are the two sides of a thin part, such as an ear, and no crack.
    is_two_sided = len(welded.triangles) < len(triangles) and len(welded.vertices) > 0.9 * len(vertices)
    return mesh if is_two_sided else welded


def _shortest_edges(mesh: Mesh) -> Floats:
    """For each vertex, the length of its shortest edge."""
    starts, ends = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    lengths = np.linalg.norm(mesh.vertices[starts] - mesh.vertices[ends], axis=1)
    shortest = np.full(len(mesh.vertices), np.inf)
    np.minimum.at(shortest, starts, lengths)
    np.minimum.at(shortest, ends, lengths)
    return shortest


@kernel
def _pair_neighbours(triangles: Ints, unpaired: Ints) -> None:
    """Around an inner vertex each neighbour comes twice, so the exclusive or of their numbers is 0."""
    assert triangles.shape[1] == 3
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        # Squared, since runs of plain numbers such as 4, 5, 6, 7 cancel too.
        i, j, k = np.int64(a) * np.int64(a), np.int64(b) * np.int64(b), np.int64(c) * np.int64(c)
        unpaired[a] ^= j ^ k
        unpaired[b] ^= i ^ k
        unpaired[c] ^= i ^ j
