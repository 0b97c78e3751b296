"""Fusion of the raw sets, before PCA. Each set comes centred and scaled to unit variance by the training scans."""

from collections.abc import Sequence

import numpy as np

from facefuse.arrays import Floats
from facefuse.features.lda import mean_present


def standardized(data: Floats, training: Floats) -> Floats:
    """One scale for the whole set, so that its columns keep their proportions. An empty cell gets the mean."""
    mean = mean_present(training)
    return np.nan_to_num(data - mean) / (np.sqrt(np.square(np.nan_to_num(training - mean)).mean()) or 1)


def sum_sets(sets: Sequence[Floats]) -> Floats:
    """Pixel by pixel. Tables of different widths are lined up at their first column."""
    total = np.zeros((len(sets[0]), max(data.shape[1] for data in sets)), np.result_type(*sets))
    for data in sets:
        total[:, : data.shape[1]] += data
    return total


def join_sets(sets: Sequence[Floats]) -> Floats:
    return np.hstack(sets)
