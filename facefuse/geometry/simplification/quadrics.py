"""What each vertex remembers of the surface that it stands for: the sum of squared distances to its planes.

The error at a point p is p·Ap + b·p + c. A row of quadrics holds A's upper triangle, b, c, the sum of the planes'
normals, and a count that is positive on a border. To merge two vertices, add their rows.
"""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.geometry.vectors import Vector, applied, corners_of, cross, dot, minus, normal_of, row, set_row, times
from facefuse.kernel import inline, kernel

XX, YY, ZZ, XY, XZ, YZ, NORMAL, B, C, BORDER, WIDTH = 0, 1, 2, 3, 4, 5, 6, 9, 12, 13, 14
# The weight of the planes that hold a border in place, against the surface's own.
_BORDER_WEIGHT = 6.0
# Sliding along the surface costs this share of leaving it, so that on a plane the shortest edges go first.
_FRICTION = 1e-6
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def quadrics_of(mesh: Mesh) -> Floats:
    """(vertices, WIDTH): the planes of each vertex's triangles, and a wall on each border edge.

    A plane weighs the root of its triangle's area. By area itself, the fine parts of an uneven mesh lose too much.
    """
    quadrics, edges = np.zeros((len(mesh.vertices), WIDTH)), np.empty((3 * len(mesh.triangles), 3), np.int32)
    edges = edges[: _sum_planes(*mesh, quadrics, np.zeros(len(mesh.vertices), np.uint64), edges)]
    numbers = number_rows(np.sort(edges * (1, 1, 0)))
    _add_walls(mesh.vertices, edges[np.bincount(numbers)[numbers] == 1], quadrics)
    _pass_through(mesh.vertices, quadrics)
    return quadrics


def least_points(vertices: Floats, quadrics: Floats) -> Floats:
    """Where each quadric is least, with a pull towards where its vertex is."""
    points = np.empty(vertices.shape)
    _solve_quadrics(vertices, quadrics, points)
    return points


@kernel
def _solve_quadrics(vertices: Floats, quadrics: Floats, points: Floats) -> None:
    assert vertices.shape[1] == 3 and quadrics.shape[1] == WIDTH and points.shape[1] == 3
    for v in range(len(vertices)):
        point, (x, y, z) = row(vertices, v), _matrix(quadrics, v)
        slope = minus(applied((x, y, z), point), times(-0.5, row(quadrics, v, B)))
        pull = 0.001 * (x[0] + y[1] + z[2]) + 1e-12
        x, y, z = (x[0] + pull, x[1], x[2]), (y[0], y[1] + pull, y[2]), (z[0], z[1], z[2] + pull)
        step = applied((cross(y, z), cross(z, x), cross(x, y)), slope)  # Cramer's rule
        set_row(points, v, minus(point, times(1 / dot(x, cross(y, z)), step)))


@kernel
def _sum_planes(vertices: Floats, triangles: Ints, quadrics: Floats, unpaired: Ints, edges: Ints) -> int:
    """Sum A and the normal of each vertex. List each edge that may be on a border, with the corner opposite.

    In `unpaired`, each neighbour of an inner vertex comes twice, and cancels.
    """
    assert vertices.shape[1] == 3 and triangles.shape[1] == 3 and quadrics.shape[1] == WIDTH
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        normal = normal_of(row(vertices, a), row(vertices, b), row(vertices, c))
        size = np.sqrt(np.float32(dot(normal, normal)))
        plane = (*_outer(normal, 1 / (size * np.sqrt(size) + 1e-30)), *normal)
        for v in a, b, c:
            for k in range(9):
                quadrics[v, k] += plane[k]
            unpaired[v] ^= (a * _SCRAMBLE) ^ (b * _SCRAMBLE) ^ (c * _SCRAMBLE) ^ (v * _SCRAMBLE)
    count = 0
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        for _ in range(3 if unpaired[a] | unpaired[b] else 0):
            set_row(edges, count, (a, b, c))
            count += (unpaired[a] != 0) & (unpaired[b] != 0)
            a, b, c = b, c, a
    return count


@kernel
def _add_walls(vertices: Floats, edges: Ints, quadrics: Floats) -> None:
    for e in range(len(edges)):
        a, b, c = corners_of(edges, e)
        normal = normal_of(row(vertices, a), row(vertices, b), row(vertices, c))
        edge = minus(row(vertices, b), row(vertices, a))
        wall = _outer(cross(edge, normal), _BORDER_WEIGHT / (dot(normal, normal) * np.sqrt(dot(edge, edge)) + 1e-30))
        for v in a, b:
            for k in range(6):
                quadrics[v, k] += wall[k]
            quadrics[v, BORDER] = 1


@kernel
def _pass_through(vertices: Floats, quadrics: Floats) -> None:
    """Set b and c, given that all of a vertex's planes pass through it."""
    assert vertices.shape[1] == 3 and quadrics.shape[1] == WIDTH
    for v in range(len(vertices)):
        friction = _FRICTION * (quadrics[v, XX] + quadrics[v, YY] + quadrics[v, ZZ])
        for k in XX, YY, ZZ:
            quadrics[v, k] += friction
        point = row(vertices, v)
        mapped = applied(_matrix(quadrics, v), point)
        quadrics[v, B], quadrics[v, B + 1], quadrics[v, B + 2] = times(-2, mapped)
        quadrics[v, C] = dot(point, mapped)


@inline
def _outer(vector: Vector, weight: float) -> tuple[float, ...]:
    (x, y, z), (a, b, c) = vector, times(weight, vector)
    return a * x, b * y, c * z, a * y, a * z, b * z


@inline
def _matrix(quadrics: Floats, v: int) -> tuple[Vector, Vector, Vector]:
    (xx, yy, zz), (xy, xz, yz) = row(quadrics, v, XX), row(quadrics, v, XY)
    return (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)
