"""The score fusion that the `best` and `rgbd` presets recommend."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import mean_present
from facefuse.fusion.normalize import Normalizer
from facefuse.fusion.score import ScoreSum
from facefuse.fusion.trials import Development

# Before any training scan is seen, the face model counts as much as this many people's scores would.
_PRIOR_PEOPLE = 20
# How far the correlations are shrunk to zero: among the shape's systems, and between their blend and appearance.
_SHRINKAGE, _APPEARANCE_SHRINKAGE = 0.2, 0.6
# A system that has only this many genuine scores is believed by half.
_DOUBTFUL_SCORES = 5


class Blend(ScoreSum):
    """A weighted mean of the scores present, by Fisher's discriminant with no negative weight.

    Unlike `ScoreSum`, it gives little to a system that only repeats a better one. Where the face model is among the
    systems, the weights lean towards it alone, and the more so the fewer people train.

    Shape is blended first, and appearance then adds its evidence. So a comparison that lacks a picture gets the very
    score that shape alone gives it.
    """

    appearance_sets: Sequence[int] = ()  # their positions among the feature sets
    _appearance: Sequence[int] = ()  # the systems that are added to the blend of the others
    _trusted: int | None = None
    _people = 0

    def fit(self, development: Development) -> Self:
        matchers = development.matchers
        shape_sets = [index for index in range(development.sets) if index not in self.appearance_sets]
        if shape_sets:
            systems = range(development.sets * len(matchers))
            self._appearance = [system for system in systems if system // len(matchers) in self.appearance_sets]
        face_model = [position for position, index in enumerate(shape_sets) if index in development.folds[0].own_scores]
        if face_model and "cosine" in matchers:
            self._trusted = face_model[0] * len(matchers) + matchers.index("cosine")
        self._people = int(development.scan_labels.max()) + 1
        return super().fit(development)

    def learn(self, scores: Floats, genuine: Bools) -> None:
        self.weights_ = self._weights(_Gaussians.fit(self._shape(scores), genuine, _SHRINKAGE))
        if self._appearance:
            self.joint_ = _Gaussians.fit(self._blend_and_appearance(scores), genuine, _APPEARANCE_SHRINKAGE)
            counts = (~np.isnan(scores[genuine][:, self._appearance])).sum(axis=0)
            self.joint_.lead[1:] *= counts / (counts + _DOUBTFUL_SCORES)

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        if not self._appearance:
            return super().combine(scores, attempts)
        return self.joint_.in_terms_of_first(self._blend_and_appearance(scores))

    def stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"matchers": self.matchers_, "weights": self.weights_}
        stored["normalizer"] = self.normalizer_._asdict()
        if self._appearance:
            stored |= {"appearance": self._appearance, "joint": self.joint_._asdict()}
        return stored

    def restore(self, stored: dict[str, Any]) -> None:
        self.matchers_, self.weights_, self.learnt_ = tuple(stored["matchers"]), stored["weights"], True
        self.normalizer_ = Normalizer(**stored["normalizer"])
        if "appearance" in stored:
            self._appearance, self.joint_ = stored["appearance"], _Gaussians(**stored["joint"])

    def _weights(self, systems: "_Gaussians") -> np.ndarray:
        weights = systems.discriminant(np.ones(len(systems.lead), bool))
        weights /= weights.sum() or 1
        if self._trusted is not None:
            share = _PRIOR_PEOPLE / (_PRIOR_PEOPLE + self._people)
            weights *= 1 - share
            weights[self._trusted] += share
        # A system with no weight still stands in where all the others are missing.
        return (weights + 1e-6 * np.maximum(systems.lead, 1e-3)) / systems.spread

    def _shape(self, scores: Floats) -> Floats:
        return np.delete(scores, self._appearance, axis=1) if self._appearance else scores

    def _blend_and_appearance(self, scores: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            blended = super().combine(self._shape(scores), np.empty(0, int))
        return np.column_stack([blended, scores[:, self._appearance]])


class _Gaussians(NamedTuple):
    """Several systems' genuine and impostor scores, as two normal distributions with one covariance."""

    middle: Floats  # between the two kinds
    spread: Floats  # within a kind
    lead: Floats  # of the genuine scores, in those spreads
    correlations: Floats

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, shrinkage: float) -> "_Gaussians":
        kinds = [scores[kind] for kind in (genuine, ~genuine)]
        high, low = means = [mean_present(each) for each in kinds]
        deviations = [each - mean for each, mean in zip(kinds, means, strict=True)]
        spread = np.sqrt(sum(mean_present(each**2) for each in deviations) / 2) + 1e-12
        standard = [np.nan_to_num(each) / spread for each in deviations]
        correlations = np.mean([each.T @ each / len(each) for each in standard], axis=0)
        # Missing scores would pass for scores that hardly vary.
        correlations += np.diag(1 - correlations.diagonal())
        shrunk = (1 - shrinkage) * correlations + shrinkage * np.eye(len(spread))
        return cls((high + low) / 2, spread, (high - low) / spread, shrunk)

    def discriminant(self, present: Bools) -> Floats:
        """Fisher's weights for these systems. The one with the most negative weight is dropped until none has."""
        weights, kept = np.zeros(len(self.lead)), np.flatnonzero(present & (self.lead > 0))
        while len(kept):
            found = np.linalg.solve(self.correlations[np.ix_(kept, kept)], self.lead[kept])
            if found.min() >= 0:
                weights[kept] = found
                break
            kept = np.delete(kept, found.argmin())
        return weights

    def in_terms_of_first(self, scores: Floats) -> Floats:
        """For each row, the score that the first system alone would need for the likelihood ratio of those present."""
        present = ~np.isnan(scores)
        patterns = present @ (1 << np.arange(scores.shape[1]))
        fused, per_nat = scores[:, 0].copy(), self.spread[0] / max(self.lead[0], 1e-3)
        for pattern in np.unique(patterns[patterns > 1]):
            rows = patterns == pattern
            weights = self.discriminant(present[rows.argmax()]) / self.spread
            fused[rows] = self.middle[0] + per_nat * (np.nan_to_num(scores[rows] - self.middle) @ weights)
        return fused
