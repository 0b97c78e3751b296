"""Depth maps as NumPy arrays, `.npy`."""

from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_npy(file: BinaryIO) -> Floats:
    """(rows, columns) counts. A pickle is never loaded."""
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    sides = [side for side in shape if side != 1]
    if len(sides) != 2 or min(sides) < 8 or dtype.kind not in "iuf":
        raise FacefuseError(f"it holds an array of {dtype} with shape {shape}, not a depth map of rows and columns")
    limits.check(sides[0] * sides[1], limits.PIXELS, "pixels")
    file.seek(0)
    return np.load(file, allow_pickle=False).reshape(sides).astype(np.float64)
