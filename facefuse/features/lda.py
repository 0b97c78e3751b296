"""Linear discriminant analysis, and scatter within and between classes."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular, svd

from facefuse.arrays import Floats, Ints
from facefuse.kernel import kernel


def class_means(values: Floats, labels: Ints, classes: int) -> Floats:
    """(classes, ...) means of the values that are present; NaN where a class has none."""
    flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
    means = _means(np.ascontiguousarray(flat, np.float64), labels.astype(np.int64), classes)
    return means.astype(np.result_type(values, np.float32), copy=False).reshape(classes, *values.shape[1:])


@kernel
def _means(values: Floats, labels: Ints, classes: int) -> Floats:
    sums, counts = np.zeros((classes, values.shape[1])), np.zeros((classes, values.shape[1]))
    for i in range(len(values)):
        for k in range(values.shape[1]):
            present = values[i, k] == values[i, k]
            sums[labels[i], k] += values[i, k] if present else 0.0
            counts[labels[i], k] += present
    for label in range(classes):
        for k in range(values.shape[1]):
            sums[label, k] /= counts[label, k]
    return sums


def scatter(values: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """For each column: each class's squared distance from the mean of the classes, and the variance within a class.

    NaN values are left out, and a class with none has a distance of NaN.
    """
    means = class_means(values, labels, int(labels.max()) + 1)
    classes = (~np.isnan(means)).sum(axis=0)
    freedom = np.maximum((~np.isnan(values)).sum(axis=0) - classes, 1)
    within = np.nansum((values - means[labels]) ** 2, axis=0) / freedom
    between = (means - np.nansum(means, axis=0) / np.maximum(classes, 1)) ** 2
    # A column that never varies within a class is very good, but not infinitely so.
    return between, np.maximum(within, 1e-3 * _mean_present(between)) + 1e-30


def traces(values: Floats, labels: Ints) -> Floats:
    """Between-class over within-class scatter, for each column; 0 for one that is missing everywhere."""
    between, within = scatter(values, labels)
    return _mean_present(between) / within


def fit_lda(points: Floats, labels: Ints, shrinkage: float) -> Floats:
    """Up to `classes - 1` axes as (columns, axes), best first, with equal priors (Eq. 1-2) and fixed signs."""
    points = points.astype(np.float64)
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = class_means(points, labels, len(counts))
    offsets = (points - means[labels]) / np.sqrt(counts[labels] * len(counts))[:, None]
    within = offsets.T @ offsets
    floor = 1e-9 * points.var() + 1e-30
    within = (1 - shrinkage) * within + (shrinkage * within.trace() / len(within) + floor) * np.eye(len(within))
    root = cholesky(within, lower=True, check_finite=False)
    means -= means.mean(axis=0)
    directions, strengths, _ = svd(
        solve_triangular(root, means.T, lower=True, check_finite=False), False, check_finite=False
    )
    keep = max(min(int((strengths > 1e-6 * strengths[0]).sum()), len(counts) - 1), 1)
    axes = solve_triangular(root, directions[:, :keep], lower=True, trans="T", check_finite=False)
    # The class that lies farthest out on an axis is on its positive side.
    projected = means @ axes
    return axes * np.where(projected.max(axis=0) >= -projected.min(axis=0), 1, -1)


def _mean_present(values: Floats) -> Floats:
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
