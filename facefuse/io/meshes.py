"""What the readers of mesh formats share, and PLY output."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, check_indices
from facefuse.io import limits

HEAD_BYTES = 1 << 16


def ply_bytes(mesh: Mesh, colours: Floats | None = None) -> bytes:
    """The mesh as a binary PLY file. `colours` is (vertices, 3 or 1), from 0 to 1."""
    import trimesh

    levels = None
    if colours is not None:
        levels = np.broadcast_to(255 * np.nan_to_num(colours).clip(0, 1), mesh.vertices.shape).round().astype(np.uint8)
    return bytes(trimesh.exchange.ply.export_ply(trimesh.Trimesh(*mesh, vertex_colors=levels, process=False)))


def join(parts: Iterable[tuple[Any, Any]]) -> Mesh:
    """One mesh from (vertices, polygons) pairs. Loose points count only where no part has a surface."""
    vertices: list[Floats] = [np.empty((0, 3))]
    triangles: list[Ints] = [np.empty((0, 3), np.int32)]
    offset = count = 0
    for points, polygons in parts:
        vertices.append(np.asarray(points, np.float64).reshape(-1, 3))
        if polygons is not None and len(polygons):
            polygons = np.column_stack([*np.transpose(polygons)])  # packed rows are slow to copy one by one
            check_indices(polygons, len(points))
            fans = [[0, corner - 1, corner] for corner in range(2, polygons.shape[1])]
            fanned = polygons if len(fans) == 1 else polygons[:, fans]
            triangles.append(fanned.reshape(-1, 3).astype(np.int32, copy=False))
            if offset:
                triangles[-1] += offset
            count += len(triangles[-1])
        offset += len(points)
        check_size(offset, count)
    return Mesh(_end_to_end(vertices), _end_to_end(triangles))


def _end_to_end(arrays: list[np.ndarray]) -> np.ndarray:
    """The first array is an empty one. Most files have one part, which needs no copy."""
    return arrays[1] if len(arrays) == 2 else np.concatenate(arrays)


def fan_corners(sizes: Ints, starts: Ints | None = None) -> Ints:
    """Polygons as triangles, each a fan around its first corner: (triangles, 3) places in the list of their corners.

    The polygons lie end to end in that list, unless their `starts` are given.
    """
    if starts is None:
        starts = np.cumsum(sizes) - sizes
    triangles_each = np.maximum(sizes - 2, 0)
    check_counts(0, int(triangles_each.sum()))
    first = np.repeat(starts, triangles_each)
    place = np.arange(len(first)) - np.repeat(np.cumsum(triangles_each) - triangles_each, triangles_each)
    return np.column_stack([first, first + place + 1, first + place + 2])


def count_marks(file: BinaryIO, mark: bytes) -> int:
    """About how often these bytes occur, found without holding the file in memory."""
    file.seek(0)
    return sum(block.count(mark) for block in iter(lambda: file.read(1 << 22), b""))


def check_counts(vertices: int, triangles: int) -> None:
    """Refuse a mesh that is beyond the limits."""
    limits.check(vertices, limits.VERTICES, "vertices")
    limits.check(triangles, limits.TRIANGLES, "triangles")


def check_size(corners: int, triangles: int) -> None:
    """The same for a mesh that is not yet welded, in which each triangle may have vertices of its own."""
    limits.check(corners, 3 * limits.TRIANGLES, "corners")
    check_counts(0, triangles)
