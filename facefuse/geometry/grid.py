"""The fixed millimetre grid that every image shares, and filters on it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize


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

    def spread(self, image: Floats, known: Bools) -> Floats:
        """Fill the unknown pixels with a mean of the known ones, in which the nearest count most."""
        pair = np.empty((2, *image.shape), np.float32)
        pair[0], pair[1] = np.where(known, image, 0), known
        total, weight = self.smooth(pair, 2.5) + 1e-3 * self.smooth(pair, 10.0)
        overall = pair[0].sum() / max(pair[1].sum(), 1)
        return np.where(known, pair[0], (total + 1e-7 * overall) / (weight + 1e-7))

    def fill(self, image: Floats) -> Floats:
        """Fill NaN pixels from the mirrored side, shifted to meet the seen ones, and the rest from their neighbours."""
        unseen, mirrored = np.isnan(image), image[:, ::-1]
        asymmetry = image - mirrored
        image = np.where(unseen, mirrored + self.spread(asymmetry, ~np.isnan(asymmetry)), image)
        return self.spread(image, ~np.isnan(image))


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
