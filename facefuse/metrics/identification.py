"""Ranks, from a (probes, candidates) matrix of scores in which NaN is no score."""

import numpy as np

from facefuse.arrays import Bools, Floats, Ints


def best_scores(scores: Floats, among: Bools) -> Floats:
    """Each probe's best score among these candidates, or NaN if it has none."""
    return np.fmax.reduce(np.where(among, scores, np.nan), axis=1)


def rank_credit(scores: Floats, genuine: Bools, ranks: int = 1) -> Floats:
    """(probes, ranks): whether a genuine candidate is within the first 1, 2, … `ranks`.

    A tie counts as the chance of winning a fair draw, so that constant scores give chance and not 0 or 100 %.
    """
    own = best_scores(scores, genuine)[:, None]
    ahead, tied = (scores > own).sum(axis=1), ((scores == own) & ~genuine).sum(axis=1)
    return np.where(np.isnan(own), 0, _credit(ahead, tied, ranks))


def rank_rates(scores: Floats, genuine: Bools, probes: Ints, ranks: int) -> Floats:
    """The rate at each rank from a flat list of comparisons, among the probes that have a genuine one."""
    count = int(probes.max()) + 1
    own, mated = np.full(count, np.nan), np.bincount(probes[genuine], minlength=count) > 0
    np.fmax.at(own, probes[genuine], scores[genuine])
    to_beat = own[probes]
    ahead = np.bincount(probes[scores > to_beat], minlength=count)
    tied = np.bincount(probes[(scores == to_beat) & ~genuine], minlength=count)
    credit = np.where(np.isnan(own[:, None]), 0, _credit(ahead, tied, ranks))
    return credit[mated].mean(axis=0)


def _credit(ahead: Ints, tied: Ints, ranks: int) -> Floats:
    return np.clip((np.arange(1, ranks + 1) - ahead[:, None]) / (tied[:, None] + 1), 0, 1)
