"""Identification when a probe may be non-mated, that is, of someone who is not enrolled."""

import numpy as np

from facefuse.arrays import Floats

_TAIL_SCORES = 100


def tail_threshold(impostor: Floats, fmr: float) -> float:
    """The score that this share of impostors exceeds, from sorted scores.

    Where too few scores lie beyond it to tell, it is read from an exponential tail fitted to the highest ones.
    """
    counted = float(np.quantile(impostor, 1 - fmr, method="higher"))
    base = impostor[-min(_TAIL_SCORES, len(impostor) // 5) - 1]
    excess = impostor[impostor > base] - base  # ties, as among votes, may leave fewer than were asked for
    if fmr * len(impostor) >= len(excess):
        return counted
    return max(counted, float(base + excess.mean() * np.log(len(excess) / (fmr * len(impostor)))))


def identification_threshold(impostor: Floats, fpir: float, gallery_size: int) -> float:
    """The threshold at which this share of non-mated probes matches anyone in a gallery."""
    return tail_threshold(impostor, 1 - (1 - fpir) ** (1 / max(gallery_size, 1)))


def detection_rates(own: Floats, first: Floats, non_mated: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """At each threshold: the share of mated probes identified (DIR), and of non-mated ones accepted (FPIR).

    `own` is each mated probe's genuine score, `first` its rank-1 credit, and `non_mated` the others' top scores.
    """
    above = thresholds[:, None]
    return ((own > above) * first).mean(axis=1), (non_mated > above).mean(axis=1)
