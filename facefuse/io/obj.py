"""The Wavefront format, `.obj`. It counts nothing and has no end mark, so a cut has to be seen in what is left."""

import re
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import HEAD_BYTES, join
from facefuse.io.obj_lines import ObjLines
from facefuse.io.paint import PaintedMesh, as_shades
from facefuse.io.text import has_lost_decimals, without_comments

# Whole scans have a few vertices that no face uses. In a cut one, their share is about that of the faces lost.
_MOST_UNUSED = 0.05
# Of the vertices at which two holes meet. Even a noisy depth camera gives about a tenth of this share.
_MOST_BETWEEN_HOLES = 0.1


def read_obj(file: BinaryIO) -> Mesh:
    """Only the `v` and `f` lines count, so that no texture, material or group can split the surface."""
    lines = ObjLines(file)
    vertices, faces = lines.vertex_rows().columns(0, 3), lines.faces()
    mesh = join([(vertices, faces.corners.values[faces.fans()])])
    last_line = lines.text[-1000:].rstrip().rpartition(b"\n")[2].decode("latin-1")
    ends_in_a_word = not lines.text[-1:].isspace()
    if len(vertices) and not re.match(r"#\s*end of file", last_line, re.IGNORECASE):
        _check_counts_in_comments(lines.text[:HEAD_BYTES].decode("latin-1"), len(vertices), len(mesh.triangles))
        if len(mesh.triangles):
            _check_unused_vertices(mesh)
            _check_scattered_holes(mesh.triangles)
        elif lines.is_uv.any():
            raise _cut_short("it has texture coordinates but no faces")
        elif ends_in_a_word and (last_line == "v" or has_lost_decimals(_last_numbers(lines))):
            raise _cut_short("it ends inside a vertex, and has no faces")
        if last_line.startswith("f ") and ends_in_a_word and "/" not in last_line.split()[-1]:
            _check_last_index(mesh, faces.corners.values[faces.corners.starts[-1] :].tolist())
    return mesh


def obj_paint(file: BinaryIO) -> PaintedMesh | None:
    """The mesh with the colours after its vertices, and its texture coordinates and materials."""
    lines = ObjLines(file)
    has_uv = bool(lines.is_uv.any())
    if not has_uv and not lines.has_long_vertices():
        return None
    rows, faces = lines.vertex_rows(), lines.faces(with_textures=has_uv)
    fans = faces.fans()
    painted = PaintedMesh(join([(rows.columns(0, 3), faces.corners.values[fans])]), as_shades(rows.columns(3, 3)))
    if faces.texture_corners is None:
        return painted
    uv = np.vstack([lines.uv(), [np.nan, np.nan]])
    if faces.texture_corners.max(initial=-1) >= len(uv) - 1 or faces.texture_corners.min(initial=-1) < -1:
        raise FacefuseError(f"a face uses a texture coordinate beyond the {len(uv) - 1:,} that it holds")
    names, numbers = lines.face_materials()
    return painted._replace(
        uv=uv.astype(np.float32).take(faces.texture_corners[fans], axis=0),
        materials=names,
        material_numbers=np.repeat(numbers, faces.corners.lengths - 2),
    )


def _last_numbers(lines: ObjLines) -> list[str]:
    """The last word of each of the last hundred vertices."""
    return [without_comments(lines.line(n)).split()[-1].decode() for n in np.flatnonzero(lines.is_vertex)[-100:]]


def _check_counts_in_comments(head: str, vertices: int, triangles: int) -> None:
    """MeshLab, among others, starts a file with its numbers of vertices and faces."""
    for name, held in ("vertices", vertices), ("faces", triangles):
        counted = re.search(rf"^# *{name} *: *(\d{{1,18}}) *$", head, re.MULTILINE | re.IGNORECASE)
        if counted and held < int(counted[1]):
            raise _cut_short(f"its header counts {int(counted[1]):,} {name}, but it holds {held:,}")


def _check_unused_vertices(mesh: Mesh) -> None:
    """Faces come after vertices, so a cut leaves a part of the surface as bare points."""
    vertices, triangles = mesh
    used = np.zeros(len(vertices), bool)
    used[triangles] = True
    if (~used).mean() <= _MOST_UNUSED:
        return
    from scipy.spatial import KDTree

    # Placeholders for pixels with no reading, copies of used vertices and scattered noise are no lost surface.
    finite = (np.abs(vertices) < 1e12).all(axis=1)
    points, place = np.unique(vertices[finite], axis=0, return_inverse=True)
    bare = np.delete(points, place[used[finite]], axis=0)
    edges = np.linalg.norm(vertices[triangles] - vertices[np.roll(triangles, 1, axis=1)], axis=2)
    lost = int((KDTree(points).query(bare, k=[3])[0] <= 2 * np.nanpercentile(edges, 90)).sum())
    if lost > max(_MOST_UNUSED * len(points), 10):
        raise _cut_short(f"{100 * len(bare) / len(points):.0f} % of its vertices are in no face")


def _check_scattered_holes(triangles: Ints) -> None:
    """Where the faces are in no order, as after decimation, a cut leaves most vertices in use, but holes all over."""
    used = np.count_nonzero(np.bincount(triangles.ravel()))
    if used < 100 or len(triangles) > 1.8 * used:  # a surface without holes has two triangles for each vertex
        return
    ends = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1).astype(np.int64)
    _, first, uses = np.unique(ends[:, 0] << 32 | ends[:, 1], return_index=True, return_counts=True)
    open_edges_at_vertex = np.bincount(ends[first[uses == 1]].ravel())
    if (open_edges_at_vertex > 2).sum() > _MOST_BETWEEN_HOLES * used:
        raise _cut_short("faces are missing all over its surface")


def _check_last_index(mesh: Mesh, face: list[int]) -> None:
    """An index that has lost its last digits names a vertex far from the rest of its face."""
    vertices, triangles = mesh
    *others, last = face
    if 10 * (last + 1) > len(vertices) or not 0 <= min(face) <= max(face) < len(vertices):
        return
    around = triangles[np.isin(triangles, others).any(axis=1) & (triangles != last).all(axis=1)]
    if len(around):
        reach = np.linalg.norm(vertices[around] - vertices[others[0]], axis=2).max()
        if np.linalg.norm(vertices[last] - vertices[others[0]]) > 2 * reach:
            raise _cut_short("it ends inside its last face")


def _cut_short(sign: str) -> FacefuseError:
    return FacefuseError(
        f"{sign}, so it looks cut short; copy it again or, if it is whole, end it with the line '# End of file'"
    )
