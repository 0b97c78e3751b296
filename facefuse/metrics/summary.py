"""Every figure for one system's scores."""

from typing import Any

from facefuse.metrics import separation
from facefuse.metrics.rates import FMR_TARGETS, Scores


def summarize(scores: Scores, threshold: float | None = None) -> dict[str, Any]:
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
        **fnmr_at_fixed_fmr(scores),
    }


def rates_with_counts(scores: Scores, threshold: float) -> dict[str, Any]:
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
    return {f"fnmr_at_{target:g}": scores.fnmr_at_fmr(target) for target in FMR_TARGETS}
