"""The rates for each value of the columns in `protocol.by`."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import pandas as pd

from facefuse.evaluation.missing import INTACT
from facefuse.experiment.results import groups_table
from facefuse.report.evidence import Evidence
from facefuse.report.numbers import bracketed, percent
from facefuse.report.table_files import Table

_NO_VALUE = "(not given)"
# Each rate of groups.csv: its heading, and the column that counts its comparisons.
_RATES = {
    "fnmr": ("FNMR", "genuine"),
    "fmr": ("FMR", "impostor"),
    "fmr_within": ("FMR within", "impostor_within"),
    "fmr_across": ("FMR across", "impostor_across"),
}


def group_tables(evidence: Evidence) -> Iterator[Table]:
    """For each column: the best method's errors in each group, and the accuracy of the main methods."""
    columns = evidence.study.design.breakdown
    if not columns:
        return
    errors = groups_table(evidence.study, evidence.top.evaluation)
    with_threshold = [name for name in evidence.ranking if len(errors) and name in set(errors["method"])]
    for number, column in enumerate(columns, 1):
        if with_threshold and len(rows := errors[(errors["column"] == column) & errors["method"].isin(with_threshold)]):
            yield _errors_table(f"groups-{number}", column, with_threshold[0], rows, evidence.at_top)
        yield _accuracy_table(f"breakdown-{number}", column, evidence)


def _errors_table(name: str, column: str, method: str, data: pd.DataFrame, at_ratio: str) -> Table:
    groups = data[data["method"] == method]
    has_both_kinds = groups[["fmr_within", "fmr_across"]].notna().any().all()
    rates = list(_RATES) if has_both_kinds else ["fnmr", "fmr"]
    rows = [
        [group["value"] or _NO_VALUE, f"{group['people']:,}", *(_cell(group, rate) for rate in rates)]
        for _, group in groups.iterrows()
    ]
    caption = (
        "In %, with 95 % intervals and the comparisons of one repeat, at the one threshold that serves everyone. "
        f"A comparison goes by the probe's {column}."
    )
    if has_both_kinds:
        caption += f" An impostor is within the group if the person claimed has the same {column}, and else across."
    header = [column, "people", *(_RATES[rate][0] for rate in rates)]
    return Table(name, f"The errors of {method} by {column}{at_ratio}", caption, header, rows, data, wide=True)


def _cell(group: pd.Series, rate: str) -> str:
    if pd.isna(group[rate]):
        return ""
    shown = partial(percent, digits=1 if rate == "fnmr" else 2)
    figures = bracketed(group[[rate, f"{rate}_low", f"{rate}_high"]], shown)
    return f"{figures}\nof {group[_RATES[rate][1]]:,.0f}"


def _accuracy_table(name: str, column: str, evidence: Evidence) -> Table:
    main = [evidence.ranking[0], evidence.reference, *evidence.among_shown(evidence.fusions)[-3:]]
    top, methods = evidence.top, evidence.among_shown(dict.fromkeys(main))
    parts = [
        part | {"method": method}
        for repeat, method in product(top.evaluation.breakdowns, methods)
        for part in repeat[top.index[INTACT, method]]
        if part["column"] == column
    ]
    means = pd.DataFrame(parts).groupby(["value", "method"])[["accuracy", "probes"]].mean()
    rows = [
        [
            value or _NO_VALUE,
            f"{part['probes'].iloc[0]:.0f}",
            *(percent(part["accuracy"][value, method]) for method in methods),
        ]
        for value, part in means.groupby("value")
    ]
    title, caption = f"Rank-1 accuracy by {column}{evidence.at_top}", "In %. breakdown.csv has every method and rate."
    return Table(name, title, caption, [column, "probes", *methods], rows, means.reset_index())
