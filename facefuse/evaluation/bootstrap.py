"""95 % intervals from a bootstrap over people. Repeats share scans, so a test over repeats alone would overstate."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.metrics.cost import EQUAL_COSTS, Costs

DRAWS = 4000
ALPHA = 0.05
_NORMAL_QUANTILE = NormalDist().inv_cdf(1 - ALPHA / 2)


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

    def as_difference(self, comparisons: int = 1) -> dict[str, float]:
        """The columns of comparisons.csv that describe it."""
        low, high = self.interval(comparisons)
        return {
            "difference": self.value,
            "low": low,
            "high": high,
            "p_adjusted": self.p_value(comparisons),
            "comparisons": comparisons,
            "significant": low > 0 or high < 0,
        }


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
        self._weights = np.ones((1 + DRAWS, people), np.float32)  # the first row is the sample itself
        for rows in np.array_split(self._weights[1:], 20):  # the draws come as integers of twice the size
            rows[:] = rng.multinomial(people, np.full(people, 1 / people), len(rows))
        self._repeat_weights = rng.multinomial(repeats, np.full(repeats, 1 / repeats), DRAWS) / repeats
        self._normal = rng.standard_normal(DRAWS)

    def rate(
        self, name: str, counts: SubjectCounts, by_repeat: Floats, far: float | None = None, costs: Costs = EQUAL_COSTS
    ) -> Estimate:
        """A column of results.csv, about its mean over the repeats. `far` and `costs` are those of `decision`.

        It may be `accuracy`, `eer`, `far`, `frr`, `dcf`, `min_dcf`, or one of `fnmr_at_…` and `tar_at_…`.
        """
        repeats = len(by_repeat)
        if name in ("far", "frr", "dcf"):
            of_far, of_frr = self._at_threshold(counts, repeats, far, costs)
            deviations = {"far": of_far, "frr": of_frr, "dcf": costs.of(of_far, of_frr)}[name]
        else:
            rates = self._without_threshold(name, counts, costs)
            deviations = rates[1:] - rates[0]
        deviations += self._normal * _refit_spread(name, counts, repeats)
        deviations *= _small_sample_factor(int(np.count_nonzero(counts.genuine)))
        most = costs.of(1.0, 1.0) if name.endswith("dcf") else 1
        return Estimate(float(by_repeat.mean()), np.clip(self._repeat_weights @ by_repeat + deviations, 0, most))

    def group_rate(
        self, errors: Floats, comparisons: Floats, people: int, repeats: int, of_impostors: bool
    ) -> tuple[float, float, float]:
        """The error rate of a group of so many people, and its interval, from each person's counts in all repeats."""
        if not comparisons.any():
            return np.nan, np.nan, np.nan
        rate = float(errors.sum() / comparisons.sum())
        if people < 2:  # one person says nothing of how people differ
            return rate, np.nan, np.nan
        rates = self._ratio(errors, comparisons)
        rates = _both_sides(rates) if of_impostors else rates
        low, high = Estimate(rate, np.clip(rate + (rates[1:] - rate) * _small_sample_factor(people), 0, 1)).interval()
        # Repeats share scans, so only one repeat's comparisons count as independent, or else one for each person.
        least, most = _binomial_interval(rate, max(comparisons.sum() / repeats, people))
        return rate, min(low, least), max(high, most)

    def mean(self, values: Floats) -> Estimate:
        """The mean over people of a value that some may lack."""
        means = self._ratio(np.nan_to_num(values), ~np.isnan(values))
        return Estimate(float(means[0]), means[1:])

    def _without_threshold(self, name: str, counts: SubjectCounts, costs: Costs) -> Floats:
        """A figure that needs no threshold, in the sample and then in each draw."""
        if name == "accuracy":
            return self._ratio(counts.correct, counts.probes)
        figure, _, target = name.partition("_at_")
        if figure in ("eer", "fnmr"):
            curves = self._curves(counts.false_matches, counts.false_non_matches)
        else:
            curves = self._curves_with_failures(counts)
        if figure == "min_dcf":
            # A minimum flatters the scores that chose it. So each draw is judged at the sample's best threshold, and
            # also pays what its own best threshold would cost the sample.
            by_step = costs.of(*curves)
            return by_step[:, by_step[0].argmin()] + by_step[0, by_step.argmin(axis=1)] - by_step[0].min()
        if figure == "eer":
            return _at(curves.fmr, curves.position(curves.fmr - curves.fnmr))
        misses = _at(curves.fnmr, curves.position(curves.fmr - float(target)))
        return 1 - misses if figure == "tar" else misses

    def _at_threshold(
        self, counts: SubjectCounts, repeats: int, target: float | None, costs: Costs
    ) -> tuple[Floats, Floats]:
        """How far each draw's FAR and FRR are from the sample's, if its threshold is set on its development scores."""
        far = _both_sides(self._ratio(counts.false_accepts, counts.impostor))
        frr = self._ratio(counts.false_rejects, counts.genuine)
        if np.isnan(counts.false_matches).all():
            far[1:] += self._normal * _spread_of_a_vote(far[0], counts.genuine.sum() / repeats)
        elif counts.development_false_matches.any() and counts.development_false_non_matches.any():
            development = self._curves(counts.development_false_matches, counts.development_false_non_matches)
            if costs == EQUAL_COSTS:
                positions = development.position(development.fmr - (target or development.fnmr))
            else:
                positions = costs.of(*development).argmin(axis=1)
            test = self._curves(counts.false_matches, counts.false_non_matches)
            for rates, curve in (far, test.fmr[0]), (frr, test.fnmr[0]):
                rates += np.interp(positions, np.arange(len(curve)), curve)
        return far[1:] - far[0], frr[1:] - frr[0]

    def _curves(self, false_matches: Floats, false_non_matches: Floats) -> _Curves:
        fmr = _both_sides(self._ratio(false_matches, false_matches[:, :1]))
        fnmr = self._ratio(false_non_matches, false_non_matches[:, -1:])
        return _Curves(np.column_stack([fmr, np.zeros(len(fmr))]), fnmr)

    def _curves_with_failures(self, counts: SubjectCounts) -> _Curves:
        """FAR and FRR in place of FMR and FNMR."""
        failed = counts.genuine[:, None] - counts.false_non_matches[:, -1:]
        fmr, frr = self._curves(counts.false_matches, counts.false_non_matches + failed)
        return _Curves(fmr * counts.false_matches[:, 0].sum() / max(counts.impostor.sum(), 1), frr)

    def _ratio(self, top: Floats, bottom: np.ndarray) -> Floats:
        with np.errstate(invalid="ignore"):
            return (self._weights @ top.astype(np.float32)) / (self._weights @ bottom.astype(np.float32))


def rate_interval(name: str, estimate: Estimate, counts: SubjectCounts, repeats: int) -> tuple[float, float]:
    """A rate's interval reaches at least as far as the binomial one, which a bootstrap of few errors does not."""
    low, high = estimate.interval()
    trials = {"accuracy": counts.probes, "far": counts.impostor}.get(name, counts.genuine).sum() / repeats
    no_errors = 1 - ALPHA ** (1 / max(trials, 1))
    if name.startswith(("accuracy", "tar")):
        return min(low, 1 - no_errors), high
    # A cost may be all false accepts, with no false reject to show how far it could rise.
    return low, max(high, no_errors + estimate.value if name.endswith("dcf") else no_errors)


def _binomial_interval(rate: float, trials: float) -> tuple[float, float]:
    """Wilson's interval, which holds for independent trials even where errors are few."""
    added = _NORMAL_QUANTILE**2
    middle = (rate * trials + added / 2) / (trials + added)
    reach = _NORMAL_QUANTILE * np.sqrt(rate * (1 - rate) * trials + added / 4) / (trials + added)
    return float(np.clip(middle - reach, 0, rate)), float(np.clip(middle + reach, rate, 1))


def _refit_spread(name: str, counts: SubjectCounts, repeats: int) -> float:
    """The standard deviation that a method's luck in training adds to a mean. Each error rate moves as the EER does."""
    of_accuracy, of_eer = np.nan_to_num(np.sqrt(counts.refit_variance) / repeats)
    spreads = {"accuracy": -of_accuracy, "tar": -of_eer, "dcf": 2 * of_eer, "min_dcf": 2 * of_eer}
    return float(spreads.get(name.partition("_at_")[0], of_eer))


def _spread_of_a_vote(far: float, genuine: float) -> float:
    """How much the voters' thresholds move the FAR of a vote, which has no curve along which to move them.

    An equal-error threshold shifts the FMR by half of the binomial error in the FNMR on which it was set. One that is
    set for a target FAR shifts it by less.
    """
    return float(0.5 * np.sqrt(far * (1 - far) / genuine))


def _small_sample_factor(people: int) -> float:
    """A bootstrap of few people varies too little. This widens it to Student's interval."""
    from scipy.special import stdtrit

    freedom = max(people - 1, 1)
    return float(np.sqrt(1 + 1 / freedom) * stdtrit(freedom, 1 - ALPHA / 2) / _NORMAL_QUANTILE)


def _both_sides(rates: Floats) -> Floats:
    """Drawing a person draws both sides of their impostor comparisons, of which the counts gave them half."""
    return np.maximum(2 * rates - rates[0], 0)


def _at(curves: Floats, positions: Floats) -> Floats:
    """Each row's value at its own fractional step."""
    rows, before = np.arange(len(curves)), np.nan_to_num(positions).astype(int).clip(0, curves.shape[1] - 2)
    return curves[rows, before] + (positions - before) * (curves[rows, before + 1] - curves[rows, before])
