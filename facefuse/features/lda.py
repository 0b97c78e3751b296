"""Linear discriminant analysis, and scatter within and between classes."""

import math
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.kernel import kernel


def class_means(values: Floats, labels: Ints, classes: int) -> Floats:
    """(classes, ...) means of the values that are present; NaN where a class has none."""
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    flat = np.ascontiguousarray(flat, np.result_type(flat, np.float32))
    means, order = np.empty((classes, flat.shape[1]), flat.dtype), np.argsort(labels, kind="stable")
    sums, counts = np.empty(flat.shape[1]), np.empty(flat.shape[1], np.int32)
    _means(flat, order, labels[order].astype(np.int64), sums, counts, means)
    return means.reshape(classes, *values.shape[1:])


@kernel
def _means(values: Floats, order: Ints, sorted_labels: Ints, sums: Floats, counts: Ints, means: Floats) -> None:
    """One class at a time, so that its sums stay in the processor's cache."""
    position = 0
    for label in range(len(means)):
        for k in range(len(sums)):
            sums[k], counts[k] = 0.0, 0
        while position < len(order) and sorted_labels[position] == label:
            row = order[position]
            for k in range(len(sums)):
                present = values[row, k] == values[row, k]
                sums[k] += values[row, k] if present else 0.0
                counts[k] += present
            position += 1
        for k in range(len(sums)):
            means[label, k] = sums[k] / counts[k]


def has_a_value(rows: Floats) -> Bools:
    """Which of the (scans, columns) rows are not all NaN. The first column settles that for most."""
    found = ~np.isnan(rows[:, 0])
    found[~found] = ~np.isnan(rows[~found]).all(axis=1)
    return found


def mean_present(values: Floats) -> Floats:
    """The mean of the values present in each column, or 0 if there are none."""
    means = class_means(values, np.zeros(len(values), np.int64), 1)[0]
    return np.where(np.isnan(means), 0, means)


class Scatter(NamedTuple):
    """The variance of held-out scans on each component, split into a part between people and a part within them."""

    between: Floats
    within: Floats

    @property
    def traces(self) -> Floats:
        """Between over within; 0 for a component that is missing everywhere."""
        return self.between / self.within


def held_out_scatter(probes: Floats, own_means: Floats) -> Scatter:
    """`between` is what the mean of the person's gallery predicts of a held-out scan, and `within` is the rest.

    A gallery mean is noisy, and LDA spreads out the means that it was fitted to, so the prediction is by regression.
    Both arrays are (scans, ...), and NaN values are left out.
    """
    absent = np.isnan(probes) | np.isnan(own_means)
    if absent.any():
        probes, own_means = np.where(absent, 0, probes), np.where(absent, 0, own_means)
    count = np.maximum((~absent).sum(axis=0), 1)
    total, shared, of_means = (
        (a * b).sum(axis=0, dtype=np.float64) / count
        for a, b in ((probes, probes), (probes, own_means), (own_means, own_means))
    )
    between = np.maximum(shared, 0) ** 2 / (of_means + 1e-300)
    # A component that never varies within a person is very good, but not infinitely so.
    within = np.maximum(total - between, 1e-3 * between) + 1e-30
    return Scatter(between, within)


def fit_lda(points: Floats, labels: Ints, shrinkage: float, keep_all: bool = False) -> Floats:
    """The discriminant components as (columns, components), best first, with equal priors (Eq. 1-2) and fixed signs.

    The classes' means span at most `classes - 1` of them. Other people differ in the remaining directions too, so
    `keep_all` adds those, in order of their variance.
    """
    from scipy.linalg import cholesky, solve_triangular

    points, counts = points.astype(np.float64), np.bincount(labels)
    means, classes = class_means(points, labels, len(counts)), int(np.count_nonzero(counts))
    offsets = (points - means[labels]) / np.sqrt(counts[labels] * classes)[:, None]
    within = offsets.T @ offsets
    means = means[counts > 0] - means[counts > 0].mean(axis=0)
    spread = within.trace() / len(within)
    within *= 1 - shrinkage
    within.flat[:: len(within) + 1] += shrinkage * spread + 1e-9 * (spread + np.square(means).mean()) + 1e-30
    root = cholesky(within.T, lower=True, overwrite_a=True, check_finite=False)
    directions = _principal_directions(solve_triangular(root, means.T, lower=True, check_finite=False), classes - 1)
    if keep_all:
        others = np.linalg.qr(directions, mode="complete")[0][:, directions.shape[1] :]
        spreads = root @ others
        directions = np.hstack([directions, others @ np.linalg.eigh(spreads.T @ spreads)[1][:, ::-1]])
    components = solve_triangular(root, directions, lower=True, trans="T", check_finite=False)
    # The class that lies farthest out on a component is on its positive side.
    # Beyond the span of the classes, it is the farthest scan.
    projected = means @ components
    signs = _sides(projected)
    signs[classes - 1 :] = _sides(offsets @ components[:, classes - 1 :])
    return components * signs


def _sides(values: Floats) -> Ints:
    return np.where(values.max(axis=0) >= -values.min(axis=0), 1, -1)


def _principal_directions(points: Floats, most: int) -> Floats:
    """The left singular vectors that count, by way of the smaller Gram matrix, which takes half the time of an SVD."""
    is_tall = len(points) > points.shape[1]
    values, vectors = np.linalg.eigh(points.T @ points if is_tall else points @ points.T)
    vectors = vectors[:, ::-1][:, : max(min(int((values > 1e-12 * values[-1]).sum()), most), 1)]
    vectors = points @ vectors if is_tall else vectors
    return vectors / (np.linalg.norm(vectors, axis=0) + 1e-300)
