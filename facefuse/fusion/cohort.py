"""Cohort normalization: a score in standard deviations above those that other people, the cohort, get.

z-norm compares the cohort's scans with the template, t-norm compares the probe with the cohort's templates, and s-norm
is the mean of the two.
"""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats

LEAST_COHORT = 4  # people, so that each fold of the cross-validation has two
_NO_SPREAD = 1e-7


class Moments(NamedTuple):
    """The mean and the standard deviation of the cohort's scores, for each template or for each probe."""

    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, scores: Floats, axis: int) -> "Moments":
        """Of the finite scores along the cohort's axis: NaN with fewer than two, and a spread of 1 if all are equal."""
        finite = np.isfinite(scores)
        count = finite.sum(axis, keepdims=True)
        count = np.where(count > 1, count, np.nan)
        mean = scores.sum(axis, np.float64, keepdims=True, where=finite) / count
        spread = np.sqrt(np.square(scores - mean).sum(axis, keepdims=True, where=finite) / count)
        return cls(mean.astype(scores.dtype), np.where(spread < _NO_SPREAD, 1, spread).astype(scores.dtype))


def normalized(scores: Floats, of_templates: Moments | None, of_probes: Moments | None) -> Floats:
    """(probes, templates) scores by z-norm, by t-norm, or with both kinds of moments by s-norm."""
    sides = [(scores - side.mean) / side.spread for side in (of_templates, of_probes) if side]
    return np.mean(sides, axis=0)
