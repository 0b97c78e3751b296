"""Which charts a run gets, and the data for each."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.subject_counts import FPIR_STEPS, RANKS
from facefuse.report import chart_drawing
from facefuse.report.canvas import Line, Plot
from facefuse.report.evidence import Evidence, Results
from facefuse.report.phrases import BASELINE_RULES, describe

_TREE_LEVELS = 60


def rate_plots(evidence: Evidence) -> Iterator[Plot]:
    top, looks, (ranking, left_out) = evidence.top, evidence.looks, evidence.leading(evidence.ranking)
    panels = {
        label: 100 * np.array([[top.mean(rate, name), *top.interval(rate, name)] for name in ranking])
        for rate, label in (("accuracy", "accuracy, %"), ("eer", "EER, %"))
    }
    draw = partial(chart_drawing.intervals, ranking, [looks[name] for name in ranking], panels)
    yield Plot(
        "methods",
        f"Accuracy and EER{evidence.at_top}",
        f"Lines are 95 % intervals from a bootstrap over subjects.{left_out}",
        draw,
    )

    def across_ratios(rate: str, names: Sequence[str], condition: Condition = INTACT) -> list[Line]:
        values = {name: [100 * results.mean(rate, name, condition) for results in evidence.by_ratio] for name in names}
        return [
            Line(name * (condition == INTACT), looks[name], range(len(y)), y, condition != INTACT)
            for name, y in values.items()
        ]

    ticks = [f"{results.ratio:g}" if results.ratio else "" for results in evidence.by_ratio]
    by_ratio = partial(chart_drawing.by_category, ticks=ticks, x_label="triangles kept, %" * bool(top.ratio))
    close, left_out = evidence.leading(evidence.drawn)
    for rate, label in (("accuracy", "Accuracy"), ("eer", "EER")) if len(ticks) > 1 else ():
        yield Plot(
            f"{rate}-by-ratio",
            f"{label} against ratio",
            left_out,
            partial(by_ratio, across_ratios(rate, close), y_label=f"{label}, %"),
        )
    for condition in top.conditions[1:2]:
        names = [name for name in close if name in top.methods(condition)]
        draw = partial(
            by_ratio,
            across_ratios("accuracy", names) + across_ratios("accuracy", names, condition),
            y_label="accuracy, %",
        )
        yield Plot(
            "figure7",
            "Figure 7: with and without missing data",
            f"Solid or dashed: intact. Dotted, with open marks: {describe(condition, evidence.config.target)}.",
            draw,
        )
    if stress := evidence.stress:
        steps = sorted(
            each
            for each in stress.conditions
            if each == INTACT or (each.samples == 1 and each.baselines == evidence.config.missing.baselines)
        )
        names = [name for name in stress.methods(steps[-1]) if name in (*evidence.fusions, evidence.config.target)]
        lines = [
            Line(
                name,
                looks[name],
                [100 * each.fraction for each in steps],
                [100 * stress.mean("accuracy", name, each) for each in steps],
            )
            for name in names
        ]
        draw = partial(
            chart_drawing.by_number,
            lines,
            f"share of {evidence.config.target}'s axes missing from every scan, %",
            "accuracy, %",
        )
        yield Plot(
            "missing",
            "Accuracy as the missing share grows",
            f"The baselines {BASELINE_RULES[steps[-1].baselines]}.",
            draw,
        )


def curve_plots(evidence: Evidence) -> Iterator[Plot]:
    top, looks, drawn = evidence.top, evidence.looks, evidence.drawn
    least = (
        1 / max(top.count("impostor", evidence.reference), 10),
        1 / max(top.count("genuine", evidence.reference), 10),
    )
    limit = "Pooled over the repeats. Each axis stops at one error in a repeat; the diagonal is the EER."
    lines = [Line(name, looks[name], *_curve(top, name, count_failures=True)) for name in drawn]
    yield Plot(
        "figure6",
        f"Figure 6: log FAR against log FRR{evidence.at_top}",
        limit,
        partial(chart_drawing.error_curves, lines, least, "log", ("FAR, %", "FRR, %")),
    )
    lines = [Line(name, looks[name], *_curve(top, name, count_failures=False)) for name in drawn]
    yield Plot(
        "det",
        f"DET curves{evidence.at_top}",
        "Among valid scores, on normal-deviate axes.",
        partial(chart_drawing.error_curves, lines, least, "det", ("FMR, %", "FNMR, %")),
    )

    def share(counts: np.ndarray, name: str) -> np.ndarray:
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
    shown = [name for name in dict.fromkeys([evidence.ranking[0], evidence.reference, *drawn[::-1]]) if name in drawn]
    tests = {name: top.index[INTACT, name] for name in shown[:2]}
    histograms, rates = top.evaluation.histograms, top.evaluation.rates[0]
    panels = {name: (*histograms[test], rates[test]["threshold"]) for name, test in tests.items()}
    yield Plot(
        "histograms",
        "Genuine and impostor scores",
        "The probes of the first repeat.",
        partial(chart_drawing.histograms, panels),
    )
    if evidence.non_mated > 0:
        lines = [Line(name, looks[name], FPIR_STEPS[1:], share(top.counts(name).detected[1:], name)) for name in drawn]
        yield Plot(
            "open-set",
            "Detection against false alarms",
            "The axis stops at one stranger in a repeat.",
            partial(chart_drawing.detection_curves, lines, 1 / evidence.non_mated),
        )


def tree_plots(evidence: Evidence) -> Iterator[Plot]:
    for name, columns in evidence.top.evaluation.trees.items():
        levels = pd.DataFrame(columns)
        looks = {each: evidence.looks[each] for each in evidence.sets if f"weight_{each}" in levels}
        caption = f"The first split{evidence.at_top}. The wrapper kept {levels['kept'].sum()} of {len(levels)} levels."
        caption += f" The first {_TREE_LEVELS} are drawn." * (len(levels) > _TREE_LEVELS)
        yield Plot(
            f"tree-{name}", f"The tree of {name}", caption, partial(chart_drawing.tree, levels[:_TREE_LEVELS], looks)
        )


def sweep_plots(evidence: Evidence, results: pd.DataFrame, keys: Sequence[str]) -> Iterator[Plot]:
    intact = results[results["missing"] == 0].fillna({"ratio": 0})
    intact = intact[intact["ratio"] == intact.groupby(list(keys))["ratio"].transform("max")]
    for number, key in enumerate(keys, 1):
        ticks = list(dict.fromkeys(intact[key].astype(str)))
        means = intact.groupby(["method", intact[key].astype(str)])["accuracy"].mean().unstack()[ticks]
        lines = [
            Line(name, evidence.looks[name], range(len(ticks)), 100 * means.loc[name].to_numpy())
            for name in evidence.drawn
        ]
        caption = (
            "At the largest ratio"
            + ", averaged over the other swept keys" * (len(keys) > 1)
            + ". results.csv has every point."
        )
        yield Plot(
            f"sweep-{number}",
            f"Accuracy against {key}",
            caption,
            partial(chart_drawing.by_category, lines, [tick[-24:] for tick in ticks], key, "accuracy, %"),
        )


def _curve(results: Results, name: str, count_failures: bool) -> tuple[np.ndarray, np.ndarray]:
    counts = results.counts(name)
    matches, (*misses, genuine) = counts.false_matches.sum(axis=0), counts.false_non_matches.sum(axis=0)
    all_genuine, all_impostor = counts.genuine.sum(), counts.impostor.sum()
    far, frr = (
        (matches / all_impostor, 1 - (genuine - np.array(misses)) / all_genuine)
        if count_failures
        else (matches / matches[0], np.array(misses) / genuine)
    )
    return np.maximum(far, 1e-9), np.maximum(frr, 1e-9)
