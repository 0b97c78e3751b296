"""Which charts a run gets, and the data for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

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
from facefuse.report.stress import GROWING_SHARES

_TREE_LEVELS = 60
_MOST_SINGLES, _MOST_SETS_IN_A_COLUMN = 12, 16
_ACCURACY = "rank-1 accuracy, %"


def curves_table(curves: Mapping[str, Sequence[Any]], x_name: str, y_name: str) -> pd.DataFrame:
    """Each method's x and y values as one table with a row for each point, which goes beside the figure as CSV."""
    rows = [(name, *point) for name, curve in curves.items() for point in zip(*curve, strict=True)]
    return pd.DataFrame(rows, columns=["method", x_name, y_name])


def lines_of(evidence: Evidence, curves: pd.DataFrame, x_scale: float = 1) -> list[Line]:
    """A `curves_table` of rates as lines in per cent."""
    return [Line(name, evidence.looks[name], x_scale * x, 100 * y) for name, x, y in _each_curve(curves)]


def methods_plot(evidence: Evidence) -> Plot:
    """Each method's accuracy and EER, with their intervals."""
    top = evidence.top
    names, left_out = evidence.leading(evidence.ranking)
    singles = [name for name in names if name not in (*evidence.fusions, evidence.reference)]
    if len(singles) > _MOST_SINGLES and not evidence.config.report.methods:
        names = [name for name in names if name not in singles[_MOST_SINGLES:]]
        left_out = f" Of the methods that use one feature set, the best {_MOST_SINGLES} and the reference are drawn."
    panels, data = {}, pd.DataFrame({"method": names})
    for rate, label in ("accuracy", _ACCURACY), ("eer", "EER, %"):
        values = np.array([[top.mean(rate, name), *top.interval(rate, name)] for name in names])
        panels[label], data[[rate, f"{rate}_low", f"{rate}_high"]] = 100 * values, values
    return Plot(
        "methods",
        f"Rank-1 accuracy and EER{evidence.at_top}",
        f"Lines are 95 % intervals from a bootstrap over subjects.{left_out}",
        partial(chart_drawing.intervals, names, [evidence.looks[name] for name in names], panels),
        data,
    )


def ratio_plots(evidence: Evidence) -> Iterator[Plot]:
    """Accuracy and EER against the ratio, if there are several."""
    close, left_out = evidence.leading(evidence.drawn)
    if len(evidence.by_ratio) > 1 and close:
        for rate, label in ("accuracy", "Rank-1 accuracy"), ("eer", "EER"):
            data = _by_ratio(evidence, rate, close, INTACT)
            draw = _draw_by_ratio(evidence, _category_lines(evidence, data), f"{label}, %")
            yield Plot(f"{rate}-by-ratio", f"{label} against ratio", left_out, draw, data)


def missing_plots(evidence: Evidence) -> Iterator[Plot]:
    """Accuracy with missing data: the paper's Figure 7, and as ever more is missing."""
    top, target, rule = evidence.top, evidence.config.target, evidence.config.missing.baselines
    if evidence.judges_claims and len(top.conditions) > 1:
        condition = top.conditions[1]
        if names := [name for name in evidence.leading(evidence.drawn)[0] if name in top.methods(condition)]:
            intact, missing = (_by_ratio(evidence, "accuracy", names, each) for each in (INTACT, condition))
            dotted = [line._replace(label="", dotted=True) for line in _category_lines(evidence, missing)]
            yield Plot(
                "figure7",
                "Figure 7: with and without missing data",
                f"Solid or dashed: intact. Dotted, with open marks: {describe(condition, target)}.",
                _draw_by_ratio(evidence, _category_lines(evidence, intact) + dotted, _ACCURACY),
                intact.assign(accuracy_with_missing=missing["accuracy"]),
            )
    steps = [INTACT, *(Condition(share, 1.0, rule) for share in GROWING_SHARES)]
    names = [name for name in evidence.shown if all((step, name) in evidence.under(step).index for step in steps)]
    if names:
        shares = [step.fraction for step in steps]
        curves = {
            name: (shares, [evidence.under(step).mean("accuracy", name, step) for step in steps]) for name in names
        }
        data = curves_table(curves, "missing", "accuracy")
        lines, x_label = lines_of(evidence, data, x_scale=100), f"components of {target} missing from every scan, %"
        yield Plot(
            "missing",
            "Rank-1 accuracy as the missing share grows",
            f"The baselines {BASELINE_RULES[rule]}.",
            partial(chart_drawing.by_number, lines, x_label, _ACCURACY),
            data,
        )


def curve_plots(evidence: Evidence) -> Iterator[Plot]:
    """The error curves, the CMC curves and the histograms of scores."""
    top, drawn = evidence.top, evidence.drawn
    if not drawn:
        return
    if evidence.judges_claims:
        data = curves_table({name: _errors(top, name, count_failures=True) for name in drawn}, "far", "frr")
        yield Plot(
            "figure6",
            f"Figure 6: log FAR against log FRR{evidence.at_top}",
            "Pooled over the repeats. Each axis stops at one error in a repeat; the diagonal is the EER.",
            _draw_errors(evidence, data, "log"),
            data,
        )
    data = curves_table({name: _errors(top, name, count_failures=False) for name in drawn}, "fmr", "fnmr")
    caption = "Among valid scores, pooled over the repeats. Each axis stops at one error in a repeat."
    yield Plot("det", f"DET curves{evidence.at_top}", caption, _draw_errors(evidence, data, "det"), data)

    close, left_out = evidence.leading(drawn)
    ranks = np.arange(1, min(RANKS, len(evidence.study.dataset.people)) + 1)
    found = {name: (ranks, top.counts(name).ranked[: len(ranks)] / top.counts(name).probes.sum()) for name in close}
    data = curves_table(found, "rank", "found")
    yield Plot(
        "cmc",
        f"CMC curves{evidence.at_top}",
        f"A probe that failed is found at no rank.{left_out}",
        partial(chart_drawing.by_number, lines_of(evidence, data), "rank", "probes found within the rank, %"),
        data,
    )
    yield _histograms_plot(evidence)


def open_set_plots(evidence: Evidence) -> Iterator[Plot]:
    """The detection curves, if some probes are of people who are not enrolled."""
    if evidence.non_mated > 0 and evidence.drawn:
        counts = {name: evidence.top.counts(name) for name in evidence.drawn}
        curves = {name: (FPIR_STEPS[1:], each.detected[1:] / each.probes.sum()) for name, each in counts.items()}
        data = curves_table(curves, "fpir", "dir")
        yield Plot(
            "open-set",
            "Detection against false alarms",
            "A non-mated probe is of someone who is not enrolled. The axis stops at one such probe in a repeat.",
            partial(chart_drawing.detection_curves, lines_of(evidence, data), 1 / evidence.non_mated),
            data,
        )


def tree_plots(evidence: Evidence) -> Iterator[Plot]:
    """A picture of each tree that was fitted on the first split."""
    trees = evidence.top.evaluation.trees
    for name in evidence.among_shown(trees):
        levels = pd.DataFrame(trees[name])
        looks = {each: evidence.looks[each] for each in evidence.sets if f"weight_{each}" in levels}
        caption = f"The first split{evidence.at_top}. The wrapper kept {levels['kept'].sum()} of {len(levels)} levels."
        if len(levels) > _TREE_LEVELS:
            caption += f" The first {_TREE_LEVELS} are drawn."
        draw = partial(chart_drawing.tree, levels[:_TREE_LEVELS], looks)
        yield Plot(f"tree-{name}", f"The tree of {name}", caption, draw, levels, len(looks) > _MOST_SETS_IN_A_COLUMN)


def sweep_plots(evidence: Evidence, results: pd.DataFrame, keys: Sequence[str]) -> Iterator[Plot]:
    """Accuracy against each swept key, from the rows of results.csv."""
    if not (keys and evidence.drawn):
        return
    intact = results[results["missing"] == 0].fillna({"ratio": 0})
    intact = intact[intact["ratio"] == intact.groupby(list(keys))["ratio"].transform("max")]
    averaged = ", averaged over the other swept keys" if len(keys) > 1 else ""
    for number, key in enumerate(keys, 1):
        ticks = list(dict.fromkeys(intact[key].astype(str)))
        means = intact.groupby(["method", intact[key].astype(str)])["accuracy"].mean().unstack()[ticks]
        data = curves_table({name: (ticks, means.loc[name]) for name in evidence.drawn}, key, "accuracy")
        labels = [tick[-24:] for tick in ticks]
        yield Plot(
            f"sweep-{number}",
            f"Rank-1 accuracy against {key}",
            f"At the largest ratio{averaged}. results.csv has every point.",
            partial(chart_drawing.by_category, _category_lines(evidence, data), labels, key, _ACCURACY),
            data,
            of_first_point=False,
        )


def _each_curve(curves: pd.DataFrame) -> Iterator[tuple[str, Floats, Floats]]:
    methods, x, y = (column.to_numpy() for _, column in curves.items())
    for name in dict.fromkeys(methods):
        yield name, x[methods == name], y[methods == name]


def _category_lines(evidence: Evidence, curves: pd.DataFrame) -> list[Line]:
    """With the points evenly spaced, whatever their x."""
    return [Line(name, evidence.looks[name], range(len(y)), 100 * y) for name, _, y in _each_curve(curves)]


def _by_ratio(evidence: Evidence, rate: str, names: Sequence[str], condition: Condition) -> pd.DataFrame:
    ratios = [results.ratio for results in evidence.by_ratio]
    curves = {name: (ratios, [results.mean(rate, name, condition) for results in evidence.by_ratio]) for name in names}
    return curves_table(curves, "ratio", rate)


def _draw_by_ratio(evidence: Evidence, lines: Sequence[Line], y_label: str) -> Callable[[], Figure]:
    ticks = [f"{results.ratio:g}" if results.ratio else "" for results in evidence.by_ratio]
    x_label = "triangles kept, %" if evidence.top.ratio else ""
    return partial(chart_drawing.by_category, lines, ticks, x_label, y_label)


def _histograms_plot(evidence: Evidence) -> Plot:
    """Of two methods: the best and the reference, where these differ and have scores."""
    evaluation = evidence.top.evaluation
    wanted = dict.fromkeys([evidence.ranking[0], evidence.reference, *reversed(evidence.drawn)])
    panels, bins = {}, []
    for name in [name for name in wanted if name in evidence.drawn][:2]:
        test = evidence.top.index[INTACT, name]
        edges, genuine, impostor = evaluation.histograms[test]
        panels[name] = chart_drawing.Histogram(edges, genuine, impostor, evaluation.rates[0][test]["threshold"])
        columns = {"method": name, "low": edges[:-1], "high": edges[1:], "genuine": genuine, "impostor": impostor}
        bins.append(pd.DataFrame(columns))
    return Plot(
        "histograms",
        "Genuine and impostor scores",
        "The probes of the first repeat.",
        partial(chart_drawing.histograms, panels),
        pd.concat(bins),
    )


def _errors(results: Results, name: str, count_failures: bool) -> tuple[Floats, Floats]:
    """FAR and FRR along the curve if failed comparisons count as rejects, and otherwise FMR and FNMR."""
    counts = results.counts(name)
    false_matches, below = counts.false_matches.sum(axis=0), counts.false_non_matches.sum(axis=0)
    false_non_matches, valid_genuine, valid_impostor = below[:-1], below[-1], false_matches[0]
    if count_failures:
        return false_matches / counts.impostor.sum(), 1 - (valid_genuine - false_non_matches) / counts.genuine.sum()
    return false_matches / valid_impostor, false_non_matches / valid_genuine


def _draw_errors(evidence: Evidence, curves: pd.DataFrame, scale: str) -> Callable[[], Figure]:
    # Neither scale has a place for a rate of zero.
    lines = [Line(name, evidence.looks[name], x.clip(1e-9), y.clip(1e-9)) for name, x, y in _each_curve(curves)]
    impostor, genuine = (max(evidence.top.count(kind, evidence.reference), 10) for kind in ("impostor", "genuine"))
    x_label, y_label = (f"{rate.upper()}, %" for rate in curves.columns[1:])
    return partial(chart_drawing.error_curves, lines, (1 / impostor, 1 / genuine), scale, (x_label, y_label))
