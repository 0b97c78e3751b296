"""What lies around each of many points of a surface."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.registration.patches import Patches
from facefuse.geometry.vectors import column, dot, minus, plus, row, set_row, times
from facefuse.kernel import LANES, kernel

_STRIP_MM = 2.0**20  # taller than any scan


def surroundings(patches: Patches, centres: Floats, radius_mm: float) -> Patches:
    """The patches within a radius of each centre, merged into one."""
    # In the order of these keys, the patches that may be near a centre are three runs, one in each strip across x.
    keys, centre_keys = (
        np.floor(each[:, 0] / radius_mm) * _STRIP_MM + each[:, 1] for each in (patches.points, centres)
    )
    order = np.argsort(keys)
    middle = patches.points[order[len(order) // 2]] if len(order) else 0  # so that single precision will do
    columns = np.zeros((7, len(order) + LANES), np.float32)
    columns[:, : len(order)] = np.column_stack([patches.points - middle, patches.vectors, patches.areas])[order].T
    means, sums = _sum_near(
        columns,
        np.r_[keys[order], np.inf],
        (centres - middle).astype(np.float32),
        centre_keys,
        np.argsort(centre_keys),
        radius_mm,
    )
    return Patches(centres + means, sums)


@kernel
def _sum_near(
    columns: Floats, keys: Floats, centres: Floats, centre_keys: Floats, order: Ints, radius: float
) -> tuple[Floats, Floats]:
    """For each centre, the mean offset of the patches near it, and the sum of their vectors.

    `columns` holds a point, a vector and an area for each key, and padding. With the centres taken in `order`, the ends
    of their runs only ever advance.
    """
    means, sums = np.empty((len(centres), 3)), np.empty((len(centres), 3))
    zero, limit = np.float32(0), np.float32(radius * radius)
    runs = np.zeros((3, 2), np.uint64)
    for i in order:
        total, offset_sum, vector_sum = np.float32(1e-12), (zero, zero, zero), (zero, zero, zero)
        for strip in range(3):
            for end in range(2):
                while keys[runs[strip, end]] < centre_keys[i] + (strip - 1) * _STRIP_MM + (2 * end - 1) * radius:
                    runs[strip, end] += np.uint64(1)
            start, stop = runs[strip, 0], runs[strip, 1]
            # Read on to a multiple of the lanes, and count none of the surplus.
            for j in range(start, stop + (start - stop) % np.uint64(LANES)):
                offset = minus(column(columns, 0, j), row(centres, i))
                near = np.float32((dot(offset, offset) < limit) & (j < stop))
                area = near * columns[6, j]
                total, offset_sum = total + area, plus(offset_sum, times(area, offset))
                vector_sum = plus(vector_sum, times(near, column(columns, 3, j)))
        set_row(means, i, times(1 / total, offset_sum))
        set_row(sums, i, vector_sum)
    return means, sums
