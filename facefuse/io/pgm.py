"""Depth maps as portable greymaps, `.pgm`. Pillow would stretch the counts to the largest value in the header."""

import re
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.text import parse_numbers

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d{1,9})"
_HEADER = re.compile(rb"P([25])" + 3 * _NUMBER + rb"\s")


def read_pgm(file: BinaryIO) -> Floats:
    """(rows, columns) counts, of 8 or 16 bits, in binary or text."""
    header = _HEADER.match(file.read(4096))
    if not header:
        raise FacefuseError("it is not a PGM image with one channel")
    columns, rows, largest = map(int, header.groups()[1:])
    limits.check(rows * columns, limits.PIXELS, "pixels")
    file.seek(header.end())
    data = file.read()
    if header[1] == b"2":
        counts = parse_numbers(re.sub(rb"#.*", b"", data))
    else:
        dtype = np.dtype(">u2" if largest > 255 else "u1")
        if header[0].endswith(b"\r") and data[:1] == b"\n" and len(data) > rows * columns * dtype.itemsize:
            data = data[1:]  # the header's lines end as on Windows
        counts = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
    if not 0 < rows * columns <= len(counts) <= rows * columns + 2:
        raise FacefuseError(f"its header promises {rows * columns:,} pixels, but it holds {len(counts):,}")
    return counts[: rows * columns].reshape(rows, columns).astype(np.float64)
