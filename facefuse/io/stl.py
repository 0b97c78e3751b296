"""The stereolithography format, `.stl`."""

import io
import re
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import check_counts, count_marks
from facefuse.io.text import parse_numbers

_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", 9), ("attribute", "<u2")])


def read_stl(file: BinaryIO) -> Mesh:
    """Loose triangles, in text or binary."""
    head = file.read(512)
    is_text = b"\0" not in head and head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(b"solid")
    corners = (_text_corners(file) if is_text else _binary_corners(file, head)).reshape(-1, 3)
    return Mesh(corners, np.arange(len(corners), dtype=np.int32).reshape(-1, 3))


def _text_corners(file: BinaryIO) -> Floats:
    check_counts(0, count_marks(file, b"endfacet"))
    file.seek(0)
    text = file.read().lower()
    if b"endsolid" not in text[-300:]:
        raise FacefuseError("it ends before its 'endsolid' line")
    # A facet's three vertices run up to the next 'd', which is that of 'endloop'.
    facets = re.findall(rb"vertex\s[^d]*d", text[text.find(b"facet") :])
    numbers = parse_numbers(b"".join(facets).replace(b"vertex", b" ").replace(b"end", b" ").replace(b",", b"."))
    if len(numbers) != 9 * len(facets):
        raise FacefuseError("it has a facet that is not three vertices of three numbers")
    return numbers


def _binary_corners(file: BinaryIO, head: bytes) -> Floats:
    promised, held = int.from_bytes(head[80:84], "little"), max(file.seek(0, io.SEEK_END) - 84, 0) // _FACET.itemsize
    if promised != held or len(head) < 84:
        raise FacefuseError(f"read as binary STL, its header promises {promised:,} triangles, but it holds {held:,}")
    check_counts(0, promised)
    file.seek(84)
    return np.frombuffer(file.read(held * _FACET.itemsize), _FACET)["corners"].astype(np.float64)
