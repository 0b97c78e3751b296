"""The score fusion that the `best` preset recommends."""

from typing import Any, Self

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.features.lda import mean_present
from facefuse.fusion.normalize import Normalizer
from facefuse.fusion.score import ScoreSum
from facefuse.fusion.trials import Development

# Before any training scan is seen, the face model counts as much as this many people's scores would.
_PRIOR_PEOPLE = 20
_SHRINKAGE = 0.2


class Blend(ScoreSum):
    """A weighted mean of the scores present, by Fisher's discriminant with no negative weight.

    Unlike `ScoreSum`, it gives little to a system that only repeats a better one. Where the face model is among the
    systems, the weights lean towards it alone, and the more so the fewer people train.
    """

    _trusted: int | None = None
    _people = 0

    def fit(self, development: Development) -> Self:
        if (with_own := list(development.folds[0].own_scores)) and "cosine" in development.matchers:
            self._trusted = with_own[0] * len(development.matchers) + development.matchers.index("cosine")
        self._people = development.folds[0].classes
        return super().fit(development)

    def learn(self, scores: Floats, genuine: Bools) -> None:
        super().learn(scores, genuine)
        kinds = [scores[kind] for kind in (genuine, ~genuine)]
        lead = (mean_present(kinds[0]) - mean_present(kinds[1])) / self.spread_
        deviations = [np.nan_to_num(each - mean_present(each)) / self.spread_ for each in kinds]
        covariance = sum(each.T @ each / len(each) for each in deviations) / 2
        weights = _discriminant(lead, (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.eye(len(lead)))
        if self._trusted is not None:
            share = _PRIOR_PEOPLE / (_PRIOR_PEOPLE + self._people)
            weights *= 1 - share
            weights[self._trusted] += share
        # A system with no weight still stands in where all the others are missing.
        self.weights_ = (weights + 1e-6 * np.maximum(lead, 1e-3)) / self.spread_

    def stored(self) -> dict[str, Any]:
        return {"matchers": self.matchers_, "normalizer": self.normalizer_._asdict(), "weights": self.weights_}

    def restore(self, stored: dict[str, Any]) -> None:
        self.matchers_, self.weights_, self.learnt_ = tuple(stored["matchers"]), stored["weights"], True
        self.normalizer_ = Normalizer(**stored["normalizer"])


def _discriminant(lead: Floats, covariance: Floats) -> Floats:
    """Fisher's weights, which add up to one. The system with the most negative weight is dropped until none has."""
    weights, kept = np.zeros(len(lead)), np.flatnonzero(lead > 0)
    while len(kept):
        found = np.linalg.solve(covariance[np.ix_(kept, kept)], lead[kept])
        if found.min() >= 0:
            weights[kept] = found / found.sum()
            break
        kept = np.delete(kept, found.argmin())
    return weights
