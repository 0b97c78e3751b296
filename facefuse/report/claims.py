"""The paper's claims, each judged from this run."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from facefuse.evaluation.bootstrap import Estimate
from facefuse.report.evidence import Evidence, Results
from facefuse.report.numbers import percent, points, ratio_label
from facefuse.report.phrases import BASELINE_RULES
from facefuse.report.settings import PAPER_METHODS

HOLDS, FAILS, CLOSE, UNTESTED = "holds", "does not hold", "too close to call", "not tested"
TREES = {"dt-literal": "as published (dt-literal)", "dt": "as changed (dt)"}
NEAR_ZERO = 0.01


class Claim(NamedTuple):
    """One of the paper's claims, with this run's verdict and the figure that decided it."""

    text: str
    tree: str  # which tree is judged, if any
    verdict: str
    evidence: str
    rests_on_aei: bool = False


def judge(leads: dict[str, Estimate], unit: str = "points") -> tuple[str, str]:
    """A claim holds if the interval of every lead is above zero, and fails if that of any is below."""
    leads = {name: lead for name, lead in leads.items() if not np.isnan(lead.value)}
    if not leads:
        return UNTESTED, "This run lacks what the claim is about."
    intervals = {name: lead.interval(len(leads)) for name, lead in leads.items()}
    lows, highs = zip(*intervals.values(), strict=True)
    if any(high < 0 for high in highs):
        verdict, weakest = FAILS, min(leads, key=lambda name: intervals[name][1])
    else:
        verdict = HOLDS if all(low > 0 for low in lows) else CLOSE
        weakest = min(leads, key=lambda name: intervals[name][0])
    figures = leads[weakest].value, *intervals[weakest]
    if unit:
        value, low, high = map(points, figures)
        return verdict, f"{weakest}: {value} {unit} ({low} to {high})"
    value, low, high = (points(figure / 100) for figure in figures)  # not rates, so not in per cent
    return verdict, f"{weakest}: {value} ({low} to {high})"


def claims_of(evidence: Evidence) -> list[Claim]:
    """Judge each of the paper's claims: first those about the images, then those about each tree."""
    top, sets = evidence.top, evidence.sets
    accuracy = {name: top.estimate("accuracy", name) for name in evidence.methods}
    traces = {name: top.trace(index) for index, name in enumerate(evidence.config.sets)}
    over_pca = {
        f"{name} over {name}-pca": accuracy[name].minus(accuracy[f"{name}-pca"])
        for name in sets
        if f"{name}-pca" in accuracy
    }

    def ordered(figures: dict[str, Estimate], *names: str) -> dict[str, Estimate]:
        return {f"{a} over {b}": figures[a].minus(figures[b]) for a, b in pairwise(names) if {*names} <= {*sets}}

    by_tree = zip(*(_tree_claims(evidence, tree) for tree in TREES), strict=True)
    return [
        Claim("LDA beats PCA alone", "", *judge(over_pca), "aei" in sets),
        Claim("RI > MPCI > AEI in accuracy", "", *judge(ordered(accuracy, "ri", "mpci", "aei")), True),
        Claim("RI > AEI > MPCI in trace", "", *judge(ordered(traces, "ri", "aei", "mpci"), unit=""), True),
        *(claim for pair in by_tree for claim in pair),
    ]


def _tree_claims(evidence: Evidence, tree: str) -> Iterator[Claim]:
    top, smallest, sets = evidence.top, evidence.by_ratio[-1], evidence.sets
    rivals = [name for name in PAPER_METHODS if name not in TREES and name in evidence.methods]

    def leads(results: Results, metric: str, others: Sequence[str]) -> dict[str, Estimate]:
        if tree not in evidence.methods:
            return {}
        pairs = {name: (results.estimate(metric, tree), results.estimate(metric, name)) for name in others}
        return {
            f"over {name}": ours.minus(theirs) if metric == "accuracy" else theirs.minus(ours)
            for name, (ours, theirs) in pairs.items()
        }

    yield Claim("The tree beats each single image", tree, *judge(leads(top, "accuracy", sets)))
    yield Claim("The tree beats the other fusions", tree, *judge(leads(top, "accuracy", rivals)))
    small = smallest.ratio is not None and smallest.ratio < 100
    verdict, why = judge(leads(smallest, "accuracy", [*sets, *rivals]) if small else {})
    yield Claim(
        "It beats both on small meshes too",
        tree,
        verdict,
        f"at {ratio_label(smallest.ratio)}, {why}" if verdict != UNTESTED else why,
    )
    yield Claim("Its EER is the lowest of the fusions", tree, *judge(leads(top, "eer", rivals)))
    yield Claim(f"Its EER is near zero (under {100 * NEAR_ZERO:g} %)", tree, *_near_zero(evidence, tree))
    for rule, words in BASELINE_RULES.items():
        yield Claim(
            f"It loses least to missing features, when the baselines {words}",
            tree,
            *judge(_spared(evidence, tree, rivals, rule)),
        )


def _near_zero(evidence: Evidence, tree: str) -> tuple[str, str]:
    if tree not in evidence.methods:
        return judge({})
    low, high = evidence.top.interval("eer", tree)
    if high < NEAR_ZERO:
        verdict = HOLDS
    elif low > NEAR_ZERO:
        verdict = FAILS
    else:
        verdict = CLOSE
    return verdict, f"{percent(evidence.top.mean('eer', tree), 2)} % ({percent(low, 2)} to {percent(high, 2)})"


def _spared(
    evidence: Evidence, tree: str, rivals: Sequence[str], rule: Literal["fill", "present"]
) -> dict[str, Estimate]:
    """How much less accuracy the tree loses than each rival does."""
    missing = next((condition for condition in evidence.top.conditions if condition.fraction), None)
    if missing is None or tree not in evidence.top.methods(missing):
        return {}
    condition = missing._replace(baselines=rule)

    def loss(name: str) -> Estimate:
        intact = evidence.top.estimate("accuracy", name)
        return intact.minus(evidence.under(condition).estimate("accuracy", name, condition))

    return {f"over {name}": loss(name).minus(loss(tree)) for name in (evidence.config.target, *rivals)}
