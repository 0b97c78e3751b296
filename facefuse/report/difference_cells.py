"""A paired difference as a cell of a table."""

from collections.abc import Mapping
from typing import Any

from facefuse.report.numbers import points


def difference_cell(metric: str, row: Mapping[str, Any]) -> str:
    """From the columns of comparisons.csv: the difference, a star if it is significant, and under it its interval."""
    # A cost is no percentage.
    scale, digits = {"accuracy": (1, 1), "min_dcf": (0.01, 4)}.get(metric, (1, 2))
    value, low, high = (points(scale * row[name], digits) for name in ("difference", "low", "high"))
    star = " *" if row["significant"] else ""
    return f"{value}{star}\n({low} to {high})"
