"""The detection cost function (DCF). A failed comparison counts as a reject, as it does in FAR and FRR."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.metrics.rates import Scores


class Costs(NamedTuple):
    """The chance that a claim is genuine, and the costs of a false accept and of a false reject."""

    prior: float = 0.5
    cost_fa: float = 1.0
    cost_fr: float = 1.0

    def of(self, far: Floats | float, frr: Floats | float) -> Floats:
        """The expected cost of these rates, divided by that of the better of always accepting and always rejecting."""
        always_accepting, always_rejecting = (1 - self.prior) * self.cost_fa, self.prior * self.cost_fr
        return np.add(always_accepting * far, always_rejecting * frr) / min(always_accepting, always_rejecting)


EQUAL_COSTS = Costs()


def dcf(scores: Scores, threshold: float, costs: Costs = EQUAL_COSTS) -> float:
    """The normalized cost of accepting the scores above the threshold. Above 1, a fixed decision would do better."""
    rates = scores.rates(threshold)
    return float(costs.of(rates.far, rates.frr))


def min_dcf(scores: Scores, costs: Costs = EQUAL_COSTS) -> float:
    """The DCF at the threshold that best suits these scores."""
    if not scores.complete:
        return np.nan
    # The best threshold lies just below a genuine score, or else rejects everything.
    accepted = len(scores.impostor) - scores.impostor.searchsorted(scores.genuine)
    rejected = scores.genuine.searchsorted(scores.genuine) + scores.failed_genuine
    at_genuine = costs.of(accepted / scores.impostor_comparisons, rejected / scores.genuine_comparisons)
    return float(min(at_genuine.min(), costs.of(0.0, 1.0)))
