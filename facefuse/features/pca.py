"""Principal components of many subsets of the same rows."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.lda import has_a_value, mean_present

_OVERSAMPLING = 40


class PcaFit(NamedTuple):
    """The principal components of some rows. Each part is large or costly, and so is worked out on request."""

    points: Callable[[], Floats]  # (all rows, components); NaN for a row with no value
    mean: Callable[[], Floats]  # (columns,)
    axes: Callable[[], Floats]  # (columns, components)


class Components:
    """(rows, columns) data, in which an empty cell gets the mean. Wide data shares one Gram matrix among its fits."""

    def __init__(self, data: Floats) -> None:
        self._mean, self._empty_rows = mean_present(data), ~has_a_value(data)
        self._data = data - self._mean
        np.copyto(self._data, 0, where=np.isnan(data))
        self._gram = self._data @ self._data.T if len(data) <= data.shape[1] else None

    def fit(self, rows: Ints, count: int) -> PcaFit:
        """Learn up to `count` components from these rows alone."""
        if self._gram is None:
            centre = self._data[rows].mean(axis=0)
            centred = self._data[rows] - centre
            _, axes = _top_eigen(centred.T @ centred, count)
            return PcaFit(lambda: self._masked((self._data - centre) @ axes), lambda: self._mean + centre, lambda: axes)
        products = self._gram.take(rows, axis=0)
        products -= products.mean(axis=0)
        among_rows = products.take(rows, axis=1)
        with_mean = among_rows.mean(axis=1)
        among_rows -= with_mean[:, None]
        values, vectors = _top_eigen(among_rows, count)
        basis = vectors / np.sqrt(values)
        points = self._masked(products.T @ basis - with_mean @ basis)
        return PcaFit(lambda: points, cache(partial(self._mean_of, rows)), cache(partial(self._axes_of, rows, basis)))

    def _masked(self, points: Floats) -> Floats:
        points[self._empty_rows] = np.nan
        return points

    def _mean_of(self, rows: Ints) -> Floats:
        return self._mean + self._rows(rows).mean(axis=0)

    def _axes_of(self, rows: Ints, basis: Floats) -> Floats:
        return ((basis - basis.mean(axis=0)).T @ self._rows(rows)).T

    def _rows(self, rows: Ints) -> Floats:
        return self._data if len(rows) == len(self._data) else self._data[rows]


def _top_eigen(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are not zero, with their vectors. There is always one, if only a placeholder."""
    from scipy.linalg import eigh

    size = len(matrix)
    if size <= 3 * (count + _OVERSAMPLING):
        values, vectors = eigh(matrix, driver="evd", check_finite=False)
    else:
        # Subspace iteration grows with the square of the size, where a full decomposition grows with the cube.
        span = np.random.default_rng(0).standard_normal((size, count + _OVERSAMPLING)).astype(matrix.dtype)
        for _ in range(3):
            span = _orthonormal(matrix @ span)
        values, vectors = eigh(span.T @ (matrix @ span), driver="evd", check_finite=False)
        vectors = span @ vectors
    real = int((values > values[-1] * 30 * np.finfo(matrix.dtype).eps).sum())
    if values[-1] <= 0:
        return np.ones(1, matrix.dtype), np.zeros((size, 1), matrix.dtype)
    keep = min(count, real)
    return values[::-1][:keep], np.ascontiguousarray(vectors[:, ::-1][:, :keep])


def _orthonormal(span: Floats) -> Floats:
    exact = span.astype(np.float64)
    values, vectors = np.linalg.eigh(exact.T @ exact)
    scale = 1 / np.sqrt(np.maximum(values, values[-1] * 1e-14) + 1e-300)
    return (exact @ (vectors * scale)).astype(span.dtype)
