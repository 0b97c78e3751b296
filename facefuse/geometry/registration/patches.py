"""A surface as small oriented patches, which is all that registration needs of it."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.geometry.vectors import Vector, dot, larger, minus, normal_of, plus, points_of, row, set_row, times
from facefuse.kernel import inline, kernel

# No triangle of a face is this long; a wall's may be.
_LONGEST_EDGE_MM = 60.0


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
        own, theirs = np.square(self.points).sum(axis=1), np.square(centres).sum(axis=1)
        squares = own - 2 * centres @ self.points.T + theirs[:, None]
        keep = (squares < radius_mm**2).any(axis=0)
        return Patches(self.points[keep], self.vectors[keep])

    def turned(self, rotation: Floats) -> "Patches":
        """The patches rotated about the origin."""
        return Patches(self.points @ rotation.T, self.vectors @ rotation.T)


def sample(mesh: Mesh, cell_mm: float) -> Patches:
    """A patch for each cube of a grid that is in sight from +z. Normals point that way, whatever the winding."""
    points, vectors, long, cuts = _merge_short(*mesh, cell_mm)
    if len(long):
        more_points, more_vectors = _split_long(mesh.vertices, mesh.triangles[long], cuts)
        points, vectors = np.r_[points, more_points], np.r_[vectors, more_vectors]
    points, vectors = pool(Patches(points, vectors), cell_mm)
    columns = number_rows(np.floor(points * (1 / cell_mm, 1 / cell_mm, 0)).astype(np.int64))
    front = np.full(len(points), -np.inf)
    np.maximum.at(front, columns, points[:, 2])
    in_sight = points[:, 2] > front[columns] - 2.5 * cell_mm
    return Patches(points[in_sight], vectors[in_sight])


def pool(patches: Patches, cell_mm: float) -> Patches:
    """Merge the patches in each cube of a grid, and drop the slivers."""
    cells = number_rows(np.floor(patches.points * (1 / cell_mm)).astype(np.int64))
    pooled = Patches(*_sum_cells(patches.points, patches.vectors, cells, int(cells.max(initial=-1)) + 1))
    large = pooled.areas > 0.15 * cell_mm**2
    return Patches(pooled.points[large], pooled.vectors[large])


@kernel
def _merge_short(vertices: Floats, triangles: Ints, cell_mm: float) -> tuple[Floats, Floats, Ints, Ints]:
    """A patch for each run of short triangles in one cell, which in a scanner's order is several.

    Also the triangles that are too long for that, and how many times to cut the sides of each.
    """
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3
    count = len(triangles)
    points, vectors, areas = np.empty((count + 1, 3)), np.empty((count + 1, 3)), np.empty(count + 1)
    long, cuts = np.empty(count, np.int32), np.empty(count, np.int32)
    n, m, last_cell = np.uint64(0), 0, np.nan
    area, point_sum, vector_sum = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for t in range(count):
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
        if cell != last_cell:
            n, last_cell = n + np.uint64(1), cell
            area, point_sum, vector_sum = 0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        piece = np.sqrt(dot(vector, vector)) + 1e-12
        area, point_sum, vector_sum = area + piece, plus(point_sum, times(piece, point)), plus(vector_sum, vector)
        areas[n] = area
        set_row(points, n, point_sum)
        set_row(vectors, n, vector_sum)
    last = np.int64(n) + 1
    for k in range(1, last):
        set_row(points, k, times(1 / areas[k], row(points, k)))
    return points[1:last], vectors[1:last], long[:m], cuts[:m]


@kernel
def _split_long(vertices: Floats, triangles: Ints, cuts: Ints) -> tuple[Floats, Floats]:
    """Points spread over each triangle, each with its share of the area."""
    total = n = 0
    for cut in cuts:
        total += cut * (cut + 1) // 2
    points, vectors = np.empty((total, 3)), np.empty((total, 3))
    for t, cut in enumerate(cuts):
        a, b, c = points_of(vertices, triangles, t)
        for i in range(cut):
            for j in range(cut - i):
                offset = plus(times((i + 1 / 3) / cut, minus(b, a)), times((j + 1 / 3) / cut, minus(c, a)))
                set_row(points, n, plus(a, offset))
                set_row(vectors, n, times(2 / (cut * (cut + 1)), _facing_vector(a, b, c)))
                n += 1
    return points, vectors


@inline
def _facing_vector(a: Vector, b: Vector, c: Vector) -> Vector:
    """A triangle's normal on the side of +z, times its area."""
    normal = normal_of(a, b, c)
    return times(0.5 if normal[2] >= 0 else -0.5, normal)


@kernel
def _sum_cells(points: Floats, vectors: Floats, cells: Ints, count: int) -> tuple[Floats, Floats]:
    assert points.shape[1] == 3 and vectors.shape[1] == 3
    centres, sums, areas = np.zeros((count, 3)), np.zeros((count, 3)), np.full(count, 1e-12)
    for i in range(len(points)):
        cell, vector = np.uint32(cells[i]), row(vectors, i)
        area = np.sqrt(dot(vector, vector))
        areas[cell] += area
        set_row(centres, cell, plus(row(centres, cell), times(area, row(points, i))))
        set_row(sums, cell, plus(row(sums, cell), vector))
    for i in range(count):
        set_row(centres, i, times(1 / areas[i], row(centres, i)))
    return centres, sums
