"""Identification when a probe may be a stranger."""

import numpy as np

from facefuse.arrays import Floats

_TAIL_SCORES = 100


def tail_threshold(impostor: Floats, fmr: float) -> float:
    """The score that this share of impostors exceeds, from sorted scores.

    Where too few scores lie beyond it to tell, it is read from an exponential tail fitted to the highest ones.
    """
    count = min(_TAIL_SCORES, len(impostor) // 5)
    if count == 0 or fmr * len(impostor) >= count:
        return float(np.quantile(impostor, 1 - fmr, method="higher"))
    base = impostor[-count - 1]
    return float(base + (impostor[-count:] - base).mean() * np.log(count / (fmr * len(impostor))))


def identification_threshold(impostor: Floats, false_alarms: float, gallery_size: int) -> float:
    """The threshold at which this share of strangers matches anyone in a gallery."""
    return tail_threshold(impostor, 1 - (1 - false_alarms) ** (1 / max(gallery_size, 1)))


def detection_rates(own: Floats, first: Floats, strangers: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """At each threshold: the share of enrolled probes named rightly, and the share of strangers named at all.

    `own` is each enrolled probe's genuine score, `first` its rank-1 credit, and `strangers` each stranger's top score.
    """
    above = thresholds[:, None]
    return ((own > above) * first).mean(axis=1), (strangers > above).mean(axis=1)
