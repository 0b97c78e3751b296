"""95 % intervals from a bootstrap over people. Repeats share scans, so a test over repeats alone would overstate."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.evaluation.subject_counts import SubjectCounts

DRAWS = 4000
ALPHA = 0.05


class Estimate(NamedTuple):
    """A figure, and its value in each draw. Figures from one `Bootstrap` are paired by their draws."""

    value: float
    draws: Floats

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference."""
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


class _Curves(NamedTuple):
    """(1 + draws, steps) error rates at rising thresholds. The first row is the sample itself."""

    fmr: Floats
    fnmr: Floats

    def position(self, gap: Floats) -> Floats:
        """For each row, the fractional step at which a falling function of the two rates reaches zero."""
        rows, crossed = np.arange(len(gap)), gap <= 0
        crossed[:, -1] = True
        after = np.maximum(crossed.argmax(axis=1), 1)
        before = gap[rows, after - 1]
        return after - 1 + np.clip(before / (before - gap[rows, after] + 1e-30), 0, 1)


class Bootstrap:
    """One draw of people, and of repeats, for all the methods."""

    def __init__(self, people: int, repeats: int, seed: int) -> None:
        rng = np.random.default_rng([seed, 2])
        drawn = rng.multinomial(people, np.full(people, 1 / people), DRAWS)
        self._weights = np.vstack([np.ones(people), drawn]).astype(np.float32)  # the first row is the sample itself
        self._repeat_weights = rng.multinomial(repeats, np.full(repeats, 1 / repeats), DRAWS) / repeats
        self._normal = rng.standard_normal(DRAWS)

    def rate(self, name: str, counts: SubjectCounts, by_repeat: Floats, far: float | None = None) -> Estimate:
        """`accuracy`, `eer`, `far` or `frr`, about its mean over the repeats. `far` is the threshold's target."""
        if name == "accuracy":
            rates = self._ratio(counts.correct, counts.probes)
        elif name == "eer":
            curves = self._curves(counts.false_matches, counts.false_non_matches)
            rates = _at(curves.fmr, curves.position(curves.fmr - curves.fnmr))
        elif name == "frr":
            rates = self._ratio(counts.false_rejects, counts.genuine)
        else:
            rates = _both_sides(self._ratio(counts.false_accepts, counts.impostor))
        deviations = rates[1:] - rates[0]
        if name in ("far", "frr"):
            deviations += self._threshold_effect(name, counts, far)
        if name == "far" and np.isnan(counts.false_matches).all():
            deviations += self._normal * _spread_of_a_vote(rates[0], counts.genuine.sum() / len(by_repeat))
        deviations += self._normal * _refit_spread(name, counts, len(by_repeat))
        deviations *= _small_sample_factor(int(np.count_nonzero(counts.genuine)))
        return Estimate(float(by_repeat.mean()), np.clip(self._repeat_weights @ by_repeat + deviations, 0, 1))

    def mean(self, values: Floats) -> Estimate:
        """The mean over people of a value that some may lack."""
        means = self._ratio(np.nan_to_num(values), ~np.isnan(values))
        return Estimate(float(means[0]), means[1:])

    def _threshold_effect(self, name: str, counts: SubjectCounts, far: float | None) -> Floats:
        """How the rate would change if the threshold were set again on the drawn people's development scores."""
        test = self._curves(counts.false_matches, counts.false_non_matches)
        development = self._curves(counts.development_false_matches, counts.development_false_non_matches)
        if np.isnan(test.fmr[0, 0] + development.fmr[0, 0] + development.fnmr[0, 0]):
            return np.zeros(DRAWS)
        positions = development.position(development.fmr - (far or development.fnmr))
        curve = (test.fmr if name == "far" else test.fnmr)[0]
        rates = np.interp(positions, np.arange(len(curve)), curve)
        return rates[1:] - rates[0]

    def _curves(self, false_matches: Floats, false_non_matches: Floats) -> _Curves:
        fmr = _both_sides(self._ratio(false_matches, false_matches[:, :1]))
        fnmr = self._ratio(false_non_matches, false_non_matches[:, -1:])
        return _Curves(np.column_stack([fmr, np.zeros(len(fmr))]), fnmr)

    def _ratio(self, top: Floats, bottom: np.ndarray) -> Floats:
        with np.errstate(invalid="ignore"):
            return (self._weights @ top.astype(np.float32)) / (self._weights @ bottom.astype(np.float32))


def rate_interval(name: str, estimate: Estimate, counts: SubjectCounts, repeats: int) -> tuple[float, float]:
    """A rate's interval reaches at least as far as the binomial one, which a bootstrap of few errors does not."""
    low, high = estimate.interval()
    trials = {"accuracy": counts.probes, "far": counts.impostor}.get(name, counts.genuine).sum() / repeats
    no_errors = 1 - ALPHA ** (1 / max(trials, 1))
    return (min(low, 1 - no_errors), high) if name == "accuracy" else (low, max(high, no_errors))


def _refit_spread(name: str, counts: SubjectCounts, repeats: int) -> float:
    """The standard deviation that a method's luck in training adds to a mean rate. FAR and FRR move as the EER does."""
    of_accuracy, of_eer = np.sqrt(counts.refit_variance) / repeats
    return float(np.nan_to_num({"accuracy": -of_accuracy}.get(name, of_eer)))


def _spread_of_a_vote(far: float, genuine: float) -> float:
    """How much the voters' thresholds move the FAR of a vote, which has no curve along which to move them.

    An equal-error threshold shifts the FMR by half of the binomial error in the FNMR on which it was set. One that is
    set for a target FAR shifts it by less.
    """
    return float(0.5 * np.sqrt(far * (1 - far) / genuine))


def _small_sample_factor(people: int) -> float:
    """A bootstrap of few people varies too little. This widens it to Student's interval, by a series for his t."""
    freedom = max(people - 1, 1)
    return float(np.sqrt(1 + 1 / freedom) * (1 + 1.21 / freedom + 1.44 / freedom**2))


def _both_sides(rates: Floats) -> Floats:
    """Drawing a person draws both sides of their impostor comparisons, of which the counts gave them half."""
    return np.maximum(2 * rates - rates[0], 0)


def _at(curves: Floats, positions: Floats) -> Floats:
    """Each row's value at its own fractional step."""
    rows, before = np.arange(len(curves)), np.nan_to_num(positions).astype(int).clip(0, curves.shape[1] - 2)
    return curves[rows, before] + (positions - before) * (curves[rows, before + 1] - curves[rows, before])
