"""The lines of an OBJ file, sorted by their keywords and read as arrays."""

import os
import re
from typing import BinaryIO, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.io.meshes import check_counts, fan_corners
from facefuse.io.text import (
    Lists,
    line_ends,
    numbers_by_line,
    parse_numbers,
    plain_lines,
    without_comments,
    word_starts,
)

_CUT_LINE = "it has a line that is cut short"


class Faces(NamedTuple):
    """The polygons of a file. Indices count from 0."""

    corners: Lists  # the vertices of each
    texture_corners: Ints | None  # for each of those, its `vt` line or -1

    def fans(self) -> Ints:
        """(triangles, 3) places in the list of corners."""
        return fan_corners(self.corners.lengths)


class ObjLines:
    """A file's text. Each line is kept with the line break before it."""

    def __init__(self, file: BinaryIO) -> None:
        text = b"\n" + plain_lines(file.read())
        if b"\\" in text:
            text = text.replace(b"\\\n", b" ")
        self._index(text)
        if self._lines_of(b"").any():
            self._index(re.sub(rb"\n +", b"\n", text))
        self.is_vertex, self.is_face, self.is_uv = map(self._lines_of, (b"v", b"f", b"vt"))
        check_counts(int(self.is_vertex.sum()), int(self.is_face.sum()))

    def vertex_rows(self) -> Lists:
        """The numbers of each vertex: x, y, z and perhaps a colour."""
        rows = numbers_by_line(self._text_of(self.is_vertex, b"v"))
        if len(rows.lengths) < self.is_vertex.sum() or (rows.lengths < 3).any():
            raise FacefuseError(_CUT_LINE)
        return rows

    def has_long_vertices(self) -> bool:
        """Whether any of a sample of the vertices has room for a colour."""
        numbers = np.flatnonzero(self.is_vertex)
        return any(len(self.line(number).split()) > 6 for number in numbers[:: len(numbers) // 200 + 1])

    def uv(self) -> Floats:
        """(`vt` lines, 2) texture coordinates."""
        rows = numbers_by_line(self._text_of(self.is_uv, b"vt"))
        if len(rows.lengths) < self.is_uv.sum():
            raise FacefuseError(_CUT_LINE)
        return rows.columns(0, 2)

    def faces(self, with_textures: bool = False) -> Faces:
        """A corner is written `v`, `v/vt`, `v//vn` or `v/vt/vn`."""
        text = self._text_of(self.is_face, b"f")
        if not with_textures and text.translate(None, b"0123456789-/ \n"):  # such as `1/nan`, for no texture
            text = re.sub(rb"/\S*", b"", text)
        codes = np.frombuffer(text, np.uint8)
        starts = word_starts((codes > ord(" ")) & (codes != ord("/")))
        numbers = parse_numbers(text.replace(b"/", b" "), np.int64)
        if len(numbers) != len(starts):
            raise FacefuseError("it has text where a number should be")
        firsts = np.flatnonzero(codes[starts - 1] != ord("/"))
        lengths = np.diff(np.searchsorted(starts[firsts], line_ends(codes)))
        if (lengths < 3).any():
            raise FacefuseError(_CUT_LINE)
        if not numbers[firsts].all():
            raise FacefuseError("a face uses vertex 0, but OBJ counts vertices from 1")
        vertices = self._from_zero(numbers[firsts], lengths, self.is_vertex)
        if (vertices < 0).any():
            written = numbers[firsts][vertices.argmin()]
            raise FacefuseError(
                f"a face uses vertex {written}, but only {vertices.min() - written} vertices come before it"
            )
        if not with_textures:
            return Faces(Lists(lengths, vertices), None)
        seconds = np.minimum(firsts + 1, len(starts) - 1)
        has_uv = (
            (seconds > firsts) & (codes[starts[seconds] - 1] == ord("/")) & (codes[starts[seconds] - 2] != ord("/"))
        )
        return Faces(Lists(lengths, vertices), self._from_zero(numbers[seconds] * has_uv, lengths, self.is_uv))

    def face_materials(self) -> tuple[list[str], Ints]:
        """The names after `usemtl`, and each face's place among them. The first name is empty."""
        is_change = self._lines_of(b"usemtl")
        names = ["", *(os.fsdecode(self.line(n)[len("usemtl") :]).strip() for n in np.flatnonzero(is_change))]
        return names, np.cumsum(is_change, dtype=np.int32)[self.is_face]

    def line(self, number: int | np.integer) -> bytes:
        """One line, without line breaks."""
        return self.text[self._breaks[number] + 1 : self._breaks[number + 1]]

    def _index(self, text: bytes) -> None:
        self.text, self._codes = text, np.frombuffer(text, np.uint8)
        self._breaks = line_ends(self._codes)

    def _lines_of(self, keyword: bytes) -> Bools:
        matches = np.diff(self._breaks) > len(keyword) + 1
        for place, code in enumerate(keyword + b" ", 1):
            if matches.any():
                matches &= self._codes.take(self._breaks[:-1] + place, mode="clip") == code
        return matches

    def _text_of(self, chosen: Bools, keyword: bytes) -> bytes:
        """The chosen lines, without their keywords and comments."""
        sizes = np.diff(self._breaks)
        codes = self._codes[np.repeat(chosen, sizes)]
        starts = np.cumsum(sizes[chosen]) - sizes[chosen]
        for place in range(1, len(keyword) + 1):
            codes[starts + place] = ord(" ")
        return without_comments(codes.tobytes())

    def _from_zero(self, indices: Ints, lengths: Ints, is_counted: Bools) -> Ints:
        """A negative index counts back from its own line."""
        if not (indices < 0).any():
            return indices - 1
        return indices + np.where(indices < 0, np.repeat(np.cumsum(is_counted)[self.is_face], lengths), -1)
