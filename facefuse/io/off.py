"""The object file format, `.off`."""

import re
from typing import BinaryIO

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import HEAD_BYTES, check_counts, fan_corners, join
from facefuse.io.paint import PaintedMesh, as_shades
from facefuse.io.text import Lists, numbers_by_line, plain_lines, without_comments

# The letters in front say what follows x, y and z: a normal (N), and then a colour (C).
_HEADER = re.compile(rb"(C?)(N?)OFF\s*(\d{1,18})\s+(\d{1,18}).*")


def read_off(file: BinaryIO) -> Mesh:
    """A mesh, checked against the counts in its header."""
    return _read(file)[0]


def off_paint(file: BinaryIO) -> PaintedMesh | None:
    """The mesh with its vertex colours, if it is a COFF file."""
    if not re.search(rb"CN?OFF", file.read(HEAD_BYTES)):
        return None
    file.seek(0)
    mesh, levels = _read(file)
    return PaintedMesh(mesh, None if levels is None else as_shades(levels))


def _read(file: BinaryIO) -> tuple[Mesh, np.ndarray | None]:
    text = without_comments(plain_lines(file.read()))
    header = _HEADER.search(text)
    if not header:
        raise FacefuseError("it has no OFF header")
    vertex_count, face_count = int(header[3]), int(header[4])
    check_counts(vertex_count, face_count)
    rows = numbers_by_line(text[header.end() :], vertex_count + face_count)
    if len(rows.lengths) < vertex_count + face_count:
        raise FacefuseError("it holds fewer vertices or faces than its header promises")
    lengths = rows.lengths[:vertex_count]
    vertices = Lists(lengths, rows.values[: lengths.sum()])
    # A face is its number of corners, their indices, and perhaps a colour.
    face_starts = rows.starts[vertex_count:]
    sizes = rows.values[face_starts].astype(np.int64)
    if (lengths < 3).any() or (sizes >= rows.lengths[vertex_count:]).any():
        raise FacefuseError("it has a line that is cut short")
    corners = rows.values[fan_corners(sizes, face_starts + 1)].astype(np.int64)
    levels = vertices.columns(6 if header[2] else 3, 3) if header[1] else None
    return join([(vertices.columns(0, 3), corners)]), levels
