"""Score normalization: each rule maps (comparisons, systems) development scores to a centre and a scale a system."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.metrics.rates import AS_GOOD_AS_INFINITE


def _z_score(scores: Floats) -> tuple[float, float]:
    return scores.mean(), scores.std()


def _min_max(scores: Floats) -> tuple[float, float]:
    return float(scores.min()), float(np.ptp(scores))


def _median_mad(scores: Floats) -> tuple[float, float]:
    median = np.median(scores)
    return float(median), float(np.median(np.abs(scores - median)) or scores.std())


NORMALIZATIONS: dict[str, Callable[[Floats], tuple[float, float]]] = {
    "z-score": _z_score,
    "min-max": _min_max,
    "median-mad": _median_mad,
    "tanh": _z_score,
}


class Normalizer(NamedTuple):
    """Puts the scores of several systems on one scale. Each array has an item for each system."""

    rule: str
    centre: Floats
    scale: Floats
    # Of the finite development scores:
    lowest: Floats
    highest: Floats
    spread: Floats

    @classmethod
    def fit(cls, rule: str, scores: Floats) -> "Normalizer":
        """Learn the scale from the finite ones of these (comparisons, systems) development scores."""
        systems = []
        for column in scores.T:
            finite = column[np.abs(column) < AS_GOOD_AS_INFINITE]
            if len(finite):
                centre, scale = NORMALIZATIONS[rule](finite)
                systems.append((centre, scale or 1, finite.min(), finite.max(), finite.std() or 1))
            else:
                systems.append((0, 1, 0, 0, 1))
        return cls(rule, *np.array(systems, float).T)

    def __call__(self, scores: Floats) -> Floats:
        """The normalized scores, all finite but for NaN."""
        normal = np.clip((self._bounded(scores) - self.centre) / self.scale, -1e6, 1e6)
        return 0.5 * (np.tanh(0.01 * normal) + 1) if self.rule == "tanh" else normal

    def _bounded(self, scores: Floats) -> Floats:
        """An infinite score goes one standard deviation beyond all others: the most extreme, but not overwhelming."""
        infinite = np.abs(scores) >= AS_GOOD_AS_INFINITE
        if not infinite.any():
            return scores
        finite = np.where(infinite, np.nan, scores)
        lowest = np.fmin(self.lowest, np.fmin.reduce(finite)) - self.spread
        highest = np.fmax(self.highest, np.fmax.reduce(finite)) + self.spread
        return np.clip(scores, lowest, highest)
