"""The curves of `compare`, from the scores that each run kept."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Floats
from facefuse.evaluation.subject_counts import RANKS
from facefuse.experiment.run_differences import Row
from facefuse.metrics.identification import rank_rates
from facefuse.metrics.rates import Scores
from facefuse.report.canvas import Line, Plot
from facefuse.report.chart_drawing import by_number, error_curves
from facefuse.report.score_plots import distinct_looks

_POINTS = 200
_MOST_CURVES = 10
_LONGEST_LABEL = 28


class _Curves(NamedTuple):
    """One method of one run, as means over the repeats that it kept. A curve that it does not have is empty."""

    fmr: Floats
    fnmr: Floats
    accuracy: Floats  # by rank
    genuine: int  # scores in a repeat
    repeats: int


def curve_plots(rows: Sequence[Row], run_label: Callable[[Row], str]) -> list[Plot]:
    """The DET and CMC curves of these methods, or of the first few, where any of them has one."""
    rows, left_out = rows[:_MOST_CURVES], len(rows[_MOST_CURVES:])
    run_names = _legend_names(rows, run_label)
    source = _source(rows, run_names, run_label, left_out)
    curves = [_curves(row) for row in rows]
    det_lines, det_data, cmc_lines, cmc_data = [], [], [], []
    for row, each, look in zip(rows, curves, distinct_looks(len(rows)), strict=True):
        label = f"{row.method}, {run_names[run_label(row)]}"
        names = {"run": row.point.name, "ratio": row.ratio or np.nan, "method": row.method, "repeats": each.repeats}
        if len(each.fmr):
            det_lines.append(Line(label, look, each.fmr, each.fnmr))
            det_data.append(pd.DataFrame(names | {"fmr": each.fmr, "fnmr": each.fnmr}))
        if len(each.accuracy):
            ranks = np.arange(1, len(each.accuracy) + 1)
            cmc_lines.append(Line(label, look, ranks, 100 * each.accuracy))
            cmc_data.append(pd.DataFrame(names | {"rank": ranks, "accuracy": each.accuracy}))
    plots = []
    if det_lines:
        least = min(line.x[0] for line in det_lines), 0.5 / max(each.genuine for each in curves)
        draw = partial(error_curves, det_lines, least, "det", ("FMR, %", "FNMR, %"))
        caption = f"Lower is better, and the grey line is where the two rates are equal. {source}"
        plots.append(Plot("det", "Detection error trade-off (DET)", caption, draw, data=pd.concat(det_data)))
    if cmc_lines:
        draw = partial(by_number, cmc_lines, "rank", "probes identified, %")
        caption = f"The share of probes whose own person is within each rank. {source}"
        plots.append(Plot("cmc", "Cumulative match characteristic (CMC)", caption, draw, data=pd.concat(cmc_data)))
    return plots


def _curves(row: Row) -> _Curves:
    rates, fmr, genuine = row.rates, np.zeros(0), 1
    fnmr: list[Floats] = []
    accuracy: list[Floats] = []
    for name in row.score_files:
        comparisons = row.point.read_scores(name)
        scores = Scores.of_labelled(comparisons.scores, comparisons.genuine)
        if scores.complete and not np.isnan(rates["eer"]):
            fmr = fmr if fnmr else np.geomspace(1 / len(scores.impostor), 1, _POINTS)
            genuine = len(scores.genuine)
            fnmr.append(scores.errors(scores.thresholds_at_fmr(fmr))[1] / genuine)
        if comparisons.identities and not np.isnan(rates["accuracy"]):
            probes = comparisons.identities.probe_numbers
            accuracy.append(rank_rates(comparisons.scores, comparisons.genuine, probes, RANKS))
    means = (np.mean(each, axis=0) if each else np.zeros(0) for each in (fnmr, accuracy))
    return _Curves(fmr, next(means), next(means), genuine, len(row.score_files))


def _legend_names(rows: Sequence[Row], run_label: Callable[[Row], str]) -> dict[str, str]:
    """Each run's name in the legend: its own, or a number if any is too long."""
    labels = dict.fromkeys(map(run_label, rows))
    if all(len(f"{row.method}, {run_label(row)}") <= _LONGEST_LABEL for row in rows):
        return {label: label for label in labels}
    return {label: f"run {number}" for number, label in enumerate(labels, 1)}


def _source(rows: Sequence[Row], names: dict[str, str], run_label: Callable[[Row], str], left_out: int) -> str:
    """The end of a caption: from which scores the curves are, and which runs the legend's numbers stand for."""
    first_only = [names[run_label(row)] for row in rows if len(row.score_files) < row.point.repeats]
    sentences = ["The curves are means over the repeats."]
    if len(first_only) == len(rows):
        sentences = ["The curves are of the first repeat, as no other scores were kept."]
    elif first_only:
        sentences.append(f"Only the first was kept of {', '.join(dict.fromkeys(first_only))}.")
    sentences += (f"{name.capitalize()} is {label}." for label, name in names.items() if name != label)
    if left_out:
        sentences.append(f"There is no room for {left_out} more.")
    return " ".join(sentences)
