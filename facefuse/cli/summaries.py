"""What each stage prints."""

import math
import os
from collections.abc import Sequence
from typing import Any

import click
import pandas as pd

from facefuse.cli.terminal import print_table, printable, say
from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.report.numbers import percent, rate_of, ratio_label
from facefuse.report.phrases import tree_legend

_MOST_COLUMNS, _MOST_FAILURES = 7, 20


def print_result(experiment: Experiment, stage: str, result: StageResult) -> None:
    dataset, table = experiment.study.dataset, result.table
    if stage != "report":
        origin = "synthetic faces (a demonstration)" if dataset.synthetic else "scans" if dataset.sources else "samples"
        say(f"{stage}: {len(dataset.ids):,} {origin} of {len(dataset.people):,} people", bold=True)
    if stage == "simplify":
        rows = (
            [ratio_label(r.ratio), r.meshes, f"{r.triangles:,.0f}", percent(r.kept, 2), f"{r.distance_mm:.3f}"]
            for r in table.itertuples()
        )
        print_table("", ["ratio", "meshes", "triangles", "kept, %", "RMS distance, mm"], rows)
    elif stage == "render":
        print_table(
            "",
            ["ratio", "image", "scans", "pixels"],
            ([ratio_label(r.ratio), r.image, r.scans, r.size] for r in table.itertuples()),
            2,
        )
    elif stage in ("extract", "fuse"):
        name = "set" if stage == "extract" else "method"
        counts = [f" ({count:.0f})" * (not math.isnan(count)) for count in table["features"]]
        table = table.assign(
            cell=[percent(accuracy) + count for accuracy, count in zip(table["accuracy"], counts, strict=True)]
        )
        _print_pivot("Accuracy on the first split, % (features)", table, name, table["ratio"].map(ratio_label), 5)
    elif stage == "evaluate":
        say(experiment.study.design.description + "\n")
        _print_evaluation(table, list(experiment.config.sweep))
    if result.failures and stage != "report":
        say(
            f"{len(result.failures)} of {len(dataset.ids):,} scans failed, "
            "and count against the result (see scans.csv):"
        )
        for scan, status in result.failures[:_MOST_FAILURES]:
            say(f"  {scan}: {status}")
        if len(result.failures) > _MOST_FAILURES:
            say(f"  and {len(result.failures) - _MOST_FAILURES} more")
    click.echo(printable(f"Wrote {short_path(experiment.output.folder / result.files)}") + "\n" * (stage != "report"))


def print_rates(title: str, rows: pd.DataFrame) -> None:
    """What each threshold achieved, beside what it promised."""
    header = ["method", "accuracy", "EER", "FAR", "promised\nFMR", "FRR", "FNMR", "promised\nFNMR"]
    cells = (
        [
            r.method,
            percent(r.accuracy),
            percent(r.eer, 2),
            rate_of(r.far, r.impostor),
            rate_of(r.promised_fmr, r.impostor),
        ]
        + [percent(rate) for rate in (r.frr, r.fnmr, r.promised_fnmr)]
        for r in rows.itertuples()
    )
    print_table(title, header, cells)


def short_path(path: os.PathLike[str]) -> str:
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.startswith("..") else relative


def _print_evaluation(table: pd.DataFrame, swept: Sequence[str]) -> None:
    table = table.assign(cell=table["accuracy"].map(percent), ratio=table["ratio"].astype(float).fillna(0))
    top = table[table["ratio"] == table["ratio"].max()]
    at = f" at {ratio_label(top['ratio'].iloc[0])}" * bool(top["ratio"].iloc[0])
    if swept:
        for point, rows in table[table["missing"] == 0].groupby(list(swept), sort=False):
            values = ", ".join(f"{key} = {value}" for key, value in zip(swept, point, strict=True))
            _print_pivot(f"Accuracy, %: {values}", rows, "method", rows["ratio"].map(ratio_label))
        return
    intact = top[top["missing"] == 0]
    print_rates(f"Rates{at}, in %", intact)
    if "dir" in table:
        rows = ([r.method, percent(r.dir), percent(r.fpir)] for r in intact.itertuples())
        print_table("Open set, in %", ["method", "named rightly", "strangers named"], rows)
    if table["ratio"].nunique() > 1:
        rows = table[table["missing"] == 0]
        _print_pivot("Accuracy by ratio, in %", rows, "method", rows["ratio"].map(ratio_label))
    if len(damaged := top[top["missing"] > 0]):
        rows = top[top["method"].isin(damaged["method"])]
        labels = [r.hidden or (f"{100 * r.missing:g} % gone" if r.missing else "intact") for r in rows.itertuples()]
        _print_pivot(f"Accuracy{at} with missing data, in %", rows, "method", labels)
    if legend := tree_legend(table["method"]):
        say(legend)


def _print_pivot(title: str, table: pd.DataFrame, row: str, columns: Any, most: int = _MOST_COLUMNS) -> None:
    cells = dict(zip(zip(table[row], columns, strict=True), table["cell"], strict=True))
    names = list(dict.fromkeys(columns))
    for start in range(0, len(names), most):
        shown = names[start : start + most]
        print_table(
            title,
            [row, *shown],
            ([name, *(cells.get((name, each), "") for each in shown)] for name in table[row].unique()),
        )
