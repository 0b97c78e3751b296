"""Depth maps as PNG and TIFF images."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_image(file: BinaryIO) -> Floats:
    """(rows, columns) counts, from an image with one channel."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=["PNG", "TIFF"]) as image:
            limits.check(image.width * image.height, limits.PIXELS, "pixels")
            if _bits(image) == 0:
                raise FacefuseError(f"it is a colour picture ({image.mode}), not a depth map with one channel")
            return np.array(image, np.float64)
    except UnidentifiedImageError as error:
        raise FacefuseError("it is not a PNG or TIFF image") from error


def image_bits(path: Path) -> int | None:
    """Bits a pixel if the picture has one channel, 0 if it is in colour, and None if it cannot be opened."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG", "TIFF", "PPM"]) as image:
            return _bits(image)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _bits(image: Image.Image) -> int:
    return 8 if image.mode == "L" else 16 if image.mode[0] in "IF" else 0
