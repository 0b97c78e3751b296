"""NumPy arrays, `.npy`: a depth map, a list of points or a grid of points, told apart by their shapes."""

from typing import BinaryIO, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import check_counts, join
from facefuse.io.paint import PaintedMesh, unnamed_colours

_LEAST_SIDE = 8
# x, y and z may be followed by a normal and a colour.
_MOST_VALUES_A_POINT = 12


class ArrayHeader(NamedTuple):
    """What a file says of its array. The shape is without its sides of length 1."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def is_point_list(self) -> bool:
        """Whether it has a row, or a column, for each point."""
        if len(self.shape) != 2:
            return False
        short, long = sorted(self.shape)
        return 3 <= short < _LEAST_SIDE or (3 <= short <= _MOST_VALUES_A_POINT and long > 20 * short)

    @property
    def is_depth_map(self) -> bool:
        """Whether it has one number for each pixel."""
        return len(self.shape) == 2 and min(self.shape) >= _LEAST_SIDE and not self.is_point_list

    @property
    def is_point_grid(self) -> bool:
        """Whether it has a point for each pixel. With whole numbers it would be a colour picture."""
        return self.shape[2:] == (3,) and min(self.shape[:2]) >= _LEAST_SIDE and self.dtype.kind == "f"


def read_array_header(file: BinaryIO) -> ArrayHeader:
    """The shape and type of the array, which is not read."""
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return ArrayHeader(tuple(side for side in shape if side != 1), dtype)


def read_npy(file: BinaryIO) -> Mesh | Floats:
    """A point cloud, (rows, columns) counts or (rows, columns, 3) points. A pickle is never loaded."""
    header, array = _load(file)
    if header.is_point_list:
        return join([(array[:, :3], None)])
    values = array.astype(np.float64)
    if header.is_point_grid:
        values[~values.any(axis=2) | ~np.isfinite(values).all(axis=2)] = np.nan  # no reading
    return values


def npy_paint(file: BinaryIO) -> PaintedMesh | None:
    """A list of points with any colours that follow them. None for a grid."""
    if not read_array_header(file).is_point_list:
        return None
    _, array = _load(file)
    return PaintedMesh(join([(array[:, :3], None)]), unnamed_colours(array[:, 3:].astype(np.float64)))


def _load(file: BinaryIO) -> tuple[ArrayHeader, np.ndarray]:
    """A list of points is given a row for each."""
    file.seek(0)
    header = read_array_header(file)
    if header.dtype.kind not in "iuf" or not (header.is_point_list or header.is_depth_map or header.is_point_grid):
        raise FacefuseError(
            f"it holds an array of {header.dtype} with shape {header.shape}, which is neither a depth map of rows and "
            "columns nor a list of points"
        )
    if header.is_point_list:
        check_counts(max(header.shape), 0)
    else:
        limits.check(header.shape[0] * header.shape[1], limits.PIXELS, "pixels")
    file.seek(0)
    array = np.load(file, allow_pickle=False).reshape(header.shape)
    return header, array.T if header.is_point_list and len(array) < array.shape[1] else array
