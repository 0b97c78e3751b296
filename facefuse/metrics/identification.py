"""Ranks. NaN is no score. A tie counts as the chance of winning a fair draw, so constant scores give chance."""

import numpy as np

from facefuse.arrays import Bools, Floats, Ints


class Ranking:
    """Where each probe's own person ranks, from a flat list of comparisons. `probes` numbers the probe of each."""

    def __init__(self, scores: Floats, genuine: Bools, probes: Ints, count: int = 0) -> None:
        count = count or int(probes.max()) + 1
        self.mated = np.bincount(probes[genuine], minlength=count) > 0
        self.own_scores = np.full(count, np.nan, scores.dtype)  # the best, if there are several
        np.fmax.at(self.own_scores, probes[genuine], scores[genuine])
        to_beat = self.own_scores[probes]
        self._ahead = np.bincount(probes[scores > to_beat], minlength=count)
        self._tied = np.bincount(probes[(scores == to_beat) & ~genuine], minlength=count)

    def credit(self, ranks: int) -> Floats:
        """(probes, ranks): whether the own person is within the first 1, 2, … `ranks`."""
        return rank_credit(self.own_scores, self._ahead, self._tied, ranks)


def rank_credit(own_scores: Floats, ahead: Ints, tied: Ints, ranks: int) -> Floats:
    """`Ranking.credit`, from each probe's genuine score and the numbers of impostors who beat it and who tie."""
    won = np.clip((np.arange(1, ranks + 1) - ahead[:, None]) / (tied[:, None] + 1), 0, 1)
    return np.where(np.isnan(own_scores[:, None]), 0, won)


def rank_rates(scores: Floats, genuine: Bools, probes: Ints, ranks: int) -> Floats:
    """The rate at each rank, among the probes that have a genuine comparison."""
    ranking = Ranking(scores, genuine, probes)
    return ranking.credit(ranks)[ranking.mated].mean(axis=0)


def rank_one_credit(scores: Floats, own_columns: Ints) -> Floats:
    """For each mated probe of a (probes, candidates) matrix, whether it ranks first. The others' column is -1."""
    own = scores[np.arange(len(scores)), own_columns]
    ahead, tied = (np.count_nonzero(compare(scores, own[:, None]), axis=1) for compare in (np.greater, np.equal))
    return rank_credit(own, ahead, np.maximum(tied - 1, 0), 1)[own_columns >= 0, 0]
