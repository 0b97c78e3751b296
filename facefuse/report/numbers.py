"""Numbers as a reader should see them."""

import math


def percent(share: float, digits: int = 1) -> str:
    return "" if math.isnan(share) else f"{100 * share:.{digits}f}"


def rate_of(rate: float, trials: float) -> str:
    """In per cent, with no digit finer than one trial in so many can resolve."""
    if math.isnan(rate):
        return ""
    digits = min(max(math.floor(math.log10(max(trials, 1))) - 2, 0), 6)
    return f"<{10**-digits:.{digits}f}" if 0 < 100 * rate < 0.5 * 10**-digits else percent(rate, digits)


def points(difference: float, digits: int = 1) -> str:
    """A difference of two rates, in percentage points."""
    return "" if math.isnan(difference) else f"{round(100 * difference, digits) + 0.0:+.{digits}f}".replace("-", "−")


def ratio_label(ratio: float | None) -> str:
    return f"{ratio:g} %" if ratio and not math.isnan(ratio) else "value"
