"""Numbers as a reader should see them."""

import math
from collections.abc import Callable, Iterable


def percent(share: float, digits: int = 1) -> str:
    """A share in per cent, without the sign; empty for NaN."""
    return "" if math.isnan(share) else f"{100 * share:.{digits}f}"


def rate_of(rate: float, trials: float) -> str:
    """In per cent, as finely as one error in so many trials allows. A mean that is below one error says only that."""
    if math.isnan(rate):
        return ""
    trials = max(trials, 1)
    digits = min(max(math.ceil(math.log10(trials)) - 2, 0), max(2, -math.floor(math.log10(rate or 1))))
    return f"<{percent(1 / trials, digits)}" if 0 < rate * trials < 0.999 else percent(rate, digits)


def bracketed(figures: Iterable[float], shown: Callable[[float], str] = percent) -> str:
    """A figure and, if they are known, the two ends of its interval; empty for NaN."""
    value, low, high = figures
    if math.isnan(value):
        return ""
    return shown(value) if math.isnan(low) else f"{shown(value)} ({shown(low)}–{shown(high)})"


def points(difference: float, digits: int = 1) -> str:
    """A difference of two rates, in percentage points."""
    return "" if math.isnan(difference) else f"{round(100 * difference, digits) + 0.0:+.{digits}f}".replace("-", "−")


def ratio_label(ratio: float | None) -> str:
    """A ratio as the heading of a column. Tables of features have no ratio."""
    return f"{ratio:g} %" if ratio and not math.isnan(ratio) else "value"
