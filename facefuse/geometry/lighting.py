"""Take the lighting out of a frontal photograph, and leave the face's own pattern."""

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry.grid import Grid

# Light varies over longer distances than this, and brows, lips and a beard over shorter ones.
_LIGHT_SCALE_MM = 22.0
# Added before the logarithm as a share of the median, so that noise in the darkest pixels stays small.
_BLACK_LEVEL = 0.1
_SQUASH_DEVIATIONS = 1.5
# A photograph that shows less of the mask than this says nothing of the person.
_LEAST_SEEN = 0.05


def even_out(brightness: Floats, grid: Grid) -> Floats:
    """From -1 to 1: how much darker or lighter each pixel is than its surroundings. NaN is unseen.

    The result does not depend on the exposure, so the tone of the skin as a whole is lost with the light.
    """
    seen = grid.mask & (brightness > 0)
    if seen.sum() < _LEAST_SEEN * grid.mask.sum():
        return np.full(seen.shape, np.nan, np.float32)
    logarithm = np.log(np.where(seen, brightness / np.median(brightness[seen]), 0) + _BLACK_LEVEL)
    detail = logarithm - blurred(logarithm, seen, grid, _LIGHT_SCALE_MM)
    contrast = np.sqrt(np.square(detail[seen]).mean()) + 1e-3
    return np.where(seen, np.tanh(detail / contrast / _SQUASH_DEVIATIONS), np.nan).astype(np.float32)


def blurred(image: Floats, seen: Bools, grid: Grid, sigma_mm: float) -> Floats:
    """A Gaussian filter over the pixels that were seen."""
    total, weight = grid.smooth(np.stack([np.where(seen, image, 0), seen]), sigma_mm)
    return total / (weight + 1e-9)
