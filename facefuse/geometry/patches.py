"""A surface as small oriented patches, which is all that registration needs of it."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.kernel import kernel

# No triangle of a face is this long; a wall's may be.
_LONGEST_EDGE_MM = 60.0


class Patches(NamedTuple):
    points: Floats  # (n, 3)
    vectors: Floats  # (n, 3): the normal times the area

    @property
    def areas(self) -> Floats:
        return np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))

    @property
    def normals(self) -> Floats:
        return self.vectors / (self.areas[:, None] + 1e-9)

    def near(self, centres: Floats, radius_mm: float) -> "Patches":
        squares = (
            np.square(self.points).sum(axis=1) - 2 * centres @ self.points.T + np.square(centres).sum(axis=1)[:, None]
        )
        keep = (squares < radius_mm**2).any(axis=0)
        return Patches(self.points[keep], self.vectors[keep])

    def turned(self, rotation: Floats) -> "Patches":
        return Patches(self.points @ rotation.T, self.vectors @ rotation.T)


def sample(mesh: Mesh, cell_mm: float) -> Patches:
    """A patch for each cube of a grid that is in sight from +z. Normals point that way, whatever the winding."""
    points, vectors = pool(Patches(*_split_triangles(mesh.vertices, mesh.triangles, cell_mm)), cell_mm)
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


def surroundings(patches: Patches, centres: Floats, radius_mm: float) -> Patches:
    """The patches within a radius of each centre, merged into one."""

    def key(points: Floats) -> Ints:
        return np.floor(points[:, 0] / radius_mm).astype(np.int64) * 2**24 + np.floor(points[:, 1] / radius_mm).astype(
            np.int64
        )

    keys = key(patches.points)
    order = np.argsort(keys, kind="stable")
    columns = key(centres)[:, None] + np.array([-1, 0, 1]) * 2**24
    starts, stops = np.searchsorted(keys[order], columns - 1), np.searchsorted(keys[order], columns + 2)
    return Patches(
        *_sum_near(
            patches.points[order], patches.vectors[order], patches.areas[order], centres, starts, stops, radius_mm
        )
    )


@kernel
def _split_triangles(vertices: Floats, triangles: Ints, cell_mm: float) -> tuple[Floats, Floats]:
    """Points spread over each triangle, more for a long one, each with its share of the area.

    Points that follow each other in one cell are merged at once, which in a scanner's order is most of them.
    """
    cuts = np.empty(len(triangles), np.int32)
    total = 0
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        reach = 0.0
        for k in range(3):
            reach = max(reach, abs(vertices[b, k] - vertices[a, k]), abs(vertices[c, k] - vertices[a, k]))
        cuts[t] = 1 + int(reach / (2 * cell_mm)) if reach < _LONGEST_EDGE_MM else 0
        total += cuts[t] * (cuts[t] + 1) // 2
    points, vectors = np.empty((total + 1, 3)), np.empty((total + 1, 3))
    n, last_cell = np.uint64(0), (np.nan, np.nan, np.nan)
    area = px = py = pz = sx = sy = sz = 0.0
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        ux, uy, uz = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1], vertices[b, 2] - vertices[a, 2]
        vx, vy, vz = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1], vertices[c, 2] - vertices[a, 2]
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        cut = cuts[t]
        share = (1.0 if nz >= 0 else -1.0) / (cut * (cut + 1.0))
        piece = abs(share) * np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-12
        for i in range(cut):
            for j in range(cut - i):
                u, v = (i + 1 / 3) / cut, (j + 1 / 3) / cut
                x, y, z = (
                    vertices[a, 0] + u * ux + v * vx,
                    vertices[a, 1] + u * uy + v * vy,
                    vertices[a, 2] + u * uz + v * vz,
                )
                cell = np.floor(x / cell_mm), np.floor(y / cell_mm), np.floor(z / cell_mm)
                if cell != last_cell:
                    n, last_cell = n + np.uint64(1), cell
                    area = px = py = pz = sx = sy = sz = 0.0
                area, px, py, pz = area + piece, px + piece * x, py + piece * y, pz + piece * z
                sx, sy, sz = sx + share * nx, sy + share * ny, sz + share * nz
                points[n, 0], points[n, 1], points[n, 2] = px / area, py / area, pz / area
                vectors[n, 0], vectors[n, 1], vectors[n, 2] = sx, sy, sz
    return points[1 : n + np.uint64(1)], vectors[1 : n + np.uint64(1)]


@kernel
def _sum_cells(points: Floats, vectors: Floats, cells: Ints, count: int) -> tuple[Floats, Floats]:
    centres, sums, areas = np.zeros((count, 3)), np.zeros((count, 3)), np.full(count, 1e-12)
    for i in range(len(points)):
        area = np.sqrt(vectors[i, 0] ** 2 + vectors[i, 1] ** 2 + vectors[i, 2] ** 2)
        areas[cells[i]] += area
        for k in range(3):
            centres[cells[i], k] += area * points[i, k]
            sums[cells[i], k] += vectors[i, k]
    for cell in range(count):
        for k in range(3):
            centres[cell, k] /= areas[cell]
    return centres, sums


@kernel
def _sum_near(
    points: Floats, vectors: Floats, areas: Floats, centres: Floats, starts: Ints, stops: Ints, radius: float
) -> tuple[Floats, Floats]:
    means, sums = np.empty((len(centres), 3)), np.empty((len(centres), 3))
    for i in range(len(centres)):
        x = y = z = nx = ny = nz = 0.0
        total = 1e-12
        for column in range(3):
            for j in range(np.uint64(starts[i, column]), np.uint64(stops[i, column])):
                dx, dy, dz = points[j, 0] - centres[i, 0], points[j, 1] - centres[i, 1], points[j, 2] - centres[i, 2]
                near = 1.0 if dx * dx + dy * dy + dz * dz < radius * radius else 0.0
                area = near * areas[j]
                x, y, z, total = x + area * dx, y + area * dy, z + area * dz, total + area
                nx, ny, nz = nx + near * vectors[j, 0], ny + near * vectors[j, 1], nz + near * vectors[j, 2]
        means[i, 0], means[i, 1], means[i, 2] = (
            centres[i, 0] + x / total,
            centres[i, 1] + y / total,
            centres[i, 2] + z / total,
        )
        sums[i, 0], sums[i, 1], sums[i, 2] = nx, ny, nz
    return means, sums
