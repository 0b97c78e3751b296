"""The Bosphorus range format, `.bnt`."""

import struct
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_bnt(file: BinaryIO) -> Floats:
    """(rows, columns, 3) points, which are NaN where the scanner had no reading."""
    try:
        rows, columns, no_reading, name_length = struct.unpack("<HHdH", file.read(14))
        (count,) = struct.unpack(f"<{name_length}xI", file.read(name_length + 4))
    except struct.error as error:
        raise FacefuseError("it ends inside its header") from error
    if count != 5 * rows * columns:
        raise FacefuseError(f"its header counts {count:,} numbers, which is not 5 × {rows} rows × {columns} columns")
    limits.check(rows * columns, limits.PIXELS, "pixels")
    data = file.read()
    if len(data) < 8 * count:
        raise FacefuseError(f"its header promises {count:,} numbers, but it holds {len(data) // 8:,}")
    planes = np.frombuffer(data, "<f8", count).reshape(5, rows, columns)
    points = np.stack(list(planes[:3, ::-1]), axis=-1)  # row 0 is the bottom
    points[points[..., 2] == no_reading] = np.nan
    return points
