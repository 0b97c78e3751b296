"""The fixed millimetre grid that every image shares, and filters on it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.kernel import kernel

# A gap is filled at two scales. The wide one has this weight, so it counts only far from what is known.
_SPREAD_MM, _WIDE_WEIGHT = (2.5, 10.0), 1e-3


@dataclass(frozen=True)
class Grid:
    """Pixels over an elliptical mask on the middle of the face. Row 0 is the top, and x = 0 is the middle column."""

    pixel_mm: float
    mask_mm: tuple[float, float]

    @cached_property
    def xy(self) -> tuple[Floats, Floats]:
        """The x and the y of each pixel, in millimetres from the nose."""
        columns, rows = (int(radius / self.pixel_mm) + 1 for radius in self.mask_mm)
        down, across = np.mgrid[-rows : rows + 1, -columns : columns + 1] * float(self.pixel_mm)
        return across, template.CENTRE_Y_MM - down

    @cached_property
    def mask(self) -> Bools:
        """Which pixels lie within the ellipse, and so count as features."""
        return template.oval(*self.xy, self.mask_mm) <= 1

    @cached_property
    def nan_outside(self) -> Floats:
        """0 within the mask and NaN outside it, to add to an image."""
        return np.where(self.mask, np.float32(0), np.nan)

    @cached_property
    def mean_face(self) -> Floats:
        """The depth of the mean face at each pixel."""
        return template.mean_face(*self.xy)

    def rasterize(self, mesh: Mesh, values: Floats) -> Floats:
        """Interpolate (vertices, k) values into k images. The largest first value wins; NaN is unseen."""
        x, y = self.xy
        columns = (mesh.vertices[:, 0] - x[0, 0]) / self.pixel_mm
        rows = (y[0, 0] - mesh.vertices[:, 1]) / self.pixel_mm
        return rasterize(columns, rows, values, mesh.triangles, x.shape)

    def smooth(self, image: Floats, sigma_mm: float, dx: int = 0, dy: int = 0) -> Floats:
        """A Gaussian filter, or its derivative of order `dx` and `dy`, per millimetre."""
        rows, columns = self.mask.shape
        down, across = _filter(rows, sigma_mm, -self.pixel_mm, dy), _filter(columns, sigma_mm, self.pixel_mm, dx)
        return down @ image.astype(np.float32, copy=False) @ across.T

    def fill(self, image: Floats) -> Floats:
        """Fill NaN pixels from the mirrored side, shifted to meet the seen ones, and the rest from their neighbours."""
        filled = image.astype(np.float32, order="C")
        unseen, mirrored = np.isnan(filled), filled[:, ::-1].copy()
        from_mirror, asymmetry = unseen & ~np.isnan(mirrored), filled - mirrored
        self._spread(asymmetry, from_mirror)
        np.putmask(filled, from_mirror, mirrored + asymmetry)
        self._spread(filled, np.isnan(filled))
        return filled

    def _spread(self, image: Floats, wanted: Bools) -> None:
        """Set the wanted pixels to a mean of those that are not NaN, in which the nearest count most."""
        if wanted.any():
            down, across = self._spreading
            pair = np.empty((2, *image.shape), np.float32)
            overall = _split_known(image, pair)
            _weigh_across((down @ pair).reshape(2, len(image), -1), across, overall, np.flatnonzero(wanted), image)

    @cached_property
    def _spreading(self) -> tuple[Floats, Floats]:
        """The filters of both scales: those down the image in alternate rows, and those across it side by side."""
        rows, columns = self.mask.shape
        down = np.hstack([_filter(rows, sigma_mm, self.pixel_mm, 0) for sigma_mm in _SPREAD_MM])
        narrow, wide = (_filter(columns, sigma_mm, self.pixel_mm, 0) for sigma_mm in _SPREAD_MM)
        return down.reshape(2 * rows, rows), np.hstack([narrow, _WIDE_WEIGHT * wide])


@kernel
def _split_known(image: Floats, pair: Floats) -> np.float32:
    """Write the image with 0 for NaN, and then 1 where it is known. Return the mean of what is known."""
    total = count = np.float32(0)
    for i in range(image.shape[0]):
        for j in range(image.shape[1]):
            known = image[i, j] == image[i, j]
            pair[0, i, j] = value = image[i, j] if known else np.float32(0)
            pair[1, i, j] = weight = np.float32(known)
            total, count = total + value, count + weight
    return total / count if count else count


@kernel
def _weigh_across(pair: Floats, across: Floats, overall: float, pixels: Ints, image: Floats) -> None:
    """Finish filtering the values and their weights at these pixels alone, and divide the one by the other."""
    assert image.shape[1] == len(across), "the image must have the grid's shape"
    for n in range(len(pixels)):
        i, j = np.uint32(pixels[n]) // np.uint32(len(across)), np.uint32(pixels[n]) % np.uint32(len(across))
        total = weight = np.float32(0)
        for k in range(across.shape[1]):
            total, weight = total + pair[0, i, k] * across[j, k], weight + pair[1, i, k] * across[j, k]
        image[i, j] = (total + 1e-7 * overall) / (weight + 1e-7)


@cache
def shared_grid(pixel_mm: float, mask_mm: tuple[float, float]) -> Grid:
    """One grid for each setting, so that its tables are computed once a process."""
    return Grid(pixel_mm, mask_mm)


@cache
def _filter(size: int, sigma_mm: float, step_mm: float, order: int) -> Floats:
    """Gaussian filtering along one axis, as a matrix: a weighted polynomial fit, so that it holds up to the edge."""
    offsets = (np.arange(size) - np.arange(size)[:, None]) * step_mm
    weights = np.exp(-0.5 * (offsets / max(sigma_mm, 0.6 * abs(step_mm))) ** 2)
    weights[weights < 1e-8] = 0
    powers = offsets[:, None, :] ** np.arange(order + 1)[:, None]
    weighted = powers * weights[:, None, :]
    coefficients = np.linalg.solve(weighted @ powers.transpose(0, 2, 1), weighted)
    return (coefficients[:, order] * max(order, 1)).astype(np.float32)
