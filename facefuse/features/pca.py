"""Principal components of many subsets of the same rows."""

import numpy as np
from scipy.linalg import eigh

from facefuse.arrays import Floats, Ints

_OVERSAMPLING = 40


class Components:
    """Centred (rows, columns) data. Wide data shares one Gram matrix among all the fits."""

    def __init__(self, data: Floats) -> None:
        self._data = data
        self._gram = data @ data.T if len(data) <= data.shape[1] else None

    def fit(self, rows: Ints, count: int) -> tuple[Floats, Floats]:
        """Learn from `rows` alone. Return every row's coordinates, and a basis for `axes`."""
        if self._gram is None:
            centred = self._data - self._data[rows].mean(axis=0)
            _, basis = _top_eigen(centred[rows].T @ centred[rows], count)
            return centred @ basis, basis
        products = self._gram.take(rows, axis=0)
        products -= products.mean(axis=0)
        among_rows = products.take(rows, axis=1)
        with_mean = among_rows.mean(axis=1)
        among_rows -= with_mean[:, None]
        values, vectors = _top_eigen(among_rows, count)
        basis = vectors / np.sqrt(values)
        return products.T @ basis - with_mean @ basis, basis

    def axes(self, rows: Ints, basis: Floats) -> Floats:
        """The (columns, components) directions of a fit whose rows have a mean of zero."""
        if self._gram is None:
            return basis
        return (basis.T @ (self._data if len(rows) == len(self._data) else self._data[rows])).T


def _top_eigen(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues that are not zero, with their vectors. There is always one, if only a placeholder."""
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
