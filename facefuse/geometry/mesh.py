"""The mesh type, and the one gate that a mesh passes before any kernel sees it."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.vectors import corners_of, row, set_row
from facefuse.kernel import kernel


class Mesh(NamedTuple):
    """A surface of triangles, or a point cloud."""

    vertices: Floats  # (n, 3) float64
    triangles: Ints  # (m, 3) int32; none for a point cloud


def weld(vertices: Floats, triangles: Ints) -> Mesh:
    """Check the indices, merge equal vertices, and drop NaN vertices and collapsed or doubled triangles."""
    vertices = np.ascontiguousarray(vertices, np.float64).reshape(-1, 3) + 0.0  # -0.0 becomes 0.0
    check_indices(triangles, len(vertices))
    first = _first_equal_row(vertices.view(np.int64))
    finite = np.abs(vertices) < 1e12
    if not finite.all():
        first[~finite.all(axis=1)] = -1
    if not len(triangles):
        return Mesh(vertices[first == np.arange(len(first))], np.empty((0, 3), np.int32))
    triangles, corners = _proper_triangles(np.ascontiguousarray(triangles, np.int32), first)
    unique = _first_equal_row(corners) == np.arange(len(corners), dtype=np.int32)
    return submesh(Mesh(vertices, triangles), unique)


def check_indices(polygons: Ints, count: int) -> None:
    """Numba does not check bounds, so no index may reach a kernel unchecked."""
    if len(polygons) and not 0 <= polygons.min() <= polygons.max() < count:
        worst = polygons.min() if polygons.min() < 0 else polygons.max()
        raise FacefuseError(f"a face uses vertex {worst}, but there are only {count} vertices")


def submesh(mesh: Mesh, keep: Bools) -> Mesh:
    """The chosen triangles, and the vertices that they use."""
    used, triangles = renumber(mesh.triangles, keep, len(mesh.vertices))
    return Mesh(mesh.vertices.take(used, axis=0), triangles)


def grid_triangles(rows: int, columns: int) -> Ints:
    """Two triangles for each cell of a grid of vertices, upper left and then lower right."""
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1]
    return (corner.reshape(-1, 1) + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)


@kernel
def triangles_among(triangles: Ints, chosen: Bools) -> Bools:
    """Which triangles have all three corners among the chosen vertices."""
    assert triangles.shape[1] == 3
    among = np.empty(len(triangles), np.bool_)
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        among[t] = chosen[a] & chosen[b] & chosen[c]
    return among


@kernel
def renumber(triangles: Ints, keep: Bools, count: int) -> tuple[Ints, Ints]:
    """The vertices that the kept triangles use, in order of first use, and those triangles in the new numbers."""
    assert triangles.shape[1] == 3
    number = np.full(count, -1, np.int32)
    used = np.empty(count, np.int32)
    kept = np.empty((len(triangles), 3), np.int32)
    n = m = np.uint64(0)
    for t in range(len(triangles)):
        if keep[t]:
            for corner in range(3):
                v = np.uint32(triangles[t, corner])
                if number[v] < 0:
                    number[v], used[n] = n, v
                    n += np.uint64(1)
                kept[m, corner] = number[v]
            m += np.uint64(1)
    return used[:n], kept[:m]


def number_rows(rows: Ints) -> Ints:
    """Number the distinct rows of an (n, 3) integer array from 0, in order of first appearance."""
    first = _first_equal_row(np.ascontiguousarray(rows, np.int64))
    is_first = first == np.arange(len(first), dtype=np.int32)
    numbers = np.cumsum(is_first, dtype=np.int32) - 1
    return numbers.take(first)


@kernel
def _first_equal_row(rows: Ints) -> Ints:
    """For each row of three integers, the index of the first row equal to it."""
    assert rows.shape[1] == 3
    bits = 4
    while 1 << bits < 3 * len(rows):
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    first = np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        a, b, c = row(rows, i)
        mixed = np.uint64(0)
        for value in a, b, c:
            mixed = (mixed ^ (mixed >> np.uint64(29)) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(64 - bits)
        while table[slot] >= 0 and row(rows, np.uint32(table[slot])) != (a, b, c):
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if table[slot] < 0:
            table[slot] = i
        first[i] = table[slot]
    return first


@kernel
def _proper_triangles(triangles: Ints, first: Ints) -> tuple[Ints, Ints]:
    """The triangles with three distinct valid corners after welding, and the same with sorted corners."""
    assert triangles.shape[1] == 3
    kept, ordered = np.empty((len(triangles), 3), np.int32), np.empty((len(triangles), 3), np.int32)
    m = np.uint64(0)
    for t in range(len(triangles)):
        i, j, k = corners_of(triangles, t)
        a, b, c = first[i], first[j], first[k]
        low, high = min(a, b, c), max(a, b, c)
        set_row(kept, m, (a, b, c))
        set_row(ordered, m, (low, np.int32(a + b + c - low - high), high))
        m += np.uint64((low >= 0) & (a != b) & (b != c) & (a != c))
    return kept[:m], ordered[:m]
