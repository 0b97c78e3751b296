"""The Bosphorus range format, `.bnt`."""

import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits


class _Planes(NamedTuple):
    values: Floats  # (5, rows, columns): x, y, z, u and v. The file starts with the bottom row, and these with the top.
    no_reading: float


def read_bnt(file: BinaryIO) -> Floats:
    """(rows, columns, 3) points, which are NaN where the scanner had no reading."""
    planes, no_reading = _read_planes(file)
    points = np.stack(list(planes[:3]), axis=-1)
    points[points[..., 2] == no_reading] = np.nan
    return points


def read_bnt_uv(file: BinaryIO) -> Floats | None:
    """(rows, columns, 2) places in the scan's picture, from its lower left. None if the file has none from 0 to 1."""
    (_, y, z, u, v), no_reading = _read_planes(file)
    known = (z != no_reading) & (np.abs(u - 0.5) < 0.6) & (np.abs(v - 0.5) < 0.6)
    if known.sum() < 0.5 * (z != no_reading).sum() or not np.ptp(v[known]):
        return None
    # The picture is upright, which shows from which edge v is counted.
    is_from_top = np.cov(y[known], v[known])[0, 1] < 0
    return np.where(known[..., None], np.dstack([u, 1 - v if is_from_top else v]).clip(0, 1), np.nan)


def _read_planes(file: BinaryIO) -> _Planes:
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
    return _Planes(np.frombuffer(data, "<f8", count).reshape(5, rows, columns)[:, ::-1], no_reading)
