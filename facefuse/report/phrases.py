"""Wording that the claims, tables, figures and the terminal share."""

from collections.abc import Iterable, Mapping
from typing import Literal

from facefuse.evaluation.missing import Condition
from facefuse.report.numbers import ratio_label

BASELINE_RULES: dict[Literal["fill", "present"], str] = {
    "fill": "get the training mean",
    "present": "use what is present",
}


def describe(condition: Condition, target: str) -> str:
    """A condition in words, to follow the name of a rate. `target` is the feature set that loses components."""
    if condition.occlusion:
        return f"with the region behind a {condition.occlusion} cut out of every probe"
    return (
        f"with {100 * condition.fraction:g} % of {target}'s components missing from "
        f"{100 * condition.samples:g} % of the scans; the baselines {BASELINE_RULES[condition.baselines]}"
    )


def at_ratio(ratio: float | None) -> str:
    """A ratio in words, to end a title; empty for tables of features."""
    if not ratio:
        return ""
    return " at full size" if ratio == 100 else f" at a ratio of {ratio_label(ratio)}"


def at_point(point: Mapping[str, object]) -> str:
    """Which point of a sweep is shown; empty without a sweep."""
    values = ", ".join(f"{key} = {value}" for key, value in point.items())
    return f"At the sweep's first point: {values}." if point else ""


def tree_legend(methods: Iterable[str]) -> str:
    """What the trees among the methods are; empty if there is none."""
    legends = {"dt-literal": "dt-literal is the tree as published.", "dt": "dt is the tree with our two changes."}
    return " ".join(legends[name] for name in sorted(legends.keys() & set(methods), reverse=True))
