"""Log-likelihood ratios, and thresholds set beforehand."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.metrics.cost import Costs
from facefuse.metrics.rates import AS_GOOD_AS_INFINITE, Scores

_MOST_SCORES = 50_000


class Calibration(NamedTuple):
    """A rising straight line from scores to natural-log likelihood ratios."""

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, scores: Floats) -> Floats:
        if self == Calibration():
            return scores
        return self.slope * np.asarray(scores, np.float64) + self.offset


def calibrate(scores: Scores) -> Calibration:
    """Logistic regression with equal weight on both kinds of score."""
    from sklearn.linear_model import LogisticRegression

    genuine, impostor = _thinned(scores.genuine), _thinned(scores.impostor)
    values = _finite(np.r_[genuine, impostor])
    centre, spread = values.mean(), values.std() or 1.0
    # The weak penalty only keeps the slope finite where the two kinds do not overlap.
    model = LogisticRegression(C=100, class_weight="balanced", tol=1e-8)
    model.fit(((values - centre) / spread)[:, None], np.arange(len(values)) < len(genuine))
    slope = max(float(model.coef_[0, 0]), 1e-6) / spread
    return Calibration(float(slope), float(model.intercept_[0] - slope * centre))


def _thinned(scores: Floats) -> Floats:
    """At most `_MOST_SCORES` of the sorted scores, evenly spaced."""
    step = len(scores) // _MOST_SCORES + 1
    return scores[step // 2 :: step]


def _finite(scores: Floats) -> Floats:
    """An infinite score is only the most extreme one: it lies one standard deviation beyond the finite ones."""
    finite = scores[np.abs(scores) < AS_GOOD_AS_INFINITE]
    if not len(finite):
        return np.sign(scores)
    margin = finite.std() or 1.0
    return np.clip(scores, finite.min() - margin, finite.max() + margin)


def bayes_threshold(prior: float = 0.5, cost_fa: float = 1.0, cost_fr: float = 1.0) -> float:
    """Δ, the log-likelihood ratio above which accepting costs least; `prior` is the chance that a claim is genuine."""
    return float(np.log((1 - prior) * cost_fa / (prior * cost_fr)))


class OperatingPoint(NamedTuple):
    """A threshold on calibrated scores, and the development scores that give its expected rates."""

    calibration: Calibration
    threshold: float
    development: Scores  # calibrated

    def columns(self) -> dict[str, float]:
        """The threshold and its expected rates, which results.csv calls `promised_fmr` and `promised_fnmr`."""
        rates = self.development.rates(self.threshold)
        return {"threshold": self.threshold, "promised_fmr": rates.fmr, "promised_fnmr": rates.fnmr}


class Policy(NamedTuple):
    """How to set a threshold: from a target FAR, from a prior and costs, or else at the equal-error point."""

    far: float | None = None
    prior: float | None = None
    cost_fa: float | None = None
    cost_fr: float | None = None

    @property
    def costs(self) -> Costs:
        """The prior and the costs, with the default for each that is not set."""
        return Costs(**{name: getattr(self, name) for name in Costs._fields if getattr(self, name)})

    def operating_point(self, genuine: Floats, impostor: Floats, votes: bool) -> OperatingPoint:
        """From development scores. Votes are accepted above one half, whatever the policy."""
        scores = Scores(genuine, impostor)
        calibration, threshold = (Calibration(), 0.5) if votes else self.fit(scores)
        if calibration != Calibration():
            scores = Scores(calibration(genuine), calibration(impostor))
        return OperatingPoint(calibration, threshold, scores)

    def fit(self, development: Scores) -> tuple[Calibration, float]:
        """The calibration, and the threshold on calibrated scores. The equal-error point needs no calibration."""
        if self == Policy() or not development.complete:
            return Calibration(), development.eer_threshold
        calibration = calibrate(development)
        if self.far is not None:
            return calibration, float(calibration(np.array(development.threshold_at_fmr(self.far))))
        return calibration, bayes_threshold(*self.costs)
