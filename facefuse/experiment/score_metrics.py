"""Measure other systems' score files, and each one's differences from the first."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from facefuse.evaluation.score_intervals import FEWEST_PEOPLE, TARS, Difference, differences, intervals
from facefuse.evaluation.shared_comparisons import NotSharedError, shared_comparisons
from facefuse.io.comparisons import Comparisons
from facefuse.io.scores import ScoreFile
from facefuse.metrics.calibration import Policy
from facefuse.metrics.cost import Costs
from facefuse.metrics.identification import rank_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import summarize

log = logging.getLogger(__name__)


@dataclass
class Measured:
    """One file's scores, as similarities, and its figures. The `threshold` among those is in the file's own terms."""

    file: str
    scores: Scores
    sign: int  # -1 if the file holds distances
    figures: dict[str, Any]
    by_subject: bool  # whether the intervals could draw people, and not single comparisons


@dataclass
class MeasuredSystem:
    """A system's file, any test file, and its paired differences from the first system on the later of the two."""

    name: str
    development: Measured
    test: Measured | None
    differences: dict[str, Difference] = field(default_factory=dict)
    pairing: str = ""  # a sentence on what was paired, or on why nothing was


def measure_systems(
    names: Sequence[str],
    files: Sequence[ScoreFile],
    tests: Sequence[ScoreFile],
    policy: Policy,
    threshold: float | None,
) -> list[MeasuredSystem]:
    """Set each system's threshold by the policy, unless one is given, and measure it. `tests` may be empty."""
    systems, reference = [], None
    for index, (name, file) in enumerate(zip(names, files, strict=True)):
        comparisons = file.read()
        system = MeasuredSystem(name, _measure(comparisons, policy, threshold), None)
        if system.development.figures["eer"] > 0.5:
            remedy = "Leave out --distance" if comparisons.distance else "If lower is better, add --distance"
            log.warning("The EER of %s is above one half, so its scores look inverted. %s.", comparisons.name, remedy)
        if tests:
            comparisons = tests[index].read()
            system.test = _measure(comparisons, policy, system.development.figures["threshold"])
        if reference is None:
            reference = comparisons
        else:
            system.differences, how = _pair(comparisons, reference, policy.costs)
            system.pairing = f"{name} and {names[0]} {how}."
        systems.append(system)
    return systems


def _measure(comparisons: Comparisons, policy: Policy, threshold: float | None) -> Measured:
    scores = Scores.of_labelled(comparisons.scores, comparisons.genuine)
    sign, ids = -1 if comparisons.distance else 1, comparisons.identities
    if threshold is None:
        calibration, calibrated = policy.fit(scores)
        threshold = sign * (calibrated - calibration.offset) / calibration.slope
    figures = summarize(scores, sign * threshold, policy.costs) | {"threshold": threshold}
    if ids and ids.can_rank(probes := ids.probe_numbers):
        rates = rank_rates(comparisons.scores, comparisons.genuine, probes, 10)
        figures |= {f"rank{rank}": float(rates[rank - 1]) for rank in (1, 5, 10)}
    figures |= intervals(comparisons, scores, figures, sign * threshold, policy.costs)
    return Measured(comparisons.name, scores, sign, figures, ids is not None)


def _pair(comparisons: Comparisons, reference: Comparisons, costs: Costs) -> tuple[dict[str, Difference], str]:
    """The differences, and what to say of them after the names of both systems."""
    try:
        pair = shared_comparisons(comparisons, reference)
    except NotSharedError as reason:
        return {}, f"{reason}, so they get no paired interval"
    ids, size = pair[0].identities, len(pair[0].scores)
    ranks = ["accuracy"] if ids and ids.can_rank(ids.probe_numbers) else []
    found = differences([pair], [*ranks, "eer", *TARS, "min_dcf"], costs)
    if not found:
        return {}, f"share valid scores of fewer than {FEWEST_PEOPLE} people, so they get no paired interval"
    if ids is None:
        return found, "have no ids, and are paired row by row"
    if size < max(len(comparisons.scores), len(reference.scores)):
        sizes = f"{len(comparisons.scores):,} and {len(reference.scores):,}"
        return found, f"share {size:,} of their {sizes} comparisons, and are paired on those alone"
    return found, f"are paired on all their {size:,} comparisons"
