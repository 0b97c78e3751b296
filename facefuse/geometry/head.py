"""The front and sides of the head, unrolled about a point inside it.

A frontal image sees the cheeks and temples edge-on, and they are most of what a profile scan holds. Here each pixel is
a direction, and its value is how far the surface lies outside a mean head, in millimetres.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.radii import unroll

STEP_DEGREES = 3.0
_SKULL_RADII_MM = (80.0, 115.0, 72.0)
_ELEVATION, _AZIMUTH = np.mgrid[72:-72.1:-STEP_DEGREES, -108:108.1:STEP_DEGREES]
MASK = np.hypot(_AZIMUTH / 105, _ELEVATION / 70) <= 1
# Relief is squashed at the first size, and taken for a hand or a collar at the second.
_SOFT_MM, _CLUTTER_MM = 10.0, 40.0
# The Gaussian process: (width in degrees, size in mm) of its two scales, how alike the two sides are, and its noise.
_SCALES = ((25.0, 3.0), (8.0, 1.5))
_SYMMETRY = 0.95
_NOISE_MM = 2.5
_WAVES = 260


class _Waves(NamedTuple):
    """The process's strongest waves. Each is a cosine down the image times one across it."""

    down: Floats  # (rows, orders)
    across: Floats  # (columns, orders)
    chosen: tuple[Ints, Ints]  # the two orders of each wave
    variances: Floats
    # The products of each two cosines, and where among those lies that of each two waves.
    down_pairs: Floats
    across_pairs: Floats
    pairs: Ints


def relief(mesh: Mesh) -> Floats:
    """The smooth surface that best explains the pixels seen: the mean of a Gaussian process that expects symmetry."""
    from scipy.linalg import cho_factor, cho_solve

    offsets, waves = _radii(mesh) - _mean_head(), _waves()
    seen = MASK & (np.abs(offsets) < _CLUTTER_MM)
    products = (waves.down_pairs.T @ seen @ waves.across_pairs).take(waves.pairs)
    products[np.diag_indices(_WAVES)] += _NOISE_MM**2 / waves.variances
    sums = waves.down.T @ np.where(seen, _SOFT_MM * np.tanh(offsets / _SOFT_MM), 0) @ waves.across
    heights = np.zeros(sums.shape)
    heights[waves.chosen] = cho_solve(cho_factor(products.T, True, overwrite_a=True), sums[waves.chosen])
    return (waves.down @ heights @ waves.across.T).astype(np.float32)


def _radii(mesh: Mesh) -> Floats:
    unrolled = unroll(mesh, STEP_DEGREES)[0]
    rows, columns = (np.array(unrolled.shape) - MASK.shape) // 2
    return unrolled[rows:-rows, columns:-columns]


@cache
def _mean_head() -> Floats:
    """The mean face, blended at its rim into an ellipsoid."""
    azimuth, elevation = np.radians(_AZIMUTH), np.radians(_ELEVATION)
    directions = np.dstack(
        [np.sin(azimuth) * np.cos(elevation), np.sin(elevation), np.cos(azimuth) * np.cos(elevation)]
    )
    skull = 1 / np.linalg.norm(directions / _SKULL_RADII_MM, axis=2)
    face = _radii(template.mean_mesh())
    known = ~np.isnan(face)
    down, across = (
        np.exp(-0.5 * ((angles[:, None] - angles) / 5) ** 2) / 4 for angles in (_ELEVATION[:, 0], _AZIMUTH[0])
    )
    blend = down @ np.where(known, face - skull, 0) @ across / (down @ known @ across + 0.02)
    return np.where(known, face, skull + blend)


@cache
def _waves() -> _Waves:
    width, height = 260.0, 190.0  # a margin around the mask
    across, down = np.indices((40, 30)).reshape(2, -1)
    frequency = np.pi * np.hypot(across / width, down / height)
    density = sum(size**2 * 2 * np.pi * scale**2 * np.exp(-0.5 * (scale * frequency) ** 2) for scale, size in _SCALES)
    # Even waves are the same on both sides of the face.
    variance = density * (1 + _SYMMETRY * (-1.0) ** across) * (1 + (across > 0)) * (1 + (down > 0)) / (width * height)
    top = np.argsort(-variance, kind="stable")[:_WAVES]
    rows, row_pairs, in_rows = _cosines(_ELEVATION[:, 0] / height, down[top])
    columns, column_pairs, in_columns = _cosines(_AZIMUTH[0] / width, across[top])
    pairs = in_rows * column_pairs.shape[1] + in_columns
    return _Waves(rows, columns, (down[top], across[top]), variance[top], row_pairs, column_pairs, pairs)


def _cosines(places: Floats, orders: Ints) -> tuple[Floats, Floats, Ints]:
    """The cosines up to the highest order, the product of each two, and which product each two of `orders` have."""
    cosines = np.cos(np.pi * np.arange(orders.max() + 1) * (places[:, None] + 0.5))
    larger, smaller = np.tril_indices(cosines.shape[1])
    numbers = np.empty((cosines.shape[1],) * 2, np.intp)
    numbers[larger, smaller] = numbers[smaller, larger] = np.arange(len(larger))
    return cosines, cosines[:, larger] * cosines[:, smaller], numbers[orders[:, None], orders]
