"""Score normalization: each rule maps (comparisons, systems) development scores to a centre and a scale a system."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats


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
    rule: str
    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, rule: str, scores: Floats) -> "Normalizer":
        columns = (column[np.isfinite(column)] for column in scores.T)
        centre, scale = np.array(
            [NORMALIZATIONS[rule](column) if len(column) else (0, 1) for column in columns], float
        ).T
        return cls(rule, centre, np.where(scale > 0, scale, 1))

    def __call__(self, scores: Floats) -> Floats:
        normal = np.clip((scores - self.centre) / self.scale, -1e6, 1e6)
        return 0.5 * (np.tanh(0.01 * normal) + 1) if self.rule == "tanh" else normal
