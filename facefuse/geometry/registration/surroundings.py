"""What lies around each of many points of a surface."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.registration.patches import Patches
from facefuse.geometry.vectors import column, dot, minus, plus, row, times
from facefuse.kernel import LANES, kernel

_STRIP_MM = 2.0**20  # taller than any scan


def surroundings(patches: Patches, centres: Floats, radius_mm: float) -> Patches:
    """The patches within a radius of each centre, merged into one."""
    # In the order of these keys, the patches that may be near a centre are three runs, one in each strip across x.
    keys = _keys(patches.points, radius_mm)
    order = np.argsort(keys)
    columns, sorted_keys = np.zeros((7, len(order) + LANES), np.float32), np.full(len(order) + 1, np.inf)
    sorted_keys[:-1] = keys.take(order)
    middle = patches.points[order[len(order) // 2]] if len(order) else np.zeros(3)
    _lay_out(*patches, order, middle, columns)
    if centres is not patches.points:
        keys = _keys(centres, radius_mm)
        order = np.argsort(keys)
    merged = Patches(*np.empty((2, len(centres), 3)))
    _sum_near(columns, sorted_keys, middle, centres, keys, order, radius_mm, np.zeros((3, 2), np.uint64), *merged)
    return merged


def _keys(points: Floats, radius_mm: float) -> Floats:
    return np.floor(points[:, 0] / radius_mm) * _STRIP_MM + points[:, 1]


@kernel
def _lay_out(points: Floats, vectors: Floats, order: Ints, middle: Floats, columns: Floats) -> None:
    """A column for each patch: its point, less `middle` so that single precision will do, its vector and its area."""
    for j in range(len(order)):
        i, square = np.uint64(order[j]), 0.0
        for k in range(3):
            columns[k, j], columns[3 + k, j] = points[i, k] - middle[k], vectors[i, k]
            square += vectors[i, k] * vectors[i, k]
        columns[6, j] = np.sqrt(square)


@kernel
def _sum_near(
    columns: Floats,
    keys: Floats,
    middle: Floats,
    centres: Floats,
    centre_keys: Floats,
    order: Ints,
    radius: float,
    runs: Ints,
    means: Floats,
    sums: Floats,
) -> None:
    """For each centre, the mean of the patches near it, and the sum of their vectors.

    With the centres taken in `order`, the ends of their `runs` of columns only ever advance.
    """
    assert runs.shape[1] == 2
    zero, limit = np.float32(0), np.float32(radius * radius)
    for n in range(len(order)):
        i = np.uint64(order[n])
        x, y, z = minus(row(centres, i), (middle[0], middle[1], middle[2]))
        centre = np.float32(x), np.float32(y), np.float32(z)
        total, offset_sum, vector_sum = np.float32(1e-12), (zero, zero, zero), (zero, zero, zero)
        for strip in range(len(runs)):
            start, stop, key = runs[strip, 0], runs[strip, 1], centre_keys[i] + (strip - 1) * _STRIP_MM
            while keys[start] < key - radius:
                start += np.uint64(1)
            while keys[stop] < key + radius:
                stop += np.uint64(1)
            runs[strip, 0], runs[strip, 1] = start, stop
            # Read on to a multiple of the lanes, and count none of the surplus.
            for j in range(start, stop + (start - stop) % np.uint64(LANES)):
                offset = minus(column(columns, 0, j), centre)
                near = np.float32((dot(offset, offset) < limit) & (j < stop))
                area = near * columns[6, j]
                total, offset_sum = total + area, plus(offset_sum, times(area, offset))
                vector_sum = plus(vector_sum, times(near, column(columns, 3, j)))
        for k in range(3):
            means[i, k], sums[i, k] = centres[i, k] + offset_sum[k] / total, vector_sum[k]
