"""Linear discriminant analysis, and scatter within and between classes."""

import math

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from facefuse.arrays import Floats, Ints
from facefuse.kernel import kernel


def class_means(values: Floats, labels: Ints, classes: int) -> Floats:
    """(classes, ...) means of the values that are present; NaN where a class has none."""
    flat = values.reshape(len(values), math.prod(values.shape[1:]))
    flat = np.ascontiguousarray(flat, np.result_type(flat, np.float32))
    means = _means(flat, labels.astype(np.int64), classes)
    return means.astype(flat.dtype, copy=False).reshape(classes, *values.shape[1:])


@kernel
def _means(values: Floats, labels: Ints, classes: int) -> Floats:
    sums, counts = np.zeros((classes, values.shape[1])), np.zeros((classes, values.shape[1]), np.int32)
    for i in range(len(values)):
        label = labels[i]
        for k in range(values.shape[1]):
            present = values[i, k] == values[i, k]
            sums[label, k] += values[i, k] if present else 0.0
            counts[label, k] += present
    for label in range(classes):
        for k in range(values.shape[1]):
            sums[label, k] /= counts[label, k]
    return sums


def mean_present(values: Floats) -> Floats:
    """The mean of the values present in each column, or 0 if there are none."""
    means = class_means(values, np.zeros(len(values), np.int64), 1)[0]
    return np.where(np.isnan(means), 0, means)


def scatter(values: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """For each column: each class's squared distance from the mean of the classes, and the variance within a class.

    NaN values are left out, and a class with none has a distance of NaN.
    """
    means = class_means(values, labels, int(labels.max()) + 1)
    freedom = np.maximum((~np.isnan(values)).sum(axis=0) - (~np.isnan(means)).sum(axis=0), 1)
    within = np.nansum((values - means[labels]) ** 2, axis=0) / freedom
    between = (means - mean_present(means)) ** 2
    # A column that never varies within a class is very good, but not infinitely so.
    return between, np.maximum(within, 1e-3 * mean_present(between)) + 1e-30


def traces(values: Floats, labels: Ints) -> Floats:
    """Between-class over within-class scatter, for each column; 0 for one that is missing everywhere."""
    between, within = scatter(values, labels)
    return mean_present(between) / within


def fit_lda(points: Floats, labels: Ints, shrinkage: float) -> Floats:
    """Up to `classes - 1` axes as (columns, axes), best first, with equal priors (Eq. 1-2) and fixed signs."""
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
    axes = solve_triangular(root, directions, lower=True, trans="T", check_finite=False)
    # The class that lies farthest out on an axis is on its positive side.
    projected = means @ axes
    return axes * np.where(projected.max(axis=0) >= -projected.min(axis=0), 1, -1)


def _principal_directions(points: Floats, most: int) -> Floats:
    """The left singular vectors that count, by way of the smaller Gram matrix, which takes half the time of an SVD."""
    is_tall = len(points) > points.shape[1]
    values, vectors = np.linalg.eigh(points.T @ points if is_tall else points @ points.T)
    vectors = vectors[:, ::-1][:, : max(min(int((values > 1e-12 * values[-1]).sum()), most), 1)]
    vectors = points @ vectors if is_tall else vectors
    return vectors / (np.linalg.norm(vectors, axis=0) + 1e-300)
