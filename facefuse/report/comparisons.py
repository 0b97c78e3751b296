"""Each method against the reference, paired by subject."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from facefuse.evaluation.missing import Condition
from facefuse.experiment.results import condition_columns
from facefuse.report.evidence import Evidence, Results
from facefuse.report.numbers import points
from facefuse.report.table_files import Table

_COLUMNS = ["ratio", "method", "missing", "reference", "metric", "difference", "low", "high"]


def compare_methods(evidence: Evidence) -> pd.DataFrame:
    """The rows of comparisons.csv: the difference from the reference in accuracy and in EER, with its interval."""
    rows = [
        row
        for results in evidence.by_ratio
        for condition, metric in product(results.conditions, ("accuracy", "eer"))
        if evidence.reference in results.methods(condition)
        for row in _family(results, condition, metric, evidence.reference)
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=_COLUMNS)


def comparisons_table(evidence: Evidence, frame: pd.DataFrame) -> Table:
    """The part of `compare_methods` that the page shows: intact scans at the largest ratio."""
    shown = frame[(frame["missing"] == 0) & (frame["ratio"].astype(float).fillna(0) == (evidence.top.ratio or 0))]
    cells = {}
    for row in shown.itertuples():
        digits = 2 if row.metric == "eer" else 1
        value, low, high = (points(each, digits) for each in (row.difference, row.low, row.high))
        star = " *" if row.significant else ""
        cells[row.method, row.metric] = f"{value}{star}\n({low} to {high})"
    rows = [
        [name, cells.get((name, "accuracy"), ""), cells.get((name, "eer"), "")]
        for name in evidence.ranking
        if name != evidence.reference
    ]
    caption = (
        f"Each method's rate minus that of {evidence.reference}, in percentage points and paired by subject. The 95 % "
        "intervals are widened for the number of methods (Bonferroni), and a star marks one that excludes zero."
    )
    return Table(
        "differences",
        f"Differences from {evidence.reference}{evidence.at_top}",
        caption,
        ["method", "rank-1 accuracy", "EER"],
        rows,
        shown,
    )


def _family(results: Results, condition: Condition, metric: str, reference: str) -> Iterator[dict[str, Any]]:
    """The comparisons that share one correction for their number."""
    others = [name for name in results.methods(condition) if name != reference]
    others = [name for name in others if not np.isnan(results.mean(metric, name, condition))]
    for name in others:
        difference = results.estimate(metric, name, condition).minus(results.estimate(metric, reference, condition))
        low, high = difference.interval(len(others))
        yield {
            "ratio": results.ratio,
            "method": name,
            **condition_columns(condition),
            "reference": reference,
            "metric": metric,
            "difference": difference.value,
            "low": low,
            "high": high,
            "p_adjusted": difference.p_value(len(others)),
            "comparisons": len(others),
            "significant": low > 0 or high < 0,
        }
