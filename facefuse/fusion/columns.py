"""Fused features as weighted sums within a level: the form of the tree's nodes and of the paper's baselines."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.fusion.matchers import cosine
from facefuse.fusion.trials import Method, Trial


class Columns(NamedTuple):
    """Column k is the sum of `weights[k]` times the sets' axes at `levels[k]`. Weights carry the sets' signs."""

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
        features, which = _zero_filled(features)[:, self.levels], which[:, self.levels]
        values = np.full(which.shape, np.nan, features.dtype)
        for pattern, weights in enumerate(self.among(patterns)):
            np.copyto(
                values, np.einsum("nks,ks->nk", features, weights), where=(which == pattern) & weights.any(axis=1)
            )
        return values

    def cosine(self, probes: Floats, means: Floats) -> Floats:
        """Compare each probe with class means that are fused as it is."""
        patterns, which = presence_patterns(probes)
        probes, which = _zero_filled(probes), which[:, self.levels]
        fused_probes, fused_means = [np.empty((len(probes), 0), np.float32)], [np.empty((len(means), 0), np.float32)]
        for pattern, weights in enumerate(self.among(patterns)):
            applies = (which == pattern) & weights.any(axis=1)
            used = applies.any(axis=0)
            levels, weights = self.levels[used], weights[used]
            fused_probes.append(np.where(applies[:, used], np.einsum("nks,ks->nk", probes[:, levels], weights), np.nan))
            fused_means.append(np.einsum("nks,ks->nk", means[:, levels], weights))
        return cosine(np.hstack(fused_probes), np.hstack(fused_means))


class ColumnMethod(Method):
    """A method whose `fit` sets `columns_`."""

    columns_: Columns

    def score(self, trial: Trial) -> Floats:
        return self.columns_.cosine(trial.probes, trial.means)

    def transform(self, features: Floats) -> Floats:
        return self.columns_.values(features)


def presence_patterns(features: Floats) -> tuple[Bools, Ints]:
    """The (patterns, sets) ways in which sets are present, and which of them each (scan, level) has."""
    bits = 1 << np.arange(features.shape[2])
    absent = np.isnan(features)
    if not absent.any():
        return np.ones((1, len(bits)), bool), np.zeros(features.shape[:2], np.int64)
    codes = ~absent @ bits
    occurs = np.bincount(codes.ravel(), minlength=1) > 0
    return np.flatnonzero(occurs)[:, None] & bits > 0, (occurs.cumsum() - 1)[codes]


def _zero_filled(features: Floats) -> Floats:
    return np.where(np.isnan(features), 0, features)
