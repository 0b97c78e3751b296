"""Which charts a run gets, and the data for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from facefuse.arrays import Floats
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.subject_counts import FPIR_STEPS, RANKS
from facefuse.report import chart_drawing
from facefuse.report.canvas import Line, Plot
from facefuse.report.evidence import Evidence, Results
from facefuse.report.phrases import BASELINE_RULES, describe

_TREE_LEVELS = 60
_MOST_SINGLES = 12
_ACCURACY = "rank-1 accuracy, %"


def rate_plots(evidence: Evidence) -> Iterator[Plot]:
    """Accuracy and EER: by method, by ratio and with missing data."""
    yield _methods_plot(evidence)
    close, left_out = evidence.leading(evidence.drawn)
    if len(evidence.by_ratio) > 1:
        for rate, label in ("accuracy", "Rank-1 accuracy"), ("eer", "EER"):
            draw = _by_ratio(evidence, _ratio_lines(evidence, rate, close, INTACT), f"{label}, %")
            yield Plot(f"{rate}-by-ratio", f"{label} against ratio", left_out, draw)
    if len(evidence.top.conditions) > 1:
        condition = evidence.top.conditions[1]
        names = [name for name in close if name in evidence.top.methods(condition)]
        lines = _ratio_lines(evidence, "accuracy", names, INTACT) + _ratio_lines(evidence, "accuracy", names, condition)
        yield Plot(
            "figure7",
            "Figure 7: with and without missing data",
            f"Solid or dashed: intact. Dotted, with open marks: {describe(condition, evidence.config.target)}.",
            _by_ratio(evidence, lines, _ACCURACY),
        )
    if evidence.stress:
        yield _missing_plot(evidence, evidence.stress)


def curve_plots(evidence: Evidence) -> Iterator[Plot]:
    """The error curves, the CMC curves, the histograms of scores and, in an open set, the detection curves."""
    top, looks, drawn = evidence.top, evidence.looks, evidence.drawn
    least = (
        1 / max(top.count("impostor", evidence.reference), 10),
        1 / max(top.count("genuine", evidence.reference), 10),
    )
    lines = [Line(name, looks[name], *_curve(top, name, count_failures=True)) for name in drawn]
    yield Plot(
        "figure6",
        f"Figure 6: log FAR against log FRR{evidence.at_top}",
        "Pooled over the repeats. Each axis stops at one error in a repeat; the diagonal is the EER.",
        partial(chart_drawing.error_curves, lines, least, "log", ("FAR, %", "FRR, %")),
    )
    lines = [Line(name, looks[name], *_curve(top, name, count_failures=False)) for name in drawn]
    yield Plot(
        "det",
        f"DET curves{evidence.at_top}",
        "Among valid scores, on normal-deviate axes.",
        partial(chart_drawing.error_curves, lines, least, "det", ("FMR, %", "FNMR, %")),
    )

    def share(counts: Floats, name: str) -> Floats:
        return 100 * counts / top.counts(name).probes.sum()

    close, left_out = evidence.leading(drawn)
    ranks = np.arange(1, min(RANKS, len(evidence.study.dataset.people)) + 1)
    lines = [Line(name, looks[name], ranks, share(top.counts(name).ranked[: len(ranks)], name)) for name in close]
    yield Plot(
        "cmc",
        f"CMC curves{evidence.at_top}",
        f"A probe that failed is found at no rank.{left_out}",
        partial(chart_drawing.by_number, lines, "rank", "probes found within the rank, %"),
    )
    yield _histograms_plot(evidence)
    if evidence.non_mated > 0:
        lines = [Line(name, looks[name], FPIR_STEPS[1:], share(top.counts(name).detected[1:], name)) for name in drawn]
        yield Plot(
            "open-set",
            "Detection against false alarms",
            "A non-mated probe is of someone who is not enrolled. The axis stops at one such probe in a repeat.",
            partial(chart_drawing.detection_curves, lines, 1 / evidence.non_mated),
        )


def tree_plots(evidence: Evidence) -> Iterator[Plot]:
    """A picture of each tree that was fitted on the first split."""
    for name, columns in evidence.top.evaluation.trees.items():
        levels = pd.DataFrame(columns)
        looks = {each: evidence.looks[each] for each in evidence.sets if f"weight_{each}" in levels}
        caption = f"The first split{evidence.at_top}. The wrapper kept {levels['kept'].sum()} of {len(levels)} levels."
        if len(levels) > _TREE_LEVELS:
            caption += f" The first {_TREE_LEVELS} are drawn."
        draw = partial(chart_drawing.tree, levels[:_TREE_LEVELS], looks)
        yield Plot(f"tree-{name}", f"The tree of {name}", caption, draw)


def sweep_plots(evidence: Evidence, results: pd.DataFrame, keys: Sequence[str]) -> Iterator[Plot]:
    """Accuracy against each swept key, from the rows of results.csv."""
    intact = results[results["missing"] == 0].fillna({"ratio": 0})
    intact = intact[intact["ratio"] == intact.groupby(list(keys))["ratio"].transform("max")]
    averaged = ", averaged over the other swept keys" if len(keys) > 1 else ""
    for number, key in enumerate(keys, 1):
        ticks = list(dict.fromkeys(intact[key].astype(str)))
        means = intact.groupby(["method", intact[key].astype(str)])["accuracy"].mean().unstack()[ticks]
        lines = [
            Line(name, evidence.looks[name], range(len(ticks)), 100 * means.loc[name].to_numpy())
            for name in evidence.drawn
        ]
        yield Plot(
            f"sweep-{number}",
            f"Rank-1 accuracy against {key}",
            f"At the largest ratio{averaged}. results.csv has every point.",
            partial(chart_drawing.by_category, lines, [tick[-24:] for tick in ticks], key, _ACCURACY),
        )


def _methods_plot(evidence: Evidence) -> Plot:
    top = evidence.top
    names, left_out = evidence.leading(evidence.ranking)
    singles = [name for name in names if name not in (*evidence.fusions, evidence.reference)]
    if len(singles) > _MOST_SINGLES:
        names = [name for name in names if name not in singles[_MOST_SINGLES:]]
        left_out = f" Of the methods that use one feature set, the best {_MOST_SINGLES} and the reference are drawn."
    panels = {}
    for rate, label in ("accuracy", _ACCURACY), ("eer", "EER, %"):
        panels[label] = 100 * np.array([[top.mean(rate, name), *top.interval(rate, name)] for name in names])
    return Plot(
        "methods",
        f"Rank-1 accuracy and EER{evidence.at_top}",
        f"Lines are 95 % intervals from a bootstrap over subjects.{left_out}",
        partial(chart_drawing.intervals, names, [evidence.looks[name] for name in names], panels),
    )


def _ratio_lines(evidence: Evidence, rate: str, names: Sequence[str], condition: Condition) -> list[Line]:
    """A line for each method across the ratios. With missing data it is dotted, and stays out of the legend."""
    lines, intact = [], condition == INTACT
    for name in names:
        values = [100 * results.mean(rate, name, condition) for results in evidence.by_ratio]
        lines.append(Line(name if intact else "", evidence.looks[name], range(len(values)), values, dotted=not intact))
    return lines


def _by_ratio(evidence: Evidence, lines: Sequence[Line], y_label: str) -> Callable[[], Figure]:
    ticks = [f"{results.ratio:g}" if results.ratio else "" for results in evidence.by_ratio]
    x_label = "triangles kept, %" if evidence.top.ratio else ""
    return partial(chart_drawing.by_category, lines, ticks, x_label, y_label)


def _missing_plot(evidence: Evidence, stress: Results) -> Plot:
    target, rule = evidence.config.target, evidence.config.missing.baselines
    steps = sorted(
        each for each in stress.conditions if each == INTACT or (each.samples == 1 and each.baselines == rule)
    )
    shares = [100 * step.fraction for step in steps]
    lines = []
    for name in stress.methods(steps[-1]):
        if name in (*evidence.fusions, target):
            accuracies = [100 * stress.mean("accuracy", name, step) for step in steps]
            lines.append(Line(name, evidence.looks[name], shares, accuracies))
    return Plot(
        "missing",
        "Rank-1 accuracy as the missing share grows",
        f"The baselines {BASELINE_RULES[steps[-1].baselines]}.",
        partial(chart_drawing.by_number, lines, f"components of {target} missing from every scan, %", _ACCURACY),
    )


def _histograms_plot(evidence: Evidence) -> Plot:
    """Of two methods: the best and the reference, where these differ and have scores."""
    evaluation = evidence.top.evaluation
    wanted = dict.fromkeys([evidence.ranking[0], evidence.reference, *reversed(evidence.drawn)])
    panels = {}
    for name in [name for name in wanted if name in evidence.drawn][:2]:
        test = evidence.top.index[INTACT, name]
        edges, genuine, impostor = evaluation.histograms[test]
        panels[name] = chart_drawing.Histogram(edges, genuine, impostor, evaluation.rates[0][test]["threshold"])
    return Plot(
        "histograms",
        "Genuine and impostor scores",
        "The probes of the first repeat.",
        partial(chart_drawing.histograms, panels),
    )


def _curve(results: Results, name: str, count_failures: bool) -> tuple[Floats, Floats]:
    """FAR and FRR along the curve if failed comparisons count as rejects, and otherwise FMR and FNMR."""
    counts = results.counts(name)
    false_matches, below = counts.false_matches.sum(axis=0), counts.false_non_matches.sum(axis=0)
    false_non_matches, valid_genuine, valid_impostor = below[:-1], below[-1], false_matches[0]
    if count_failures:
        accepted = false_matches / counts.impostor.sum()
        rejected = 1 - (valid_genuine - false_non_matches) / counts.genuine.sum()
    else:
        accepted = false_matches / valid_impostor
        rejected = false_non_matches / valid_genuine
    return np.maximum(accepted, 1e-9), np.maximum(rejected, 1e-9)
