"""Colour, grey and infrared pictures, as arrays."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, UnidentifiedImageError

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.packed import gunzip
from facefuse.io.side_files import SideFile

# Pillow would hand some other formats to outside programs. TGA has no signature, so it is tried last.
_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "TIFF", "WEBP", "TGA")


class Photograph:
    """A picture whose size is known and within the limit, but whose pixels are not yet decoded."""

    def __init__(self, file: SideFile) -> None:
        self.name = file.name
        data = file.contents()
        with self._faults_named():
            if data.startswith(b"\x1f\x8b\x08"):
                data = gunzip(io.BytesIO(data))
            self._image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            self.columns, self.rows = self._image.size
            limits.check(self.columns * self.rows, limits.PICTURE_PIXELS, "pixels")

    def pixels(self, reduction: int = 1) -> Floats:
        """(rows, columns, 3 or 1) from 0 to 1, and NaN where transparent. Each side is divided by `reduction`."""
        size = max(self.columns // reduction, 1), max(self.rows // reduction, 1)
        with self._faults_named(), self._image as image:
            image.draft(None, size)
            if image.mode[0] in "IF":
                white = 1.0 if image.mode == "F" else 65535.0
                values = _resized(Image.fromarray(np.asarray(image, np.float32)), size)
                values[~np.isfinite(values)] = np.nan
                return values.clip(0) / np.nanmax(values, initial=white)
            mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
            values = _resized(image if image.mode == mode else image.convert(mode), size)
            values /= 255
            if image.has_transparency_data:
                opacity = _resized(image.convert("RGBA").getchannel("A"), size)[..., 0]
                if opacity.any():  # some writers leave the whole channel at 0
                    values[opacity == 0] = np.nan
            return values

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except MemoryError:
            raise
        except (FacefuseError, Image.DecompressionBombError) as error:
            cause = error if isinstance(error, FacefuseError) else "it has more pixels than the limit"
            raise FacefuseError(f"its picture {self.name} is too large: {cause}; save a smaller one") from error
        except UnidentifiedImageError as error:
            raise FacefuseError(
                f"its picture {self.name} is damaged, or in none of the formats {', '.join(_FORMATS)}"
            ) from error
        except Exception as error:  # Pillow raises every kind of exception on a damaged file
            raise FacefuseError(f"its picture {self.name} is damaged or cut short ({error}); copy it again") from error


def _resized(image: Image.Image, size: tuple[int, int]) -> Floats:
    if image.size != size:
        image = image.resize(size, Image.Resampling.BOX, reducing_gap=1)
    return np.atleast_3d(np.array(image, np.float32))
