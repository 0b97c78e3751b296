"""95 % intervals from a bootstrap over people. Repeats share scans, so a test over repeats would overstate."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.evaluation.measure import COUNTS, Tally

DRAWS = 4000
ALPHA = 0.05


class Estimate(NamedTuple):
    """A figure, and its value in each draw. Figures from one `Bootstrap` are paired by their draws."""

    value: float
    draws: Floats

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    def interval(self, comparisons: int = 1) -> tuple[float, float]:
        """With Bonferroni's correction for this many comparisons."""
        draws = self.draws[~np.isnan(self.draws)]
        if np.isnan(self.value) or not len(draws):
            return np.nan, np.nan
        tail = ALPHA / 2 / comparisons
        low, high = np.quantile(draws, [tail, 1 - tail])
        return float(min(low, self.value)), float(max(high, self.value))

    def p_value(self, comparisons: int = 1) -> float:
        """Two-sided, against zero, with the same correction."""
        if np.isnan(self.value):
            return np.nan
        beyond = min((self.draws <= 1e-12).sum(), (self.draws >= -1e-12).sum())
        return float(min(2 * (beyond + 1) / (len(self.draws) + 1) * comparisons, 1))


class Bootstrap:
    """One draw of people for all repeats and methods."""

    def __init__(self, people: int, seed: int) -> None:
        drawn = np.random.default_rng([seed, 2]).multinomial(people, np.full(people, 1 / people), DRAWS)
        self._weights = np.vstack([np.ones(people), drawn]).astype(np.float32)  # the first row is the sample itself

    def rate(self, name: str, tally: Tally, value: float) -> Estimate:
        """`accuracy`, `eer`, `far` or `frr`, about its mean over the repeats."""
        counts = dict(zip(COUNTS, tally.counts.T, strict=True))
        if name == "accuracy":
            rates = self._ratio(counts["correct"], counts["probes"])
        elif name == "frr":
            rates = self._ratio(counts["false_rejects"], counts["genuine"])
        elif name == "far":
            rates = _both_sides(self._ratio(counts["false_accepts"], counts["impostor"]))
        else:
            fmr = _both_sides(self._ratio(tally.false_matches, tally.false_matches[:, :1]))
            rates = _crossing(fmr, self._ratio(tally.false_non_matches[:, :-1], tally.false_non_matches[:, -1:]))
        return Estimate(value, np.clip(value + rates[1:] - rates[0], 0, 1))

    def mean(self, values: Floats) -> Estimate:
        """The mean over people of a value that some may lack."""
        means = self._ratio(np.nan_to_num(values), ~np.isnan(values))
        return Estimate(float(means[0]), means[1:])

    def _ratio(self, top: Floats, bottom: np.ndarray) -> Floats:
        with np.errstate(invalid="ignore"):
            return (self._weights @ top.astype(np.float32)) / (self._weights @ bottom.astype(np.float32))


def error_bound(trials: float) -> float:
    """The 95 % upper bound on a rate after this many trials with no error, where a bootstrap would say zero."""
    return 1 - ALPHA ** (1 / max(trials, 1))


def _both_sides(rates: Floats) -> Floats:
    """Drawing a person draws both sides of their impostor comparisons, of which the tally gave them half."""
    return np.maximum(2 * rates - rates[0], 0)


def _crossing(fmr: Floats, fnmr: Floats) -> Floats:
    """For each row of two curves, the rate at which they meet."""
    rows = np.arange(len(fmr))
    fmr, fnmr = np.column_stack([fmr, np.zeros(len(fmr))]), np.column_stack([fnmr, np.ones(len(fmr))])
    gap = fmr - fnmr
    after = np.maximum((gap <= 0).argmax(axis=1), 1)
    share = gap[rows, after - 1] / (gap[rows, after - 1] - gap[rows, after] + 1e-30)
    return fmr[rows, after - 1] + share * (fmr[rows, after] - fmr[rows, after - 1])
