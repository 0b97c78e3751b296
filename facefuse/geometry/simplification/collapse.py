"""Quadric error decimation by passes of half-edge collapses.

In a pass, each vertex offers its cheapest edge, and the offers under a limit are taken. A collapse makes the offers
around it stale, and those wait for the next pass.
"""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.simplification.quadrics import BORDER, NORMAL, WIDTH, XX, XY, B, C, least_points, quadrics_of
from facefuse.geometry.vectors import Vector, corners_of, dot, normal_of, row, set_row
from facefuse.kernel import inline, kernel

_WIDEST_FAN = 48  # triangles at a merged vertex
_STALLS = 24  # passes that may fail to remove anything, each with twice the offers of the last
_NEVER = np.uint64(0x7F800000 << 32)  # the rank of an infinite cost


class Decimation(NamedTuple):
    """A mesh part of the way through simplification, and what its vertices remember of the original."""

    mesh: Mesh
    quadrics: Floats


class _Surface(NamedTuple):
    """A mesh that can lose vertices. A triangle that has collapsed has two equal corners."""

    vertices: Floats  # NaN once gone
    quadrics: Floats
    corners: Ints  # each triangle as a, b, c, a, b, c, so that the next two follow any of its first three
    fans: Ints  # positions in `corners`; a merged fan is added at the end
    spans: Ints  # (vertices + 1, 2): where each vertex's fan starts and stops; then where the free part of `fans` does


def start(mesh: Mesh) -> Decimation:
    """The state before any edge has collapsed."""
    return Decimation(mesh, quadrics_of(mesh))


def decimate(state: Decimation, target: int) -> Decimation:
    """Collapse edges until `target` triangles are left, or no edge can go without harm. This uses up `state`."""
    (vertices, triangles), quadrics = state
    before = np.inf
    while target + 1 < len(triangles) < before:
        before = len(triangles)
        surface = _surface_of(vertices, triangles, quadrics)
        _remove(surface, len(triangles) - target)
        vertices, triangles, quadrics = _remains(surface)
    points = least_points(vertices, quadrics)
    _hold_back(points, vertices, triangles, np.zeros(len(vertices), bool))
    return Decimation(Mesh(points, triangles), quadrics)


def _surface_of(vertices: Floats, triangles: Ints, quadrics: Floats) -> _Surface:
    corners, spans = np.empty(6 * len(triangles), np.uint32), np.zeros((len(vertices) + 1, 2), np.uint32)
    fans = np.empty(3 * len(triangles) + _WIDEST_FAN * len(vertices), np.uint32)  # room for every vertex to merge once
    _list_fans(triangles, corners, fans, spans)
    return _Surface(vertices.copy(), quadrics, corners, fans, spans)


def _remains(surface: _Surface) -> tuple[Floats, Ints, Floats]:
    """The vertices, triangles and quadrics that are left, in their old order."""
    vertices, quadrics, corners, _, _ = surface
    triangles, numbers = np.empty((len(corners) // 6, 3), np.int32), np.zeros(len(vertices), np.int32)
    n, m = _pack(vertices, quadrics, corners, triangles, numbers, np.empty(len(vertices), np.uint32))
    return vertices[:n], triangles[:m], quadrics[:n]


def _remove(surface: _Surface, excess: int) -> None:
    """Make passes until `excess` triangles are gone, or every edge has been refused."""
    count = len(surface.vertices)
    costs = np.zeros(count, np.float32)  # of each vertex's offer; for a stale one, a guess
    partners = np.arange(count, dtype=np.uint32)  # the vertex itself, or one that has gone, marks a stale offer
    floors = np.zeros(count, np.uint64)  # its edges that rank below this were refused
    state = *surface, costs, partners, floors
    cheap, stale = np.empty((2, count), np.uint32)
    _list_cheap_offers(*state, 0.0, cheap, stale)
    stalls = 0
    while excess > 1 and stalls < _STALLS:
        # A collapse removes two triangles, and many offers go stale. The bulk is taken in the order of memory, which
        # is quick, and the rest in the order of cost.
        in_bulk = excess > count // 4
        enough = int(max(excess * (0.62 if in_bulk else 1.5), 32)) << stalls
        stride = (enough // 200) | 1
        sample = np.sort(costs[::stride])
        limit = sample[min(enough * len(sample) // count, len(sample) - 1)]
        order = cheap[: _list_cheap_offers(*state, min(float(limit), 1e38), cheap, stale)]
        if not in_bulk:
            order = order.take(costs.take(order).argsort())
        removed = _collapse(*state, order, excess, np.full(count, count, np.uint32), np.zeros(count, np.int32))
        excess -= removed
        if not removed:
            stalls += 1


@kernel
def _list_fans(triangles: Ints, corners: Ints, fans: Ints, spans: Ints) -> None:
    assert triangles.shape[1] == 3 and spans.shape[1] == 2
    for t in range(len(triangles)):
        for k in range(3):
            corners[np.uint64(6 * t + k)] = corners[np.uint64(6 * t + k + 3)] = v = np.uint32(triangles[t, k])
            spans[v, 1] += 1
    total = 0
    for n in range(len(spans)):
        spans[n, 0], spans[n, 1], total = total, total, total + spans[n, 1]
    for t in range(len(triangles)):
        for k in range(3):
            v = np.uint32(triangles[t, k])
            fans[spans[v, 1]] = 6 * t + k
            spans[v, 1] += 1


@kernel
def _list_cheap_offers(
    vertices: Floats,
    quadrics: Floats,
    corners: Ints,
    fans: Ints,
    spans: Ints,
    costs: Floats,
    partners: Ints,
    floors: Ints,
    limit: float,
    cheap: Ints,
    stale: Ints,
) -> np.uint64:
    """List the vertices whose offers cost at most `limit`, once the stale ones among them are made anew."""
    assert vertices.shape[1] == 3 and quadrics.shape[1] == WIDTH and spans.shape[1] == 2
    n = m = kept = np.uint64(0)
    for v in range(len(costs)):
        cheap[n] = v
        n += np.uint64(costs[v] <= limit)
    for j in range(n):
        stale[m] = u = cheap[j]
        m += np.uint64(_is_stale(vertices, u, partners[u]))
    for j in range(m):
        u = stale[j]
        (xx, yy, zz), (xy, xz, yz), (bx, by, bz) = row(quadrics, u, XX), row(quadrics, u, XY), row(quadrics, u, B)
        xy, xz, yz, c, floor = 2 * xy, 2 * xz, 2 * yz, quadrics[u, C], floors[u]
        best = (_NEVER | u) - floor
        for side in range(1, 3 if quadrics[u, BORDER] else 2):
            for i in range(spans[u, 0], spans[u, 1]):
                # The store keeps LLVM from vectorizing a loop that is too short to gain by it.
                partners[u] = v = corners[np.uint64(fans[i] + side)]
                x, y, z = row(vertices, v)
                cost = x * (xx * x + xy * y + xz * z + bx) + y * (yy * y + yz * z + by) + z * (zz * z + bz) + c
                best = min(best, _rank(abs(cost), v) - floor)  # a rank below the floor wraps round, and loses
        best += floor
        partners[u], costs[u] = np.uint32(best), np.uint32(best >> np.uint64(32)).view(np.float32)
    for j in range(n):
        cheap[kept] = u = cheap[j]
        kept += np.uint64(costs[u] <= limit)
    return kept


@inline
def _rank(cost: float, partner: int) -> np.uint64:
    """An edge as one number: the bits of its cost, and then its other end."""
    return np.uint64(np.float32(cost).view(np.uint32)) << np.uint64(32) | np.uint64(partner)


@inline
def _is_stale(vertices: Floats, u: int, partner: int) -> bool:
    return (partner == u) | np.isnan(vertices[partner, 0])


@kernel
def _collapse(
    vertices: Floats,
    quadrics: Floats,
    corners: Ints,
    fans: Ints,
    spans: Ints,
    costs: Floats,
    partners: Ints,
    floors: Ints,
    order: Ints,
    excess: int,
    next_to: Ints,
    uses: Ints,
) -> int:
    """Move each vertex u in `order` to its partner v, until `excess` triangles are gone. Return how many are.

    `next_to` and `uses` are room to work in: for each vertex, the last u that it was next to, and a count of 0.
    """
    assert vertices.shape[1] == 3 and quadrics.shape[1] == WIDTH and spans.shape[1] == 2
    removed, free = 0, np.uint64(spans[-1, 0])
    for n in range(len(order)):
        u, v = order[n], partners[order[n]]
        if _is_stale(vertices, u, v):
            continue
        partners[u], floors[u] = u, _rank(costs[u], v) + np.uint64(1)
        if spans[u, 1] - spans[u, 0] + spans[v, 1] - spans[v, 0] > _WIDEST_FAN:
            continue
        middle, shared, _ = _copy_fan(corners, fans, spans, next_to, u, v, free)
        folds, target, surface_normal = False, row(vertices, v), row(quadrics, u, NORMAL)
        for i in range(free, middle):
            b, c = corners[fans[i] + 1], corners[fans[i] + 2]
            next_to[b] = next_to[c] = u
            new = normal_of(target, row(vertices, b), row(vertices, c))
            # One that faces the view and lies along the surface is sound, whichever way it faced before.
            if new[2] <= 0 or not _within(0.3, new, surface_normal):
                folds |= _turns(normal_of(row(vertices, u), row(vertices, b), row(vertices, c)), new, surface_normal)
        end, _, common = _copy_fan(corners, fans, spans, next_to, v, u, middle)
        # Away from borders, the surface stays whole if the ends of the edge have just two neighbours in common.
        is_plain = (common == 2) & (quadrics[u, BORDER] + quadrics[v, BORDER] == 0)
        if folds or not shared or (not is_plain and _tears(corners, fans, spans, uses, u, shared, free, end)):
            continue
        for i in range(spans[u, 0], spans[u, 1]):
            corners[fans[i]] = corners[fans[i] + 3] = v
        for k in range(WIDTH):
            quadrics[v, k] += quadrics[u, k]
        spans[v, 0], spans[v, 1], free = free, end, end
        costs[v], partners[v], floors[v] = costs[v] + costs[u], v, 0
        costs[u], vertices[u, 0] = np.inf, np.nan
        removed += shared
        if removed + 2 > excess:
            break
    spans[-1, 0] = free
    return removed


@inline
def _copy_fan(
    corners: Ints, fans: Ints, spans: Ints, next_to: Ints, own: int, other: int, end: np.uint64
) -> tuple[np.uint64, int, int]:
    """Copy to `end` the triangles at one end of an edge that outlive it.

    Return the new end, how many triangles do not, and how many corners of those that do are next to the other end.
    """
    lost = common = 0
    for i in range(spans[own, 0], spans[own, 1]):
        fans[end] = k = fans[i]
        b, c = corners[k + 1], corners[k + 2]
        stays = (b != c) & (b != other) & (c != other)
        lost += (b != c) & ~stays
        common += stays * ((next_to[b] == other) + (next_to[c] == other))
        end += np.uint64(stays)
    return end, lost, common


@inline
def _tears(corners: Ints, fans: Ints, spans: Ints, uses: Ints, u: int, shared: int, start: int, end: int) -> bool:
    """Whether the merged fan has three triangles on an edge, or u would leave its border and pinch the surface."""
    _, on_border = _count_edges(corners, fans, uses, np.uint64(spans[u, 0]), np.uint64(spans[u, 1]))
    most, _ = _count_edges(corners, fans, uses, start, end)
    return most > 2 or (on_border and shared != 1)


@inline
def _count_edges(corners: Ints, fans: Ints, uses: Ints, start: int, end: int) -> tuple[int, bool]:
    """The most triangles on an edge of this fan, and whether any edge has only one. `uses` is zero between calls."""
    for i in range(start, end):
        b, c = corners[fans[i] + 1], corners[fans[i] + 2]
        uses[b] += b != c
        uses[c] += b != c
    most, lone = 0, False
    for i in range(start, end):
        for w in corners[fans[i] + 1], corners[fans[i] + 2]:
            most, lone, uses[w] = max(most, uses[w]), lone | (uses[w] == 1), 0
    return most, lone


@inline
def _within(cosine: float, a: Vector, b: Vector) -> bool:
    """Whether the cosine of the angle between two vectors is above this one."""
    return dot(a, b) * abs(dot(a, b)) > cosine * cosine * dot(a, a) * dot(b, b)


@inline
def _turns(old: Vector, new: Vector, surface: Vector) -> bool:
    """Whether a triangle's normal turns over: against itself, the original surface, or the view along z."""
    if not dot(old, old):
        return False
    against_itself = dot(new, new) < 1e-9 * dot(old, old) or not _within(0.14, old, new)
    return against_itself or dot(old, surface) > 0 >= dot(new, surface) or old[2] > 0 >= new[2]


@kernel
def _pack(
    vertices: Floats, quadrics: Floats, corners: Ints, triangles: Ints, numbers: Ints, kept: Ints
) -> tuple[np.uint64, np.uint64]:
    """Move the vertices and quadrics that are left to the front, list the triangles, and count both."""
    assert vertices.shape[1] == 3 and quadrics.shape[1] == WIDTH and triangles.shape[1] == 3
    m = n = np.uint64(0)
    for t in range(len(triangles)):
        a, b, c = corners[np.uint64(6 * t)], corners[np.uint64(6 * t + 1)], corners[np.uint64(6 * t + 2)]
        set_row(triangles, m, (a, b, c))
        m += np.uint64((a != b) & (b != c) & (a != c))
    for t in range(m):
        for k in range(3):
            numbers[np.uint32(triangles[t, k])] = 1
    for v in range(len(vertices)):
        is_used = np.uint64(numbers[v])
        numbers[v], kept[n] = n, v
        n += is_used
    for j in range(n):
        set_row(vertices, j, row(vertices, kept[j]))
        for k in range(WIDTH):
            quadrics[j, k] = quadrics[kept[j], k]
    for t in range(m):
        a, b, c = corners_of(triangles, t)
        set_row(triangles, t, (numbers[a], numbers[b], numbers[c]))
    return n, m


@kernel
def _hold_back(points: Floats, vertices: Floats, triangles: Ints, stays: Bools) -> None:
    """The vertices are to move to `points`. Put back those of any triangle that would turn over."""
    assert vertices.shape[1] == 3 and points.shape[1] == 3 and triangles.shape[1] == 3
    first = again = True
    while again:
        again = False
        for t in range(len(triangles)):
            a, b, c = corners_of(triangles, t)
            if first | stays[a] | stays[b] | stays[c]:
                old = normal_of(row(vertices, a), row(vertices, b), row(vertices, c))
                new = normal_of(row(points, a), row(points, b), row(points, c))
                if not dot(old, new) >= 0 or old[2] > 0 >= new[2]:
                    for v in a, b, c:
                        again, stays[v] = again | (not stays[v]), True
                        set_row(points, v, row(vertices, v))
        first = False
