"""The mesh type, and the one gate that a mesh passes before any kernel sees it."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.vectors import (
    Vector,
    corners_of,
    larger,
    normal_of,
    plus,
    points_of,
    row,
    set_row,
    smaller,
    times,
)
from facefuse.kernel import kernel


class Mesh(NamedTuple):
    """A surface of triangles, or a point cloud."""

    vertices: Floats  # (n, 3) float64
    triangles: Ints  # (m, 3) int32; none for a point cloud


def weld(vertices: Floats, triangles: Ints) -> Mesh:
    """Check the indices, merge equal vertices, and drop NaN vertices and collapsed or doubled triangles."""
    vertices = np.ascontiguousarray(vertices, np.float64).reshape(-1, 3) + 0.0  # -0.0 becomes 0.0
    check_indices(triangles, len(vertices))
    numbers, firsts = _distinct_rows(vertices.view(np.int64))
    first = firsts.take(numbers)
    finite = np.abs(vertices) < 1e12
    if not finite.all():
        first[~finite.all(axis=1)] = -1
    if not len(triangles):
        return Mesh(vertices[first == np.arange(len(first))], np.empty((0, 3), np.int32))
    kept, ordered = np.empty((2, len(triangles), 3), np.int32)
    count = _keep_proper(np.ascontiguousarray(triangles, np.int32), first, kept, ordered)
    unique = np.zeros(count, bool)
    unique[_distinct_rows(ordered[:count])[1]] = True
    return submesh(Mesh(vertices, kept[:count]), unique)


def check_indices(polygons: Ints, count: int) -> None:
    """Numba does not check bounds, so no index may reach a kernel unchecked."""
    if len(polygons) and not 0 <= polygons.min() <= polygons.max() < count:
        worst = polygons.min() if polygons.min() < 0 else polygons.max()
        raise FacefuseError(f"a face uses vertex {worst}, but there are only {count} vertices")


def submesh(mesh: Mesh, keep: Bools) -> Mesh:
    """The chosen triangles, and the vertices that they use."""
    numbers, used = np.full(len(mesh.vertices), -1, np.int32), np.empty(len(mesh.vertices), np.intp)
    triangles = np.empty((np.count_nonzero(keep), 3), np.int32)
    count = renumber(mesh.triangles, keep, numbers, used, triangles)
    return Mesh(mesh.vertices.take(used[:count], axis=0), triangles)


def grid_triangles(rows: int, columns: int) -> Ints:
    """Two triangles for each cell of a grid of vertices, upper left and then lower right."""
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1]
    return (corner.reshape(-1, 1) + np.array([0, columns, 1, 1, columns, columns + 1], np.int32)).reshape(-1, 3)


def triangles_among(triangles: Ints, chosen: Bools) -> Bools:
    """Which triangles have all three corners among the chosen vertices."""
    among = np.empty(len(triangles), bool)
    _mark_among(triangles, chosen, among)
    return among


def sampled_normals(mesh: Mesh, step: int) -> Floats:
    """(3, n): the normal of every `step`th triangle, twice its area long."""
    triangles = np.ascontiguousarray(mesh.triangles[::step])
    normals = np.empty((3, len(triangles)))
    _write_normals(mesh.vertices, triangles, normals)
    return normals


def extent_of(vertices: Floats) -> Floats:
    """(3, 3): the mean, the least and the greatest x, y and z of one vertex or more."""
    return np.array(_extent(vertices))


def number_rows(rows: Ints) -> Ints:
    """Number the distinct rows of an (n, 3) integer array from 0, in order of first appearance."""
    return _distinct_rows(np.ascontiguousarray(rows, np.int64))[0]


def _distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The number of each row, as in `number_rows`, and the index of the first row with each number."""
    bits = max((3 * len(rows)).bit_length(), 4)
    numbers, firsts = np.empty((2, len(rows)), np.int32)
    count = _hash_rows(rows, np.full(1 << bits, -1, np.int32), bits, numbers, firsts)
    return numbers, firsts[:count]


@kernel
def _mark_among(triangles: Ints, chosen: Bools, among: Bools) -> None:
    assert triangles.shape[1] == 3
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        among[t] = chosen[a] and chosen[b] and chosen[c]


@kernel
def _extent(vertices: Floats) -> tuple[Vector, Vector, Vector]:
    assert vertices.shape[1] == 3
    total, low, high = (0.0, 0.0, 0.0), row(vertices, 0), row(vertices, 0)
    for v in range(len(vertices)):
        x, y, z = row(vertices, v)
        total = plus(total, (x, y, z))
        low = smaller(x, low[0]), smaller(y, low[1]), smaller(z, low[2])
        high = larger(x, high[0]), larger(y, high[1]), larger(z, high[2])
    return times(1 / len(vertices), total), low, high


@kernel
def _write_normals(vertices: Floats, triangles: Ints, normals: Floats) -> None:
    for t in range(len(triangles)):
        a, b, c = points_of(vertices, triangles, t)
        normals[0, t], normals[1, t], normals[2, t] = normal_of(a, b, c)


@kernel
def renumber(triangles: Ints, keep: Bools, numbers: Ints, used: Ints, kept: Ints) -> np.uint64:
    """List the vertices that the kept triangles use, in order of first use, and those triangles in the new numbers."""
    assert triangles.shape[1] == 3 and kept.shape[1] == 3
    n = m = np.uint64(0)
    for t in range(len(triangles)):
        if keep[t]:
            for corner in range(3):
                v = np.uint32(triangles[t, corner])
                if numbers[v] < 0:
                    numbers[v], used[n] = n, v
                    n += np.uint64(1)
                kept[m, corner] = numbers[v]
            m += np.uint64(1)
    return n


@kernel
def _hash_rows(rows: Ints, table: Ints, bits: int, numbers: Ints, firsts: Ints) -> np.uint64:
    assert rows.shape[1] == 3
    count = np.uint64(0)
    for i in range(len(rows)):
        values, mixed = row(rows, i), np.uint64(0)
        for k in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(29)) ^ np.uint64(rows[i, k])) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(64 - bits)
        while table[slot] >= 0 and row(rows, table[slot]) != values:
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        if table[slot] < 0:
            table[slot], numbers[i], firsts[count] = i, count, i
            count += np.uint64(1)
        else:
            numbers[i] = numbers[np.uint32(table[slot])]
    return count


@kernel
def _keep_proper(triangles: Ints, first: Ints, kept: Ints, ordered: Ints) -> np.uint64:
    """List the triangles with three distinct valid corners after welding, and the same with sorted corners."""
    assert triangles.shape[1] == 3 and kept.shape[1] == 3 and ordered.shape[1] == 3
    m = np.uint64(0)
    for t in range(len(triangles)):
        i, j, k = corners_of(triangles, t)
        a, b, c = first[i], first[j], first[k]
        low, high = min(a, b, c), max(a, b, c)
        set_row(kept, m, (a, b, c))
        set_row(ordered, m, (low, np.int32(a + b + c - low - high), high))
        m += np.uint64((low >= 0) & (a != b) & (b != c) & (a != c))
    return m
