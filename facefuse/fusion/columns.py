"""Fused features as weighted sums within a level: the form of the tree's nodes and of the paper's baselines."""

from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.fusion.matchers import cosine
from facefuse.fusion.trials import Method, Trial
from facefuse.kernel import kernel


class Columns(NamedTuple):
    """Column k is the sum of `weights[k]` times the sets' components at `levels[k]`."""

    levels: Ints
    weights: Floats  # (columns, sets)
    fallback: Floats  # (columns, sets): the weights for a scan that lacks every set of `weights`

    def among(self, patterns: Bools) -> Floats:
        """(patterns, columns, sets): the weights, rescaled over the sets present in each pattern."""
        weights, fallback = self.weights * patterns[:, None], self.fallback * patterns[:, None]
        weights = np.where(weights.any(axis=2, keepdims=True), weights, fallback)
        return (weights / np.maximum(np.abs(weights).sum(axis=2, keepdims=True), 1e-30)).astype(np.float32)

    def values(self, features: Floats) -> Floats:
        """(scans, columns); NaN where a scan has nothing for a column."""
        patterns, which = presence_patterns(features)
        return _sums(np.ascontiguousarray(features), self.levels, self.among(patterns), which)

    def cosine(self, probes: Floats, means: Floats) -> Floats:
        """Compare each probe with class means that are fused as it is."""
        patterns, which = presence_patterns(probes)
        weights, means = self.among(patterns), np.ascontiguousarray(means)
        values = _sums(np.ascontiguousarray(probes), self.levels, weights, which)
        # Each column appears once for each pattern that some probe has at its level.
        applies = (which[:, None, self.levels] == np.arange(len(patterns))[:, None]) & weights.any(axis=2)
        pattern, column = np.nonzero(applies.any(axis=0))
        one_pattern = np.zeros(means.shape[:2], np.int64)
        fused_means = _sums(means, self.levels[column], weights[None, pattern, column], one_pattern)
        return cosine(np.where(applies[:, pattern, column], values[:, column], np.nan), fused_means)


class ColumnMethod(Method):
    """A method whose `fit` sets `columns_`."""

    columns_: Columns

    def score(self, trial: Trial) -> Floats:
        return self.columns_.cosine(trial.probes, trial.means)

    def transform(self, features: Floats) -> Floats:
        return self.columns_.values(features)

    def stored(self) -> dict[str, Any]:
        return self.columns_._asdict()

    def restore(self, stored: dict[str, Any]) -> None:
        self.columns_ = Columns(**stored)


def presence_patterns(features: Floats) -> tuple[Bools, Ints]:
    """The (patterns, sets) ways in which sets are present, and which of them each (scan, level) has."""
    bits = 1 << np.arange(features.shape[2])
    absent = np.isnan(features)
    if not absent.any():
        return np.ones((1, len(bits)), bool), np.zeros(features.shape[:2], np.int64)
    of_cells = np.zeros(features.shape[:2], np.int64)
    for index, bit in enumerate(bits):
        of_cells += ~absent[..., index] * bit
    # Most scans are like the first, and sorting the few others is enough.
    codes = np.union1d(of_cells[0], of_cells[of_cells != of_cells[0]])
    return codes[:, None] & bits > 0, codes.searchsorted(of_cells)


@kernel
def _sums(features: Floats, levels: Ints, weights: Floats, which: Ints) -> Floats:
    """(scans, columns), by the weights of each scan's pattern; NaN where those are all zero."""
    values = np.empty((len(features), len(levels)), features.dtype)
    for n in range(len(features)):
        for k in range(len(levels)):
            level = np.uint64(levels[k])
            pattern, total, used = np.uint64(which[n, level]), 0.0, False
            for s in range(features.shape[2]):
                if weights[pattern, k, s]:
                    total, used = total + weights[pattern, k, s] * features[n, level, s], True
            values[n, k] = total if used else np.nan
    return values
