"""Every figure for one system's scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facefuse.errors import FacefuseError
from facefuse.metrics import separation
from facefuse.metrics.cost import EQUAL_COSTS, Costs, dcf, min_dcf
from facefuse.metrics.rates import FMR_TARGETS, Scores


def error_rates(y_true: ArrayLike, y_score: ArrayLike, threshold: float | None = None) -> dict[str, Any]:
    """`summarize` in scikit-learn's style: `y_true` is true, or 1, for a genuine comparison."""
    return summarize(_labelled(y_true, y_score), threshold)


def equal_error_rate(y_true: ArrayLike, y_score: ArrayLike) -> float:
    """The EER in scikit-learn's style: `y_true` is true, or 1, for a genuine comparison."""
    return _labelled(y_true, y_score).eer


def _labelled(y_true: ArrayLike, y_score: ArrayLike) -> Scores:
    genuine, values = np.asarray(y_true) == 1, np.asarray(y_score, np.float64)
    if genuine.shape != values.shape or not (scores := Scores.of_labelled(values, genuine)).complete:
        raise FacefuseError(
            "y_true and y_score need the same shape, and valid scores of both genuine and impostor comparisons."
        )
    return scores


def summarize(scores: Scores, threshold: float | None = None, costs: Costs = EQUAL_COSTS) -> dict[str, Any]:
    """The rates at `threshold`, by default the equal-error point, and the figures that need no threshold."""
    threshold = scores.eer_threshold if threshold is None else threshold
    return {
        **rates_with_counts(scores, threshold),
        "threshold": threshold,
        "eer": scores.eer,
        "eer_hull": separation.eer_hull(scores),
        "auc": separation.auc(scores),
        "d_prime": separation.d_prime(scores),
        "cllr": separation.cllr(scores),
        "min_cllr": separation.min_cllr(scores),
        "dcf": dcf(scores, threshold, costs),
        "min_dcf": min_dcf(scores, costs),
        **fnmr_at_fixed_fmr(scores),
        **tar_at_fixed_far(scores),
    }


def curve_figures(scores: Scores, costs: Costs) -> dict[str, float]:
    """The columns of results.csv that are read from the whole curve, and need no threshold."""
    return {
        "eer": scores.eer,
        **fnmr_at_fixed_fmr(scores),
        **tar_at_fixed_far(scores),
        "min_dcf": min_dcf(scores, costs),
    }


def rates_with_counts(scores: Scores, threshold: float) -> dict[str, Any]:
    """The error rates at a threshold, and the numbers of scores behind them."""
    rates = scores.rates(threshold)
    return {
        "genuine": len(scores.genuine),
        "impostor": len(scores.impostor),
        "failed": scores.failed_genuine + scores.failed_impostor,
        "failed_genuine": scores.failed_genuine,
        **rates._asdict(),
        "hter": (rates.far + rates.frr) / 2,
    }


def fnmr_at_fixed_fmr(scores: Scores) -> dict[str, float]:
    """The FNMR at each of `FMR_TARGETS`, by the name of its column."""
    return {f"fnmr_at_{target:g}": scores.fnmr_at_fmr(target) for target in FMR_TARGETS}


def tar_at_fixed_far(scores: Scores) -> dict[str, float]:
    """The true accept rate at each of the same targets, by the name of its column."""
    return {f"tar_at_{target:g}": scores.tar_at_far(target) for target in FMR_TARGETS}
