"""Which figures a run gets, and the data for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from facefuse.evaluation.measure import ALARM_LEVELS, RANKS
from facefuse.evaluation.missing import Condition
from facefuse.experiment import portraits
from facefuse.experiment.scan_task import OK, Drawing, Finding, Reading
from facefuse.io.dataset import Source
from facefuse.report import charts, face_figures
from facefuse.report.canvas import Line
from facefuse.report.evidence import INTACT, Evidence, Results
from facefuse.report.tables import Confusion, at_top, describe

_SHEET_FACES, _TREE_LEVELS = 48, 60


class Plot(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


def rate_plots(evidence: Evidence) -> Iterator[Plot]:
    top, looks, (ranking, left_out) = evidence.top, evidence.looks, evidence.leading(evidence.ranking)
    panels = {
        label: 100 * np.array([[top.mean(rate, name), *top.interval(rate, name)] for name in ranking])
        for rate, label in (("accuracy", "accuracy, %"), ("eer", "EER, %"))
    }
    draw = partial(charts.intervals, ranking, [looks[name] for name in ranking], panels)
    yield Plot(
        "methods",
        f"Accuracy and EER{at_top(evidence)}",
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
    by_ratio = partial(charts.by_category, ticks=ticks, x_label="triangles kept, %" * bool(top.ratio))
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
            f"Solid or dashed: intact. Dotted, with open marks: {describe(evidence, condition)}.",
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
            charts.by_number,
            lines,
            f"share of {evidence.config.target}'s axes missing from every scan, %",
            "accuracy, %",
        )
        yield Plot(
            "missing",
            "Accuracy as the missing share grows",
            f"The baselines {describe(evidence, steps[-1]).rpartition('baselines ')[2]}.",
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
        f"Figure 6: log FAR against log FRR{at_top(evidence)}",
        limit,
        partial(charts.error_curves, lines, least, "log", ("FAR, %", "FRR, %")),
    )
    lines = [Line(name, looks[name], *_curve(top, name, count_failures=False)) for name in drawn]
    yield Plot(
        "det",
        f"DET curves{at_top(evidence)}",
        "Among valid scores, on normal-deviate axes.",
        partial(charts.error_curves, lines, least, "det", ("FMR, %", "FNMR, %")),
    )

    def share(counts: np.ndarray, name: str) -> np.ndarray:
        return 100 * counts / top.tally(name).counts[:, 0].sum()

    close, left_out = evidence.leading(drawn)
    ranks = np.arange(1, min(RANKS, len(evidence.study.dataset.people)) + 1)
    lines = [Line(name, looks[name], ranks, share(top.tally(name).ranked[: len(ranks)], name)) for name in close]
    yield Plot(
        "cmc",
        f"CMC curves{at_top(evidence)}",
        f"A probe that failed is found at no rank.{left_out}",
        partial(charts.by_number, lines, "rank", "probes found within the rank, %"),
    )
    shown = [name for name in dict.fromkeys([evidence.ranking[0], evidence.reference, *drawn[::-1]]) if name in drawn][
        :2
    ]
    panels = {
        name: (
            *top.evaluation.histograms[top.index[INTACT, name]],
            top.evaluation.rates[0][top.index[INTACT, name]]["threshold"],
        )
        for name in shown
    }
    yield Plot(
        "histograms",
        "Genuine and impostor scores",
        "The probes of the first repeat.",
        partial(charts.histograms, panels),
    )
    if (strangers := top.mean("strangers", evidence.reference)) > 0:
        lines = [Line(name, looks[name], ALARM_LEVELS[1:], share(top.tally(name).detected[1:], name)) for name in drawn]
        yield Plot(
            "open-set",
            "Detection against false alarms",
            "The axis stops at one stranger in a repeat.",
            partial(charts.detection_curves, lines, 1 / strangers),
        )


def tree_plots(evidence: Evidence) -> Iterator[Plot]:
    for name, columns in evidence.top.evaluation.trees.items():
        levels = pd.DataFrame(columns)
        looks = {each: evidence.looks[each] for each in evidence.sets if f"weight_{each}" in levels}
        caption = f"The first split{at_top(evidence)}. The wrapper kept {levels['kept'].sum()} of {len(levels)} levels."
        caption += f" The first {_TREE_LEVELS} are drawn." * (len(levels) > _TREE_LEVELS)
        yield Plot(f"tree-{name}", f"The tree of {name}", caption, partial(charts.tree, levels[:_TREE_LEVELS], looks))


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
            partial(charts.by_category, lines, [tick[-24:] for tick in ticks], key, "accuracy, %"),
        )


def face_plots(evidence: Evidence, confusions: Sequence[Confusion], portable: bool) -> Iterator[Plot]:
    store, dataset = evidence.study.scans, evidence.study.dataset
    findings, settings = store.findings, (store.reading, store.drawing)
    fits = np.array(
        [np.nan_to_num(finding.face.fit) if finding.face and finding.status == OK else -1 for finding in findings]
    )

    def scan_of(scan: int) -> tuple[Source, Finding]:
        return dataset.sources[scan].portable() if portable else dataset.sources[scan], findings[scan]

    def tile(scan: int, note: str) -> tuple[str, Source, Finding]:
        name = dataset.ids[scan]
        return f"{name if len(name) <= 20 else '…' + name[-19:]}\n{note[:20]}", *scan_of(scan)

    worst = np.argsort(fits, kind="stable")[:_SHEET_FACES].tolist()
    tiles = [
        tile(scan, f"fit {fits[scan]:.2f}" if fits[scan] >= 0 else findings[scan].status.partition(":")[0])
        for scan in worst
    ]
    caption = (
        f"The worst {len(worst)} of {len(fits):,}. Each should look straight ahead; white is unseen. "
        "A scan with no face is drawn as it lies."
    )
    yield Plot("faces", "Registered faces, worst fit first", caption, partial(_sheet, tiles, *settings))
    best, ratios = int(fits.argmax()), [results.ratio for results in evidence.by_ratio if results.ratio]
    yield Plot(
        "ratios",
        "One face at each ratio",
        f"Scan {dataset.ids[best]}.",
        partial(_one_face, *scan_of(best), *settings, ratios, False),
    )
    yield Plot(
        "figure4",
        "Figure 4: the images of one face",
        f"Scan {dataset.ids[best]}{at_top(evidence)}.",
        partial(_one_face, *scan_of(best), *settings, ratios[:1], True),
    )
    tiles = []
    for scan, person, _ in confusions:
        rival = int(np.where(dataset.labels == person, fits, -2).argmax())
        tiles += [tile(scan, "the probe"), tile(rival, "taken for")]
    if tiles:
        yield Plot(
            "confusions",
            "Confused probes",
            "Each probe, and then a scan of the person whom it was taken for.",
            partial(_sheet, tiles, *settings),
        )


def _sheet(tiles: Sequence[tuple[str, Source, Finding]], reading: Reading, drawing: Drawing) -> Figure:
    return face_figures.contact_sheet(
        [(label, portraits.thumbnail(source, finding, reading, drawing)) for label, source, finding in tiles]
    )


def _one_face(
    source: Source, finding: Finding, reading: Reading, drawing: Drawing, ratios: list[float], images_only: bool
) -> Figure:
    faces = portraits.at_each_ratio(source.read(reading.units, reading.camera), finding, reading, drawing, ratios)
    return face_figures.images_of_a_face(faces[0][1]) if images_only else face_figures.at_each_ratio(ratios, faces)


def _curve(results: Results, name: str, count_failures: bool) -> tuple[np.ndarray, np.ndarray]:
    tally = results.tally(name)
    matches, (*misses, genuine) = tally.false_matches.sum(axis=0), tally.false_non_matches.sum(axis=0)
    _, _, all_genuine, _, all_impostor, _ = tally.counts.sum(axis=0)
    far, frr = (
        (matches / all_impostor, 1 - (genuine - np.array(misses)) / all_genuine)
        if count_failures
        else (matches / matches[0], np.array(misses) / genuine)
    )
    return np.maximum(far, 1e-9), np.maximum(frr, 1e-9)
