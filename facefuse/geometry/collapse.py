"""Quadric error decimation by passes of half-edge collapses.

In a pass, each vertex offers its cheapest edge. The offers are taken in order of cost, and a collapse locks both its
ends until the next pass, so that their lists of neighbours stay true without an update. A vertex whose partner is
locked tries its next cheapest edge.
"""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, renumber
from facefuse.kernel import inline, kernel

# The weight of the planes that hold a border in place, against the surface's own.
_BORDER_WEIGHT = 6.0
# Passes that may fail to remove anything before the target is given up.
_STALLS = 12
_COARSE = 2000  # triangles
_NEVER = 1e30  # the cost of an edge that may not go
_HIGH = 1 << 32


class Decimation(NamedTuple):
    """A mesh, and what each vertex remembers of the surface that it stands for."""

    mesh: Mesh
    memory: Floats  # (n, 14): ten quadric coefficients, the summed normal, and 1 on a border


def start(mesh: Mesh) -> Decimation:
    return Decimation(mesh, _quadrics(mesh.vertices, mesh.triangles, *_fans(mesh.triangles, len(mesh.vertices))))


def decimate(state: Decimation, target: int) -> Decimation:
    """Collapse edges until `target` triangles are left, or no edge can go without harm."""
    (vertices, triangles), memory = state.mesh, state.memory.copy()
    refused = np.zeros(len(vertices), np.uint64)
    stalls = 0
    while len(triangles) > target + 1 and stalls < _STALLS:
        before, excess = len(triangles), len(triangles) - target
        offsets, fans = _fans(triangles, len(vertices))
        partners, costs = _offers(vertices, memory, offsets, fans, refused)
        # Sorting by the exponent alone takes linear time, and leaves neighbours together in memory.
        order = np.argsort((costs.view(np.uint32) >> 23).astype(np.uint8), kind="stable")
        # Take no offer that costs much more than those that would be enough if none were blocked. On a coarse mesh
        # each collapse matters and a pass is cheap, so take few at a time.
        enough, slack = (max(excess // 2, len(vertices) // 10), 2.5) if before > _COARSE else (len(vertices) // 16, 1.0)
        limit = slack * float(costs[order[min(max(enough, 4) << stalls, len(order) - 1)]]) + 1e-12
        moved = _collapse(
            vertices, memory, offsets, fans, partners, order[costs[order] <= limit], limit, excess, refused
        )
        triangles = _apply(triangles, moved)
        stalls += len(triangles) == before
    used, triangles = renumber(triangles, np.ones(len(triangles), np.bool_), len(vertices))
    vertices, memory = vertices.take(used, axis=0), memory.take(used, axis=0)
    _settle(vertices, memory, *_fans(triangles, len(vertices)))
    return Decimation(Mesh(vertices, triangles), memory)


@kernel
def _fans(triangles: Ints, count: int) -> tuple[Ints, Ints]:
    """`fans[offsets[v] : offsets[v + 1]]` holds the other two corners of each triangle at vertex v."""
    offsets = np.zeros(count + 2, np.uint32)
    for t in range(len(triangles)):
        for k in range(3):
            offsets[np.uint32(triangles[t, k]) + 2] += 1
    for v in range(count):
        offsets[v + 2] += offsets[v + 1]
    fans = np.empty((3 * len(triangles), 2), np.uint32)
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        for _ in range(3):
            slot = offsets[a + 1]
            fans[slot, 0], fans[slot, 1] = b, c
            offsets[a + 1] = slot + 1
            a, b, c = b, c, a
    return offsets, fans


@inline
def _normal(vertices: Floats, x: float, y: float, z: float, b: int, c: int) -> tuple[float, float, float]:
    """Twice the area vector of the triangle from (x, y, z) through vertices b and c."""
    ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
    vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@inline
def _plane(vertices: Floats, v: int, x: float, y: float, z: float, weight: float) -> tuple[float, ...]:
    """The quadric of the plane through vertex v with normal (x, y, z), whose length scales it."""
    d = -(x * vertices[v, 0] + y * vertices[v, 1] + z * vertices[v, 2])
    a, b, c = weight * x, weight * y, weight * z
    return a * x, b * y, c * z, 2 * a * y, 2 * a * z, 2 * b * z, 2 * a * d, 2 * b * d, 2 * c * d, weight * d * d


@kernel
def _quadrics(vertices: Floats, triangles: Ints, offsets: Ints, fans: Ints) -> Floats:
    memory = np.zeros((len(vertices), 14))
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        x, y, z = _normal(vertices, vertices[a, 0], vertices[a, 1], vertices[a, 2], b, c)
        plane = (*_plane(vertices, a, x, y, z, 1 / (np.sqrt(x * x + y * y + z * z) + 1e-30)), x, y, z)
        for v in (a, b, c):
            for k in range(13):
                memory[v, k] += plane[k]
    uses = np.zeros(len(vertices), np.int32)
    for u in range(np.uint32(len(vertices))):
        for i in range(offsets[u], offsets[u + 1]):
            uses[fans[i, 0]] += 1
            uses[fans[i, 1]] += 1
        for i in range(offsets[u], offsets[u + 1]):
            for side in range(2):
                v = fans[i, side]
                if uses[v] == 1:
                    x, y, z = _normal(vertices, vertices[u, 0], vertices[u, 1], vertices[u, 2], fans[i, 0], fans[i, 1])
                    ex, ey, ez = (
                        vertices[v, 0] - vertices[u, 0],
                        vertices[v, 1] - vertices[u, 1],
                        vertices[v, 2] - vertices[u, 2],
                    )
                    weight = _BORDER_WEIGHT / (x * x + y * y + z * z + 1e-30)
                    wall = _plane(vertices, np.uint32(u), ey * z - ez * y, ez * x - ex * z, ex * y - ey * x, weight)
                    for k in range(10):
                        memory[u, k] += wall[k]
                    memory[u, 13] = 1.0
                uses[v] = 0
    return memory


@inline
def _cheapest_edge(
    vertices: Floats, memory: Floats, offsets: Ints, fans: Ints, refused: Ints, barred: Floats, u: int
) -> tuple[int, float]:
    """Where u would go, and at what cost; u itself if nowhere.

    `refused` has a bit for each partner that was turned down, and `barred` is a cost to add for each vertex.
    """
    best, partner = _NEVER, u
    on_border = memory[u, 13] > 0
    picky = on_border or refused[u] != 0
    xx, yy, zz, xy, xz = memory[u, 0], memory[u, 1], memory[u, 2], memory[u, 3], memory[u, 4]
    yz, dx, dy, dz, dd = memory[u, 5], memory[u, 6], memory[u, 7], memory[u, 8], memory[u, 9]
    for side in range(1 + on_border):
        for i in range(offsets[u], offsets[u + 1]):
            v = fans[i, side]
            x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
            cost = x * (xx * x + xy * y + xz * z + dx) + y * (yy * y + yz * z + dy) + z * (zz * z + dz) + dd + barred[v]
            if picky and ((refused[u] >> np.uint64(v & 63)) & np.uint64(1) or (on_border and memory[v, 13] == 0)):
                cost = _NEVER
            partner = v if cost < best else partner
            best = min(cost, best)
    return partner, abs(best)


@kernel
def _offers(vertices: Floats, memory: Floats, offsets: Ints, fans: Ints, refused: Ints) -> tuple[Ints, Floats]:
    partners, costs = np.empty(len(vertices), np.uint32), np.empty(len(vertices), np.float32)
    barred = np.zeros(len(vertices), np.float32)
    for n in range(len(vertices)):
        u = np.uint32(n)
        partners[u], costs[u] = _cheapest_edge(vertices, memory, offsets, fans, refused, barred, u)
        if partners[u] == u:
            refused[u] = 0
    return partners, costs


@kernel
def _collapse(
    vertices: Floats,
    memory: Floats,
    offsets: Ints,
    fans: Ints,
    partners: Ints,
    order: Ints,
    limit: float,
    excess: int,
    refused: Ints,
) -> Ints:
    """Collapse in order until `excess` triangles are gone, and return where each vertex went."""
    moved = np.empty(len(vertices), np.uint32)
    for n in range(len(vertices)):
        moved[n] = n
    locked, uses = np.zeros(len(vertices), np.float32), np.zeros(len(vertices), np.int64)
    for n in range(len(order)):
        u = np.uint32(order[n])
        v = partners[u]
        if excess < 2:
            break
        if locked[u]:
            continue
        if locked[v]:
            v, cost = _cheapest_edge(vertices, memory, offsets, fans, refused, locked, u)
            v = v if cost <= limit else u
        if u == v:
            continue
        removed = 0
        if not _folds(vertices, memory, offsets, fans, moved, u, v, vertices[v, 0], vertices[v, 1], vertices[v, 2]):
            removed = _triangles_removed(offsets, fans, moved, uses, u, v)
        if removed == 0:
            refused[u] |= np.uint64(1) << np.uint64(v & 63)
            continue
        for k in range(14):
            memory[v, k] += memory[u, k]
        moved[u], locked[u], locked[v], refused[v] = v, 2 * _NEVER, 2 * _NEVER, 0
        excess -= removed
    return moved


@kernel
def _settle(vertices: Floats, memory: Floats, offsets: Ints, fans: Ints) -> None:
    """Move each vertex to where its quadric is least, with a pull towards where it is."""
    unmoved = np.arange(len(vertices)).astype(np.uint32)
    for n in range(len(vertices)):
        u = np.uint32(n)
        x, y, z = vertices[u, 0], vertices[u, 1], vertices[u, 2]
        xx, yy, zz, xy, xz, yz = (
            memory[u, 0],
            memory[u, 1],
            memory[u, 2],
            memory[u, 3] / 2,
            memory[u, 4] / 2,
            memory[u, 5] / 2,
        )
        gx = xx * x + xy * y + xz * z + memory[u, 6] / 2
        gy = xy * x + yy * y + yz * z + memory[u, 7] / 2
        gz = xz * x + yz * y + zz * z + memory[u, 8] / 2
        pull = 0.001 * (xx + yy + zz) + 1e-12
        xx, yy, zz = xx + pull, yy + pull, zz + pull
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        scale = 1 / (xx * a + xy * b + xz * c)
        x -= scale * (a * gx + b * gy + c * gz)
        y -= scale * (b * gx + d * gy + e * gz)
        z -= scale * (c * gx + e * gy + f * gz)
        if not _folds(vertices, memory, offsets, fans, unmoved, u, u, x, y, z):
            vertices[u, 0], vertices[u, 1], vertices[u, 2] = x, y, z


@inline
def _folds(
    vertices: Floats,
    memory: Floats,
    offsets: Ints,
    fans: Ints,
    moved: Ints,
    u: int,
    v: int,
    x: float,
    y: float,
    z: float,
) -> bool:
    """Whether moving u to (x, y, z) turns a triangle over: against itself, the original surface, or the view along z.

    The triangles at v are about to go, and do not count.
    """
    nx, ny, nz = memory[u, 10], memory[u, 11], memory[u, 12]
    folds = False
    for i in range(offsets[u], offsets[u + 1]):
        b, c = moved[fans[i, 0]], moved[fans[i, 1]]
        x0, y0, z0 = _normal(vertices, vertices[u, 0], vertices[u, 1], vertices[u, 2], b, c)
        x1, y1, z1 = _normal(vertices, x, y, z, b, c)
        old, new = x0 * x0 + y0 * y0 + z0 * z0, x1 * x1 + y1 * y1 + z1 * z1
        dot = x0 * x1 + y0 * y1 + z0 * z1
        turned = dot * abs(dot) <= 0.02 * old * new + 1e-9 * old * old
        turned |= (x0 * nx + y0 * ny + z0 * nz > 0) & (x1 * nx + y1 * ny + z1 * nz <= 0)
        turned |= (z0 > 0) & (z1 <= 0)
        folds |= turned & (b != v) & (c != v) & (old > 0)
    return folds


@inline
def _triangles_removed(offsets: Ints, fans: Ints, moved: Ints, uses: Ints, u: int, v: int) -> int:
    """How many triangles moving u to v removes, or 0 if it would pinch or tear the surface (the link condition).

    `uses[w]` counts the triangles on the edge u-w in its low half, and those that v-w would gain or keep in its high
    half. It is all zero between calls.
    """
    for i in range(offsets[u], offsets[u + 1]):
        b, c = moved[fans[i, 0]], moved[fans[i, 1]]
        count = (b != c) * (1 + (_HIGH if (b != v) & (c != v) else 0))
        uses[b] += count
        uses[c] += count
    shared = uses[v] & (_HIGH - 1)
    allowed = True
    for i in range(offsets[v], offsets[v + 1]):
        b, c = moved[fans[i, 0]], moved[fans[i, 1]]
        stays = (b != c) & (b != u) & (c != u)
        uses[b] += _HIGH * (stays & (uses[b] != 0))
        uses[c] += _HIGH * (stays & (uses[c] != 0))
    for i in range(offsets[u], offsets[u + 1]):
        for side in range(2):
            w = moved[fans[i, side]]
            before, after = uses[w] & (_HIGH - 1), uses[w] >> 32
            allowed &= after <= max(2, before)
            allowed &= (before != 1) | (shared == 1)  # a border vertex moves only along the border
            uses[w] = 0
    return shared * allowed


@kernel
def _apply(triangles: Ints, moved: Ints) -> Ints:
    kept = np.empty((len(triangles), 3), np.int32)
    m = np.uint64(0)
    for t in range(len(triangles)):
        a, b, c = (
            moved[np.uint32(triangles[t, 0])],
            moved[np.uint32(triangles[t, 1])],
            moved[np.uint32(triangles[t, 2])],
        )
        kept[m, 0], kept[m, 1], kept[m, 2] = a, b, c
        m += np.uint64((a != b) & (b != c) & (a != c))
    return kept[:m]
