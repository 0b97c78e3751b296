"""Each method against the reference, paired by subject."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from facefuse.evaluation.missing import INTACT, Condition
from facefuse.experiment.results import condition_columns
from facefuse.report.difference_cells import difference_cell
from facefuse.report.evidence import Evidence, Results
from facefuse.report.table_files import Table

_METRICS = ("accuracy", "eer")
_COLUMNS = ["ratio", "method", "missing", "reference", "metric", "difference", "low", "high"]


def compare_methods(evidence: Evidence) -> pd.DataFrame:
    """The rows of comparisons.csv: the difference from the reference in accuracy and in EER, with its interval."""
    rows = [
        row
        for results in evidence.by_ratio
        for condition, metric in product(results.conditions, _METRICS)
        if evidence.reference in results.methods(condition)
        for row in _family(results, condition, metric, evidence.reference)
    ]
    return _frame(rows)


def differences_at_top(evidence: Evidence) -> pd.DataFrame:
    """The part of `compare_methods` that the page shows: intact scans at the largest ratio."""
    rows = [row for metric in _METRICS for row in _family(evidence.top, INTACT, metric, evidence.reference)]
    return _frame([row for row in rows if row["method"] in evidence.shown])


def comparisons_tables(evidence: Evidence) -> Iterator[Table]:
    """The differences from the reference, if there is another method."""
    shown = differences_at_top(evidence)
    if not len(shown):
        return
    cells = {(row["method"], row["metric"]): difference_cell(row["metric"], row) for row in shown.to_dict("records")}
    rows = [
        [name, cells.get((name, "accuracy"), ""), cells.get((name, "eer"), "")]
        for name in evidence.ranking
        if name != evidence.reference
    ]
    caption = (
        f"Each method's rate minus that of {evidence.reference}, in percentage points and paired by subject. The 95 % "
        "intervals are widened for the number of methods (Bonferroni), and a star marks one that excludes zero."
    )
    yield Table(
        "differences",
        f"Differences from {evidence.reference}{evidence.at_top}",
        caption,
        ["method", "rank-1 accuracy", "EER"],
        rows,
        shown,
    )


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=_COLUMNS)


def _family(results: Results, condition: Condition, metric: str, reference: str) -> Iterator[dict[str, Any]]:
    """The comparisons that share one correction for their number."""
    others = [name for name in results.methods(condition) if name != reference]
    others = [name for name in others if not np.isnan(results.mean(metric, name, condition))]
    for name in others:
        difference = results.estimate(metric, name, condition).minus(results.estimate(metric, reference, condition))
        yield {
            "ratio": results.ratio,
            "method": name,
            **condition_columns(condition),
            "reference": reference,
            "metric": metric,
            **difference.as_difference(len(others)),
        }
