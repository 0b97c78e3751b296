"""A surface as small oriented patches, which is all that registration needs of it."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.geometry.vectors import Vector, dot, larger, minus, normal_of, plus, points_of, row, set_row, times
from facefuse.kernel import inline, kernel

# No triangle of a face is this long; a wall's may be.
_LONGEST_EDGE_MM = 60.0
_TRIANGLES_AT_ONCE = 1 << 17  # which bounds the memory to work in


class Patches(NamedTuple):
    """Small pieces of a surface, each with its centre, its direction and its area."""

    points: Floats  # (n, 3)
    vectors: Floats  # (n, 3): the normal times the area

    @property
    def areas(self) -> Floats:
        """In square millimetres."""
        return np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))

    @property
    def normals(self) -> Floats:
        """Of unit length."""
        return self.vectors / (self.areas[:, None] + 1e-9)

    def near(self, centres: Floats, radius_mm: float) -> "Patches":
        """The patches within a radius of any of the centres."""
        own, theirs = np.einsum("ij,ij->i", self.points, self.points), np.square(centres).sum(axis=1)
        squares = own - 2 * centres @ self.points.T + theirs[:, None]
        return self.among((squares < radius_mm**2).any(axis=0))

    def among(self, chosen: Bools) -> "Patches":
        """Only the chosen patches."""
        return Patches(self.points.compress(chosen, axis=0), self.vectors.compress(chosen, axis=0))

    def turned(self, rotation: Floats) -> "Patches":
        """The patches rotated about the origin."""
        return Patches(self.points @ rotation.T, self.vectors @ rotation.T)


def sample(mesh: Mesh, cell_mm: float) -> Patches:
    """A patch for each cube of a grid that is in sight from +z. Normals point that way, whatever the winding."""
    pieces = [Patches(*np.empty((2, 0, 3)))]
    for start in range(0, len(mesh.triangles), _TRIANGLES_AT_ONCE):
        pieces += _pieces(Mesh(mesh.vertices, mesh.triangles[start : start + _TRIANGLES_AT_ONCE]), cell_mm)
    patches = pool(Patches(*map(np.concatenate, zip(*pieces, strict=True))), cell_mm)
    return patches.among(depths_behind(patches.points, cell_mm)[1] < 2.5 * cell_mm)


def pool(patches: Patches, cell_mm: float) -> Patches:
    """Merge the patches in each cube of a grid, and drop the slivers."""
    cells = number_rows(_cubes(patches.points, cell_mm))
    count = int(cells.max(initial=-1)) + 1
    points, vectors = np.zeros((2, count, 3))
    count = _sum_cells(*patches, cells, 0.15 * cell_mm**2, points, vectors, np.zeros(count))
    return Patches(points[:count], vectors[:count])


def depths_behind(points: Floats, square_mm: float) -> tuple[Ints, Floats]:
    """The square of the view that each point is in, and how far it lies behind the foremost point there."""
    cubes = _cubes(points, square_mm)
    cubes[:, 2] = 0
    squares, front = number_rows(cubes), np.full(len(points), -np.inf)
    np.maximum.at(front, squares, points[:, 2])
    return squares, front.take(squares) - points[:, 2]


def _cubes(points: Floats, cell_mm: float) -> Ints:
    scaled = points * (1 / cell_mm)
    return np.floor(scaled, out=scaled).astype(np.int64)


def _pieces(mesh: Mesh, cell_mm: float) -> list[Patches]:
    """The surface in pieces that are no larger than two cells: those of its short triangles, and of its long ones."""
    points, vectors = np.empty((2, len(mesh.triangles), 3))
    long, cuts = np.empty((2, len(mesh.triangles)), np.int64)
    runs, count = _merge_short(*mesh, cell_mm, points, vectors, np.empty(len(points)), long, cuts)
    long, cuts = long[:count], cuts[:count]
    spread = Patches(*np.empty((2, cuts @ (cuts + 1) // 2, 3)))
    _split_long(*mesh, long, cuts, *spread)
    return [Patches(points[:runs].copy(), vectors[:runs].copy()), spread]


@kernel
def _merge_short(
    vertices: Floats,
    triangles: Ints,
    cell_mm: float,
    points: Floats,
    vectors: Floats,
    areas: Floats,
    long: Ints,
    cuts: Ints,
) -> tuple[int, int]:
    """List a patch for each run of short triangles in one cell, which in a scanner's order is several.

    Also list the triangles that are too long for that, and how many times to cut the sides of each. Count both.
    """
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3 and points.shape[1] == 3 and vectors.shape[1] == 3
    runs, m, last_cell = 0, 0, np.nan
    area, point_sum, vector_sum = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for t in range(len(triangles)):
        a, b, c = points_of(vertices, triangles, t)
        (ux, uy, uz), (vx, vy, vz) = minus(b, a), minus(c, a)
        reach = larger(larger(larger(abs(ux), abs(uy)), larger(abs(uz), abs(vx))), larger(abs(vy), abs(vz)))
        if reach >= 2 * cell_mm:
            if reach < _LONGEST_EDGE_MM:
                long[m], cuts[m] = t, 1 + int(reach / (2 * cell_mm))
                m += 1
            continue
        point, vector = times(1 / 3, plus(a, plus(b, c))), _facing_vector(a, b, c)
        x, y, z = times(1 / cell_mm, point)
        cell = np.floor(x) + 4096 * np.floor(y) + 4096**2 * np.floor(z)
        # A new run starts from nothing. A branch here could not be predicted.
        carried, runs, last_cell = np.float64(cell == last_cell), runs + (cell != last_cell), cell
        piece = np.sqrt(dot(vector, vector)) + 1e-12
        area, vector_sum = carried * area + piece, plus(times(carried, vector_sum), vector)
        point_sum = plus(times(carried, point_sum), times(piece, point))
        n = np.uint64(runs - 1)
        areas[n] = area
        set_row(points, n, point_sum)
        set_row(vectors, n, vector_sum)
    for k in range(runs):
        set_row(points, k, times(1 / areas[k], row(points, k)))
    return runs, m


@kernel
def _split_long(vertices: Floats, triangles: Ints, long: Ints, cuts: Ints, points: Floats, vectors: Floats) -> None:
    """Spread points over each long triangle, each with its share of the area."""
    n = 0
    for m in range(len(long)):
        (a, b, c), cut = points_of(vertices, triangles, long[m]), cuts[m]
        for i in range(cut):
            for j in range(cut - i):
                offset = plus(times((i + 1 / 3) / cut, minus(b, a)), times((j + 1 / 3) / cut, minus(c, a)))
                set_row(points, n, plus(a, offset))
                set_row(vectors, n, times(2 / (cut * (cut + 1)), _facing_vector(a, b, c)))
                n += 1


@inline
def _facing_vector(a: Vector, b: Vector, c: Vector) -> Vector:
    """A triangle's normal on the side of +z, times its area."""
    normal = normal_of(a, b, c)
    return times(0.5 if normal[2] >= 0 else -0.5, normal)


@kernel
def _sum_cells(
    points: Floats, vectors: Floats, cells: Ints, least_area: float, centres: Floats, sums: Floats, areas: Floats
) -> np.uint64:
    """Add each patch to its cell, then move the cells that are large enough to the front, and count them."""
    assert points.shape[1] == 3 and vectors.shape[1] == 3 and centres.shape[1] == 3 and sums.shape[1] == 3
    for i in range(len(points)):
        cell, vector = np.uint64(cells[i]), row(vectors, i)
        area = np.sqrt(dot(vector, vector))
        areas[cell] += area
        set_row(centres, cell, plus(row(centres, cell), times(area, row(points, i))))
        set_row(sums, cell, plus(row(sums, cell), vector))
    count = np.uint64(0)
    for i in range(len(areas)):
        vector = row(sums, i)
        set_row(centres, count, times(1 / areas[i], row(centres, i)))
        set_row(sums, count, vector)
        count += np.uint64(dot(vector, vector) > least_area * least_area)
    return count
