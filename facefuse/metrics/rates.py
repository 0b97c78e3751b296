"""Exact error rates, and the thresholds that give them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facefuse.arrays import Bools, Floats, Ints

FMR_TARGETS = (0.01, 0.001, 0.0001)
# Some systems write the largest number that they can in place of infinity.
AS_GOOD_AS_INFINITE = 1e38
_MOST_CONVERTED = 100_000  # scores in single precision save memory, but each look-up among them takes longer


class Rates(NamedTuple):
    """FMR and FNMR are among valid scores. FAR and FRR count each failed comparison as a reject."""

    fmr: float
    fnmr: float
    far: float
    frr: float
    false_matches: int
    false_non_matches: int


class Scores:
    """The genuine and impostor scores of one system. Higher means more alike, and NaN is a failed comparison."""

    def __init__(self, genuine: ArrayLike, impostor: ArrayLike) -> None:
        self._take(*(np.sort(side, axis=None).astype(np.float64, copy=False) for side in (genuine, impostor)))

    @classmethod
    def of_labelled(cls, scores: Floats, genuine: Bools) -> "Scores":
        """From the scores of both kinds together, and whether each is genuine."""
        return cls(scores[genuine], scores[~genuine])

    @classmethod
    def of_sorted(cls, genuine: Floats, impostor: Floats) -> "Scores":
        """From arrays of one type that are sorted already. Large ones are not copied, and keep their precision."""
        scores, kind = cls.__new__(cls), impostor.dtype if len(impostor) > _MOST_CONVERTED else np.float64
        scores._take(genuine.astype(kind, copy=False), impostor.astype(kind, copy=False))
        return scores

    def _take(self, genuine: Floats, impostor: Floats) -> None:
        # NaN sorts last.
        self.genuine, self.impostor = (side[: int(_at_most(side, np.inf))] for side in (genuine, impostor))
        self.failed_genuine, self.failed_impostor = len(genuine) - len(self.genuine), len(impostor) - len(self.impostor)

    @property
    def complete(self) -> bool:
        """Whether there are valid scores of both kinds."""
        return len(self.genuine) > 0 and len(self.impostor) > 0

    @property
    def genuine_comparisons(self) -> int:
        """Their number, with those that failed."""
        return len(self.genuine) + self.failed_genuine

    @property
    def impostor_comparisons(self) -> int:
        """Their number, with those that failed."""
        return len(self.impostor) + self.failed_impostor

    def errors(self, thresholds: ArrayLike) -> tuple[Ints, Ints]:
        """How many impostors are accepted, and how many genuine claims rejected, at each threshold."""
        return len(self.impostor) - _at_most(self.impostor, thresholds), _at_most(self.genuine, thresholds)

    def rates(self, threshold: float) -> Rates:
        """The error rates when scores above the threshold are accepted."""
        matches, misses = map(int, self.errors(threshold))
        return Rates(
            _share(matches, len(self.impostor)),
            _share(misses, len(self.genuine)),
            _share(matches, self.impostor_comparisons),
            _share(misses + self.failed_genuine, self.genuine_comparisons),
            matches,
            misses,
        )

    @cached_property
    def eer_threshold(self) -> float:
        """Where FMR and FNMR are closest, midway between two neighbouring scores."""
        if not self.complete:
            return np.nan

        def excess(thresholds: Floats) -> Ints:
            matches, misses = self.errors(thresholds)
            return misses * len(self.impostor) - matches * len(self.genuine)

        near = [np.nextafter([min(self.genuine[0], self.impostor[0])], -np.inf)]
        for scores in self.genuine, self.impostor:
            while len(scores) > 256:  # narrow down to where the excess turns positive
                step = len(scores) // 128
                crossing = int(excess(scores[::step]).searchsorted(0))
                scores = scores[max(crossing - 1, 0) * step : crossing * step + 1]
            near.append(scores)
        candidates = np.sort(np.concatenate(near))
        return self._midway_above(float(candidates[np.abs(excess(candidates)).argmin()]))

    @cached_property
    def eer(self) -> float:
        """The equal error rate: the mean of FMR and FNMR where they are closest."""
        rates = self.rates(self.eer_threshold)
        return (rates.fmr + rates.fnmr) / 2

    def thresholds_at_fmr(self, targets: ArrayLike) -> Floats:
        """The lowest thresholds whose FMR does not exceed the targets."""
        allowed = np.floor(np.asarray(targets) * len(self.impostor) + 1e-9).astype(int)
        index = len(self.impostor) - 1 - allowed
        return np.where(index >= 0, self.impostor[np.maximum(index, 0)], -np.inf)

    def threshold_at_fmr(self, target: float) -> float:
        """The threshold to use for a target FMR, midway between two neighbouring scores."""
        return self._midway_above(float(self.thresholds_at_fmr(target)))

    def fnmr_at_fmr(self, target: float) -> float:
        """The FNMR at a target FMR, or NaN where there are too few impostor scores to resolve it."""
        if len(self.impostor) * target < 1 - 1e-9:
            return np.nan
        return self.rates(float(self.thresholds_at_fmr(target))).fnmr

    def tar_at_far(self, target: float) -> float:
        """1 - FRR at a target FAR, so that failed comparisons count; NaN where too few impostors resolve it."""
        if self.impostor_comparisons * target < 1 - 1e-9 or not len(self.impostor):
            return np.nan
        fmr = target * self.impostor_comparisons / len(self.impostor)
        return 1 - self.rates(float(self.thresholds_at_fmr(fmr))).frr

    def curve(self, points: int = 400) -> tuple[Floats, Floats]:
        """FMR and FNMR at rising thresholds, which crowd towards the rare errors of each kind."""

        def ranks(scores: Floats) -> Ints:
            return np.r_[np.geomspace(1, len(scores), points), np.linspace(1, len(scores), points)].astype(int)

        thresholds = np.r_[-np.inf, self.genuine[ranks(self.genuine) - 1], self.impostor[-ranks(self.impostor)]]
        matches, misses = self.errors(np.unique(thresholds))
        return matches / len(self.impostor), misses / len(self.genuine)

    def histogram(self, bins: int = 50) -> tuple[Floats, Floats, Floats]:
        """The bins' edges, and the genuine and the impostor scores in each. The outer bins take in any far outliers."""
        ends = []
        for side in self.genuine, self.impostor:
            finite = side[slice(*_at_most(side, [-AS_GOOD_AS_INFINITE, np.nextafter(AS_GOOD_AS_INFINITE, 0)]))]
            if len(finite):
                outliers = len(finite) // 1000
                ends += [float(finite[outliers]), float(finite[-1 - outliers])]
        edges = np.linspace(min(ends, default=0), max(ends, default=0) + 1e-9, bins + 1)
        genuine, impostor = (
            np.diff(_at_most(side, edges[1:-1]), prepend=0, append=len(side)) for side in (self.genuine, self.impostor)
        )
        return edges, genuine.astype(float), impostor.astype(float)

    def _midway_above(self, score: float) -> float:
        """A threshold that decides as `score` does, but that no rounding of a saved score can cross."""
        sides = self.genuine, self.impostor
        higher = [side[index] for side in sides if (index := int(_at_most(side, score))) < len(side)]
        if not higher:
            return score
        above = float(min(higher))
        # Beside an infinite score there is no midway, so the threshold keeps just clear of the finite one.
        if score == -np.inf:
            return 0.0 if above == np.inf else above - 1e-6 * max(abs(above), 1)
        if above == np.inf:
            return score + 1e-6 * max(abs(score), 1)
        midway = score / 2 + above / 2
        return midway if midway < above else score


def _at_most(scores: Floats, thresholds: ArrayLike) -> Ints:
    """How many of the sorted scores do not exceed each threshold."""
    at = np.asarray(thresholds)
    if at.dtype != scores.dtype:
        # NumPy would convert all the scores to the thresholds' type. These are rounded down to the scores' instead.
        with np.errstate(over="ignore"):
            nearest = at.astype(scores.dtype)
        at = np.where(nearest > at, np.nextafter(nearest, -np.inf), nearest)
    return scores.searchsorted(at, "right")


def _share(count: int, total: int) -> float:
    return count / total if total else np.nan
