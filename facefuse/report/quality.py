"""Whether the quality of a scan foretells its errors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from facefuse.arrays import Floats
from facefuse.evaluation.hard_cases import ScoredPairs, pair_quality
from facefuse.metrics.discard import DiscardCurve, discard_curve
from facefuse.report import chart_drawing
from facefuse.report.canvas import Line, Plot
from facefuse.report.chart_selection import curves_table, lines_of
from facefuse.report.evidence import Evidence
from facefuse.report.numbers import percent
from facefuse.report.settings import OUR_QUALITY, listed_quality
from facefuse.report.table_files import Table

_AREA_UP_TO, _DRAWN_UP_TO = 0.2, 0.5
_MOST_CURVES = 4


def quality_parts(evidence: Evidence) -> Iterator[Table | Plot]:
    """The error-against-discard curves and their partial areas, if the scans have a quality."""
    study, quality = evidence.study, _quality(evidence)
    if np.isnan(quality).all():
        return
    curves = {}
    for name in evidence.scored:
        pairs = evidence.top.evaluation.genuine[name]
        of_pairs = pair_quality(pairs, quality, study.dataset.labels, study.design.splits)
        curves[name] = discard_curve(pairs.scores, of_pairs, _thresholds(pairs, evidence.top.mean("eer", name)))
    if curves:
        measure = study.config.report.quality or OUR_QUALITY
        drawn = list(curves)
        if not study.config.report.methods:
            drawn = [name for name in dict.fromkeys([drawn[0], evidence.reference, *drawn]) if name in curves]
            del drawn[_MOST_CURVES:]
        yield _plot(evidence, {name: curves[name] for name in drawn}, measure)
        yield _table(curves, drawn, measure)


def _quality(evidence: Evidence) -> Floats:
    study, listed = evidence.study, listed_quality(evidence.study)
    if listed is not None:
        return listed
    return np.array([detection.quality for detection in study.scans.detections] if study.dataset.sources else [], float)


def _thresholds(pairs: ScoredPairs, eer: float) -> Floats:
    """A method that had no training to set its threshold on is judged where its FNMR is its EER."""
    return np.where(np.isnan(pairs.thresholds), np.nanquantile(pairs.scores, eer), pairs.thresholds)


def _plot(evidence: Evidence, curves: dict[str, DiscardCurve], measure: str) -> Plot:
    best, data = next(iter(curves)), curves_table(curves, "discarded", "fnmr")
    ideal = curves[best].ideal()
    lines = lines_of(evidence, data, x_scale=100)
    lines.append(Line("", evidence.looks[best]._replace(marker=""), 100 * ideal.discarded, 100 * ideal.fnmr, True))
    return Plot(
        "discard",
        f"Error against discard, by {measure}",
        f"The FNMR at the threshold (or else at the EER), as the genuine comparisons of lowest {measure} are "
        f"discarded. The curve of a useful measure falls. Dotted: {best} with a perfect measure.",
        partial(chart_drawing.discard_curves, lines, 100 * _DRAWN_UP_TO),
        pd.concat([data, curves_table({f"{best} (perfect)": ideal}, "discarded", "fnmr")]),
    )


def _table(curves: dict[str, DiscardCurve], drawn: list[str], measure: str) -> Table:
    records: list[list[Any]] = [
        [
            name,
            curve.fnmr[0],
            curve.partial_area(_AREA_UP_TO),
            curve.fnmr[0] * _AREA_UP_TO,
            curve.ideal().partial_area(_AREA_UP_TO),
        ]
        for name, curve in curves.items()
    ]
    return Table(
        "discard",
        "The partial area under each curve",
        f"Up to {100 * _AREA_UP_TO:g} % discarded, times 100; lower is better. Beside the area by {measure} are those "
        "of discarding at random and by a perfect measure.",
        ["method", "FNMR, %", "area", "random", "perfect"],
        [
            [name, percent(fnmr), *(percent(area, 3) for area in areas)]
            for name, fnmr, *areas in records
            if name in drawn
        ],
        pd.DataFrame(records, columns=["method", "fnmr", "partial_area", "random_area", "perfect_area"]),
    )
