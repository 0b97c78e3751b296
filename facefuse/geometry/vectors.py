"""Arithmetic on (x, y, z) tuples, for kernels. A tuple lives in registers, where a small array would be allocated."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.kernel import inline

Vector = tuple[float, float, float]


@inline
def row(array: Floats, index: int, first: int = 0) -> Vector:
    """Three values along a row, from column `first`."""
    at = np.uint64(index)
    return array[at, first], array[at, first + 1], array[at, first + 2]


@inline
def column(array: Floats, first: int, index: int) -> Vector:
    """Three values down a column, from row `first`."""
    return array[first, index], array[first + 1, index], array[first + 2, index]


@inline
def set_row(array: Floats, index: int, vector: Vector) -> None:
    """Store a vector as a row of an (n, 3) array."""
    array[index, 0], array[index, 1], array[index, 2] = vector


@inline
def corners_of(triangles: Ints, index: int) -> tuple[int, int, int]:
    """A triangle's vertex numbers, unsigned so that indexing with them needs no check."""
    return np.uint32(triangles[index, 0]), np.uint32(triangles[index, 1]), np.uint32(triangles[index, 2])  # type: ignore[return-value]


@inline
def points_of(vertices: Floats, triangles: Ints, index: int) -> tuple[Vector, Vector, Vector]:
    """The places of a triangle's corners."""
    a, b, c = corners_of(triangles, index)
    return row(vertices, a), row(vertices, b), row(vertices, c)


@inline
def larger(a: float, b: float) -> float:
    """One instruction, where `max` takes several to deal with NaN."""
    return a if a > b else b


@inline
def smaller(a: float, b: float) -> float:
    """As `larger`, for `min`."""
    return a if a < b else b


@inline
def plus(a: Vector, b: Vector) -> Vector:
    """The sum of two vectors."""
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inline
def minus(a: Vector, b: Vector) -> Vector:
    """The vector from `b` to `a`."""
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def times(factor: float, a: Vector) -> Vector:
    """A vector scaled by a factor."""
    return factor * a[0], factor * a[1], factor * a[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def squared_distance(a: Vector, b: Vector) -> float:
    """The square of the distance between two points."""
    return dot(minus(a, b), minus(a, b))


@inline
def applied(rows: tuple[Vector, ...], a: Vector) -> Vector:
    """The matrix of the first three rows, times a vector."""
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@inline
def cross(a: Vector, b: Vector) -> Vector:
    """The vector product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def normal_of(a: Vector, b: Vector, c: Vector) -> Vector:
    """The triangle's normal, twice its area long."""
    return cross(minus(b, a), minus(c, a))
