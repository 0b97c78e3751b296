"""The error-against-discard curve of ISO/IEC 29794-1, which shows how well a quality measure foretells errors."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats


class DiscardCurve(NamedTuple):
    """The FNMR of the comparisons that remain once a share of them is discarded. Each value holds up to the next."""

    discarded: Floats
    fnmr: Floats

    def partial_area(self, limit: float = 0.2) -> float:
        """The area under the steps, up to this share discarded. Lower is better; NaN for an empty curve."""
        if not len(self.fnmr):
            return np.nan
        return float(np.diff(np.minimum(self.discarded, limit), append=limit) @ self.fnmr)

    def ideal(self) -> "DiscardCurve":
        """The curve of a quality measure that discards every error first."""
        if not len(self.fnmr):
            return self
        discarded = np.linspace(0, self.fnmr[0], 200, endpoint=False)
        remaining_errors = (self.fnmr[0] - discarded) / (1 - discarded)
        return DiscardCurve(np.r_[discarded, self.fnmr[0]], np.r_[remaining_errors, 0])


def discard_curve(genuine: Floats, quality: Floats, threshold: Floats | float) -> DiscardCurve:
    """From genuine scores, each comparison's quality, and a fixed threshold, which may be one for each score.

    The lowest quality goes first, after any that is NaN, and comparisons of equal quality go together. One that failed,
    or has no threshold, is left out.
    """
    valid = ~(np.isnan(genuine) | np.isnan(threshold))
    is_error = (genuine <= threshold)[valid]
    _, level = np.unique(np.where(np.isnan(quality), -np.inf, quality)[valid], return_inverse=True)
    remaining, errors = (np.bincount(level, weights)[::-1].cumsum()[::-1] for weights in (None, is_error))
    return DiscardCurve(1 - remaining / len(level), errors / remaining)
