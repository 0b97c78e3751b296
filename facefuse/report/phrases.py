"""Wording that the claims, tables, figures and the terminal share."""

from collections.abc import Iterable

from facefuse.evaluation.missing import Condition
from facefuse.report.numbers import ratio_label

BASELINE_RULES = {"fill": "get the training mean", "present": "use what is present"}


def describe(condition: Condition, target: str) -> str:
    if condition.hidden:
        return f"with the region behind a {condition.hidden} cut out of every probe"
    return (
        f"with {100 * condition.fraction:g} % of {target}'s axes gone from "
        f"{100 * condition.samples:g} % of the scans; the baselines {BASELINE_RULES[condition.baselines]}"
    )


def at_ratio(ratio: float | None) -> str:
    return "" if not ratio else " at full size" if ratio == 100 else f" at a ratio of {ratio_label(ratio)}"


def tree_legend(methods: Iterable[str]) -> str:
    """Empty if neither tree is among the methods."""
    return (
        "dt-literal is the tree as published, and dt has our two changes." if {"dt", "dt-literal"} & {*methods} else ""
    )
