"""How far a simplified mesh lies from the original."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.vectors import (
    Vector,
    cross,
    dot,
    minus,
    normal_of,
    plus,
    points_of,
    row,
    set_row,
    squared_distance,
    times,
)
from facefuse.kernel import inline, kernel

_SAMPLES = 300


def rms_distance(original: Mesh, simplified: Mesh) -> float:
    """From a sample of the original's vertices to the simplified surface."""
    points = original.vertices[np.linspace(0, len(original.vertices) - 1, _SAMPLES).astype(int)]
    return float(np.sqrt(np.square(distances(points, simplified)).mean()))


def distances(points: Floats, mesh: Mesh) -> Floats:
    """From each point to the nearest point of the surface."""
    centres, radii = np.empty((len(mesh.triangles), 3)), np.zeros(len(mesh.triangles))
    _enclose(*mesh, centres, radii)
    order = np.argsort(centres[:, 0])
    centres, found = centres.take(order, axis=0), np.empty(len(points))
    starts = centres[:, 0].searchsorted(points[:, 0])
    _find_nearest(points, starts, *mesh, order, centres, radii[order], radii.max(), found)
    return found


@kernel
def _enclose(vertices: Floats, triangles: Ints, centres: Floats, radii: Floats) -> None:
    """Put a sphere around each triangle."""
    for t in range(len(triangles)):
        a, b, c = points_of(vertices, triangles, t)
        centre = times(1 / 3, plus(a, plus(b, c)))
        set_row(centres, t, centre)
        for corner in a, b, c:
            radii[t] = max(radii[t], np.sqrt(squared_distance(corner, centre)))


@kernel
def _find_nearest(
    points: Floats,
    starts: Ints,
    vertices: Floats,
    triangles: Ints,
    order: Ints,
    centres: Floats,
    radii: Floats,
    widest: float,
    found: Floats,
) -> None:
    """Walk both ways along x from each point, until no sphere can be nearer than the best triangle so far."""
    for n in range(len(points)):
        point, best, step = row(points, n), np.inf, 0
        ahead = behind = True
        while ahead or behind:
            i = starts[n] + (step // 2 if step % 2 else -1 - step // 2)
            within = 0 <= i < len(centres) and abs(centres[i, 0] - point[0]) < best + widest
            if within and squared_distance(row(centres, i), point) < (best + radii[i]) ** 2:
                a, b, c = points_of(vertices, triangles, order[i])
                best = min(best, np.sqrt(_square_to_triangle(minus(a, point), minus(b, point), minus(c, point))))
            if step % 2:
                ahead = within
            else:
                behind = within
            step += 1
        found[n] = best


@inline
def _square_to_triangle(a: Vector, b: Vector, c: Vector) -> float:
    """The squared distance from the origin."""
    normal = normal_of(a, b, c)
    if min(dot(normal, cross(a, b)), dot(normal, cross(b, c)), dot(normal, cross(c, a))) > 0:
        return dot(normal, a) ** 2 / dot(normal, normal)
    return min(_square_to_edge(a, b), _square_to_edge(b, c), _square_to_edge(c, a))


@inline
def _square_to_edge(a: Vector, b: Vector) -> float:
    edge = minus(b, a)
    nearest = plus(a, times(min(max(-dot(a, edge) / (dot(edge, edge) + 1e-30), 0.0), 1.0), edge))
    return dot(nearest, nearest)
