"""Depth maps: PNG, TIFF and NPY."""

import warnings
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.triangulate import smooth_depth, triangulate_grid
from facefuse.io import limits

NO_CAMERA = (
    "a depth map needs its camera: set dataset.depth.fx and dataset.depth.fy (perspective, in pixels), "
    "or dataset.depth.pixel_mm (orthographic)"
)


class Camera(NamedTuple):
    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    pixel_mm: float | None = None
    scale: float = 1.0  # millimetres per count
    larger_is: Literal["farther", "nearer"] = "farther"

    @property
    def is_known(self) -> bool:
        return bool(self.fx or self.fy or self.pixel_mm)


def read_image(file: BinaryIO) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=["PNG", "TIFF"]) as image:
            limits.check(image.width * image.height, limits.PIXELS, "pixels")
            if _bits(image) == 0:
                raise FacefuseError(f"it is a colour picture ({image.mode}), not a depth map with one channel")
            return np.array(image, np.float64)
    except UnidentifiedImageError as error:
        raise FacefuseError("it is not a PNG or TIFF image") from error


def read_npy(file: BinaryIO) -> Floats:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    sides = [side for side in shape if side != 1]
    if len(sides) != 2 or min(sides) < 8 or dtype.kind not in "iuf":
        raise FacefuseError(f"it holds an array of {dtype} with shape {shape}, not a depth map of rows and columns")
    limits.check(sides[0] * sides[1], limits.PIXELS, "pixels")
    file.seek(0)
    return np.load(file, allow_pickle=False).reshape(sides).astype(np.float64)


def image_bits(path: Path) -> int | None:
    """Bits a pixel if the picture has one channel, 0 if it is in colour, and None if it cannot be opened."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG", "TIFF"]) as image:
            return _bits(image)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _bits(image: Image.Image) -> int:
    return 8 if image.mode == "L" else 16 if image.mode[0] in "IF" else 0


def unproject(counts: Floats, camera: Camera) -> Mesh:
    """The surface in millimetres, with +y up and the camera looking down -z."""
    focal = camera.fx or camera.fy
    if not camera.is_known:
        raise FacefuseError(NO_CAMERA)
    depth = np.where((np.abs(counts) < 1e9) & (counts != 0), counts * camera.scale, np.nan)
    rows, columns = depth.shape
    x = np.arange(columns) - ((columns - 1) / 2 if camera.cx is None else camera.cx)
    y = ((rows - 1) / 2 if camera.cy is None else camera.cy) - np.arange(rows)[:, None]
    if focal:
        depth = smooth_depth(depth, np.abs(depth) / focal)
        return triangulate_grid(np.dstack([x * depth / focal, y * depth / (camera.fy or focal), -depth]))
    pixel_mm = float(camera.pixel_mm or 0)
    z = smooth_depth(depth, max(pixel_mm, camera.scale)) * (1 if camera.larger_is == "nearer" else -1)
    return triangulate_grid(np.dstack(np.broadcast_arrays(x * pixel_mm, y * pixel_mm, z)))
