"""Fusion of the raw sets, before PCA. Each set comes centred and scaled to unit variance by the training scans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.features.lda import mean_present


class Standardizer(NamedTuple):
    """One scale for a whole set, so that its columns keep their proportions."""

    mean: Floats
    spread: float

    @classmethod
    def fit(cls, training: Floats) -> "Standardizer":
        """From the set's (training scans, columns)."""
        mean = mean_present(training)
        return cls(mean, float(np.sqrt(np.square(np.nan_to_num(training - mean)).mean())) or 1.0)

    def __call__(self, data: Floats) -> Floats:
        """An empty cell gets the mean."""
        return np.nan_to_num(data - self.mean) / self.spread


def sum_sets(sets: Sequence[Floats]) -> Floats:
    """Pixel by pixel. Tables of different widths are lined up at their first column."""
    total = np.zeros((len(sets[0]), max(data.shape[1] for data in sets)), np.result_type(*sets))
    for data in sets:
        total[:, : data.shape[1]] += data
    return total


def join_sets(sets: Sequence[Floats]) -> Floats:
    """Side by side."""
    return np.hstack(sets)
