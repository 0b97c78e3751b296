"""The FRGC and Notre Dame range format, `.abs`."""

import re
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.text import parse_numbers

_HEADER = re.compile(rb"\W*(\d{1,9}) +rows\s+(\d{1,9}) +columns\s+pixels[^\n]*\n")
_NO_READING = -999999


def read_abs(file: BinaryIO) -> Floats:
    """(rows, columns, 3) points, which are NaN where the scanner had no reading."""
    header = _HEADER.match(file.read(256))
    if not header:
        raise FacefuseError("it does not start with the lines 'R rows', 'C columns' and 'pixels (flag X Y Z):'")
    rows, columns = int(header[1]), int(header[2])
    limits.check(rows * columns, limits.PIXELS, "pixels")
    file.seek(header.end())
    values = parse_numbers(file.read())
    if len(values) != 4 * rows * columns:
        raise FacefuseError(f"its header promises {4 * rows * columns:,} numbers, but it holds {len(values):,}")
    flag, *planes = values.reshape(4, rows, columns)
    points = np.stack(planes, axis=-1)
    points[(flag == 0) | ~(points[..., 2] > _NO_READING)] = np.nan
    return points
