"""Figures that sum up a system over all thresholds."""

import numpy as np

from facefuse.arrays import Floats
from facefuse.metrics.rates import Scores


def auc(scores: Scores) -> float:
    """The chance that a genuine score beats an impostor's, with a tie worth half."""
    below, up_to = (scores.impostor.searchsorted(scores.genuine, side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(scores.impostor))


def d_prime(scores: Scores) -> float:
    """The gap between the two means, in pooled standard deviations. It is NaN if a score is infinite."""
    with np.errstate(all="ignore"):
        spread = np.sqrt((scores.genuine.var() + scores.impostor.var()) / 2)
        return float((scores.genuine.mean() - scores.impostor.mean()) / spread)


def cllr(scores: Scores) -> float:
    """The cost, in bits, of taking the scores as natural-log likelihood ratios."""
    return float((np.logaddexp(0, -scores.genuine).mean() + np.logaddexp(0, scores.impostor).mean()) / (2 * np.log(2)))


def min_cllr(scores: Scores) -> float:
    """Cllr after the best monotonic calibration."""
    shares = np.array(_hull_segments(scores))
    posteriors = np.where(shares > 0, shares / shares.sum(axis=0), 1)
    return float((shares * np.log2(1 / posteriors)).sum() / 2)


def eer_hull(scores: Scores) -> float:
    """The EER on the convex hull of the ROC."""
    genuine, impostor = _hull_segments(scores)
    fnmr, fmr = np.r_[0, genuine.cumsum()], 1 - np.r_[0, impostor.cumsum()]
    return float(np.interp(0, fnmr - fmr, fnmr))


def _hull_segments(scores: Scores) -> tuple[Floats, Floats]:
    """The shares of the genuine and of the impostor scores in each segment of the hull, lowest scores first."""
    from scipy.optimize import isotonic_regression

    # Only a genuine score can be a corner, so the impostors between two of them form one bin.
    values, counts = np.unique(scores.genuine, return_counts=True)
    edges = np.column_stack([scores.impostor.searchsorted(values, side) for side in ("left", "right")])
    impostor = np.diff(edges.ravel(), prepend=0, append=len(scores.impostor))
    genuine = np.zeros_like(impostor)
    genuine[1::2] = counts
    filled = genuine + impostor > 0
    genuine, impostor = genuine[filled], impostor[filled]
    starts = isotonic_regression(genuine / (genuine + impostor), weights=genuine + impostor).blocks[:-1]
    return np.add.reduceat(genuine, starts) / genuine.sum(), np.add.reduceat(impostor, starts) / impostor.sum()
