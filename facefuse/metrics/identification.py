"""Ranks, from a (probes, candidates) matrix of scores in which NaN is no score."""

import numpy as np

from facefuse.arrays import Bools, Floats


def best_scores(scores: Floats, among: Bools) -> Floats:
    """Each probe's best score among these candidates, or NaN if it has none."""
    return np.fmax.reduce(np.where(among, scores, np.nan), axis=1)


def rank_credit(scores: Floats, genuine: Bools, ranks: int = 1) -> Floats:
    """(probes, ranks): whether a genuine candidate is within the first 1, 2, … `ranks`.

    A tie counts as the chance of winning a fair draw, so that constant scores give chance and not 0 or 100 %.
    """
    own = best_scores(scores, genuine)[:, None]
    ahead, tied = (scores > own).sum(axis=1), ((scores == own) & ~genuine).sum(axis=1)
    credit = (np.arange(1, ranks + 1) - ahead[:, None]) / (tied[:, None] + 1)
    return np.clip(credit, 0, 1) * ~np.isnan(own)
