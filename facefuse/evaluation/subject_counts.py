"""Errors counted by subject, which is what the intervals and the pooled curves are made from."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.metrics.rates import Scores

RANKS = 20
# The curves are counted at the thresholds that give these false match rates, and these false positive
# identification rates.
FMR_STEPS = np.r_[1.0, np.geomspace(0.8, 1e-5, 44), 0.0]
FPIR_STEPS = np.r_[0.0, np.geomspace(0.001, 1, 31)]


def thresholds_of_steps(scores: Scores) -> Floats:
    """The thresholds that give `FMR_STEPS`. With no valid impostor score, they accept nothing."""
    return scores.thresholds_at_fmr(FMR_STEPS) if len(scores.impostor) else np.full(len(FMR_STEPS), np.inf)


class SubjectCounts(NamedTuple):
    """Sums that add up over repeats. An impostor comparison counts half for each of its two people."""

    # Each (people,), at the system's threshold, with a failed comparison as a reject:
    probes: Floats
    correct: Floats
    genuine: Floats
    false_rejects: Floats
    impostor: Floats
    false_accepts: Floats
    # Among valid scores. The first of `FMR_STEPS` accepts them all, and a further, last step rejects them all.
    false_matches: Floats  # (people, steps)
    false_non_matches: Floats  # (people, steps + 1)
    # The same at the same thresholds, for the development scores on which the system's threshold was set.
    development_false_matches: Floats
    development_false_non_matches: Floats
    ranked: Floats  # (RANKS,): probes found within each rank
    detected: Floats  # (FPIR_STEPS,): probes named rightly, in an open set
    refit_variance: Floats  # (2,): of the accuracy and of the EER among fits to other training scans, where measured

    def plus(self, other: "SubjectCounts") -> "SubjectCounts":
        """The sums of both."""
        return SubjectCounts._make(map(np.add, self, other))
