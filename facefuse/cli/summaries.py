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
_RATES_LEGEND = """\
Rank-1 accuracy  probes whose best match is the right person
EER              equal error rate, at the threshold that best suits the probes
FAR, FMR         impostors accepted; FMR leaves out failed comparisons
FRR, FNMR        genuine claims rejected; FNMR leaves out failed comparisons
on probes        achieved at a threshold set beforehand on the training data
expected         what the training data predicted (promised_* in results.csv)"""


def print_result(experiment: Experiment, stage: str, result: StageResult) -> None:
    """Print what a stage found, which scans failed, and what it wrote."""
    wrote = printable(f"Wrote {short_path(experiment.output.folder / result.files)}")
    if stage == "report":
        click.echo(wrote)
        return
    dataset, table = experiment.study.dataset, result.table
    origin = "scans" if dataset.sources else "samples"
    if dataset.synthetic:
        origin = "synthetic faces (a demonstration)"
    say(f"{stage}: {len(dataset.ids):,} {origin} of {len(dataset.people):,} people", bold=True)
    if stage == "simplify":
        _print_meshes(table)
    elif stage == "render":
        rows = ([ratio_label(row.ratio), row.image, row.scans, row.size] for row in table.itertuples())
        print_table("", ["ratio", "image", "scans", "pixels"], rows, text_columns=2)
    elif stage in ("extract", "fuse"):
        _print_first_split(table, "set" if stage == "extract" else "method")
    elif stage == "evaluate":
        say(experiment.study.design.description + "\n")
        _print_evaluation(table, list(experiment.config.sweep))
    if result.failures:
        _print_failures(result.failures, len(dataset.ids))
    click.echo(wrote + "\n")


def print_rates(title: str, rows: pd.DataFrame) -> None:
    """Print the rates that each method achieved on the probes, beside those expected at its operating point."""
    header = ["method", "rank-1\naccuracy", "EER", "FAR on\nprobes", "FMR\nexpected"]
    header += ["FRR on\nprobes", "FNMR on\nprobes", "FNMR\nexpected"]
    cells = (
        [
            row.method,
            percent(row.accuracy),
            percent(row.eer, 2),
            rate_of(row.far, row.impostor),
            rate_of(row.promised_fmr, row.impostor),
            percent(row.frr),
            percent(row.fnmr),
            percent(row.promised_fnmr),
        ]
        for row in rows.itertuples()
    )
    print_table(title, header, cells)
    say(_RATES_LEGEND + "\n")


def short_path(path: os.PathLike[str]) -> str:
    """A path to show: relative if it lies in the working folder."""
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.startswith("..") else relative


def _print_meshes(table: pd.DataFrame) -> None:
    rows = (
        [ratio_label(row.ratio), row.meshes, f"{row.triangles:,.0f}", percent(row.kept, 2), f"{row.distance_mm:.3f}"]
        for row in table.itertuples()
    )
    print_table("", ["ratio", "meshes", "triangles", "kept, %", "RMS distance, mm"], rows)


def _print_first_split(table: pd.DataFrame, row: str) -> None:
    cells = [
        percent(accuracy) if math.isnan(count) else f"{percent(accuracy)} ({count:.0f})"
        for accuracy, count in zip(table["accuracy"], table["features"], strict=True)
    ]
    title = "Rank-1 accuracy on the first split, in % (number of features)"
    _print_pivot(title, table.assign(cell=cells), row, table["ratio"].map(ratio_label), most=5)


def _print_failures(failures: Sequence[Sequence[str]], scans: int) -> None:
    say(f"{len(failures)} of {scans:,} scans failed, and count against the result (see scans.csv):")
    for scan, status in failures[:_MOST_FAILURES]:
        say(f"  {scan}: {status}")
    if len(failures) > _MOST_FAILURES:
        say(f"  and {len(failures) - _MOST_FAILURES} more")


def _print_evaluation(table: pd.DataFrame, swept: Sequence[str]) -> None:
    table = table.assign(cell=table["accuracy"].map(percent), ratio=table["ratio"].astype(float).fillna(0))
    intact = table[table["missing"] == 0]
    if swept:
        for point, rows in intact.groupby(list(swept), sort=False):
            values = ", ".join(f"{key} = {value}" for key, value in zip(swept, point, strict=True))
            _print_pivot(f"Rank-1 accuracy, in %: {values}", rows, "method", rows["ratio"].map(ratio_label))
        return
    largest = table["ratio"].max()
    at = f" at a ratio of {ratio_label(largest)}" if largest else ""
    print_rates(f"Rates{at}, in %", intact[intact["ratio"] == largest])
    if "dir" in table:
        rows = (
            [row.method, percent(row.dir), percent(row.fpir)] for row in intact.itertuples() if row.ratio == largest
        )
        header = ["method", "mated probes\nidentified (DIR)", "non-mated probes\naccepted (FPIR)"]
        print_table("Open set, in %: the person of a non-mated probe is not enrolled", header, rows)
    if table["ratio"].nunique() > 1:
        title = "Rank-1 accuracy by ratio (the share of triangles kept), in %"
        _print_pivot(title, intact, "method", intact["ratio"].map(ratio_label))
    top = table[table["ratio"] == largest]
    if len(incomplete := top[top["missing"] > 0]):
        rows = top[top["method"].isin(incomplete["method"])]
        labels = [_condition_label(row.missing, row.hidden) for row in rows.itertuples()]
        _print_pivot(f"Rank-1 accuracy{at} with missing data, in %", rows, "method", labels)
    if legend := tree_legend(table["method"]):
        say(legend)


def _condition_label(missing: float, occlusion: str) -> str:
    if occlusion:
        return occlusion
    return f"{100 * missing:g} %\nmissing" if missing else "intact"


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
