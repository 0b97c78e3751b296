"""Histograms of oriented gradients (HOG) of a frontal photograph: a local descriptor that needs no training.

The vector holds `CHANNELS` values for each cell of the face's oval, each times the share of the cell that was seen, and
then those shares. The settings were tuned on real Kinect scans (RAP3DF).
"""

from functools import cache

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry import template
from facefuse.geometry.grid import Grid
from facefuse.geometry.lighting import blurred

# The feature sets, each with the kind of image that it describes.
SETS = {"grey-hog": "grey", "ir-hog": "ir"}

GRID = Grid(2.0, template.RADII_MM)
_ORIENTATIONS = 8
CHANNELS = _ORIENTATIONS + 1  # the last is the cell's mean brightness
_CELL_PIXELS = 5
_DENOISING_MM = 1.4
_BRIGHTNESS_WEIGHT = 3.0
# Faces are nearly symmetric, so the mirrored cell counts too, and stands in for one that the camera did not see.
_MIRROR_WEIGHT = 0.35


def describe(image: Floats) -> Floats:
    """The vector for an image on `GRID` whose lighting is evened out. It is NaN if nothing of the image was seen."""
    seen = ~np.isnan(image)
    if not seen.any():
        return np.full((CHANNELS + 1) * _in_oval().sum(), np.nan, np.float32)
    image = blurred(image, seen, GRID, _DENOISING_MM)
    own, mirrored = _cells(image, seen), _MIRROR_WEIGHT * _cells(image[:, ::-1], seen[:, ::-1])
    both, shares = own + mirrored, np.maximum(own[-1], mirrored[-1])
    return (both * shares / (both[-1] + 1e-6))[:, _in_oval()].ravel().astype(np.float32)


def _cells(image: Floats, seen: Bools) -> Floats:
    """(CHANNELS + 1, rows, columns), laid out as the vector is."""
    down, across = np.gradient(image)
    length = np.hypot(down, across) + 1e-9
    angles = np.linspace(0, 2 * np.pi, _ORIENTATIONS, endpoint=False, dtype=np.float32)[:, None, None]
    agreement = np.maximum(across * np.cos(angles) + down * np.sin(angles), 0) / length
    votes = np.sqrt(length) * np.square(np.square(agreement))
    rows, columns = (_pooling(size) for size in image.shape)
    pooled = rows @ (np.stack([*votes, image, np.ones_like(image)]) * seen) @ columns.T
    histograms, shares = pooled[:_ORIENTATIONS], pooled[-1]
    histograms /= np.sqrt(np.square(histograms / (shares + 1e-3)).mean(axis=0) + 1e-3)
    histograms -= histograms.mean(axis=0)
    pooled[_ORIENTATIONS] *= _BRIGHTNESS_WEIGHT
    return pooled


def _centres(size: int) -> np.ndarray:
    """The middle pixel of each cell along an axis. They are symmetric about the middle of the image."""
    return np.arange(size // 2 % _CELL_PIXELS, size, _CELL_PIXELS)


@cache
def _pooling(size: int) -> Floats:
    """(cells, pixels) Gaussian weights along an axis."""
    weights = np.exp(-2 * ((_centres(size)[:, None] - np.arange(size)) / _CELL_PIXELS) ** 2)
    weights[weights < 1e-8] = 0
    return (weights / weights.sum(axis=1).max()).astype(np.float32)


@cache
def _in_oval() -> Bools:
    return GRID.mask[np.ix_(*map(_centres, GRID.mask.shape))]
