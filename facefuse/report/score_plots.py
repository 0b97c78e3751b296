"""The picture that `metrics --plot` draws, and the numbers behind its curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from facefuse.errors import FacefuseError
from facefuse.experiment.score_metrics import MeasuredSystem
from facefuse.io.atomic import write_atomic
from facefuse.io.tables import csv_bytes
from facefuse.report.canvas import check_target, log_percent, probit_percent, save, styled
from facefuse.report.chart_drawing import draw_histogram
from facefuse.report.palette import Look, looks_of
from facefuse.runtime.output import check_not_input

_CURVE_COLUMNS = ["system", "part", "fmr", "fnmr"]
_LONGEST_NAME = 40


def curves_path(plot: Path) -> Path:
    """Where the numbers behind a plot's curves go."""
    return plot.with_suffix(".curves.csv")


def check_targets(plot: Path, inputs: Sequence[Path]) -> None:
    """Refuse a name for the plot if it, or the file of its curves, would replace anything but an earlier one."""
    check_target(plot, inputs)
    curves, header = curves_path(plot), csv_bytes(pd.DataFrame(columns=_CURVE_COLUMNS))
    check_not_input([curves], inputs, "Choose another name for the figure.")
    if curves.exists() and not curves.read_bytes().startswith(header):
        raise FacefuseError(f"{curves} exists, and facefuse did not write it. Choose another name for the figure.")


def draw_scores(systems: Sequence[MeasuredSystem], path: Path) -> None:
    """Write the ROC and DET curves of every file, the first file's histograms, and the curves' numbers."""
    curves, first = [], systems[0].development
    with styled():
        figure = Figure((13, 3.8 + 0.22 * len(systems)), layout="constrained")
        roc, det, histogram = figure.subplots(1, 3)
        looks, handles, labels = distinct_looks(len(systems)), [], []
        for system, look in zip(systems, looks, strict=True):
            parts = (
                {"development": system.development, "test": system.test} if system.test else {"": system.development}
            )
            for part, measured in parts.items():
                fmr, fnmr = measured.scores.curve()
                curves.append(pd.DataFrame(dict(zip(_CURVE_COLUMNS, (system.name, part, fmr, fnmr), strict=True))))
                style: dict[str, Any] = {"color": look.colour, "linestyle": ":" if part == "development" else "-"}
                roc.plot(fmr[fmr > 0], 100 * (1 - fnmr[fmr > 0]), **style)
                det.plot(fmr, fnmr, **style)
                handles += det.plot(measured.figures["fmr"], measured.figures["fnmr"], marker=look.marker, **style)
                name = ", ".join(filter(None, (system.name[-_LONGEST_NAME:], part)))
                labels.append(f"{name}: EER {100 * measured.figures['eer']:.2f} %")
        least_fmr = 1 / max(len(system.development.scores.impostor) for system in systems)
        log_percent(roc, "x", min(least_fmr, 0.1))
        probit_percent(det, "x", least_fmr)
        probit_percent(det, "y", 0.5 / max(len(system.development.scores.genuine) for system in systems))
        roc.set(title="ROC", xlabel="FMR, %", ylabel="genuine accepted, %")
        det.set(title="DET, with the threshold marked", xlabel="FMR, %", ylabel="FNMR, %")
        figure.legend(handles, labels, loc="outside lower left", ncols=2)
        for axes in roc, det:
            axes.grid(True)
        edges, genuine, impostor = first.scores.histogram()
        draw_histogram(histogram, first.sign * edges, genuine, impostor, first.figures["threshold"])
        title = f"Scores of {systems[0].name[-_LONGEST_NAME:]}"
        histogram.set(title=title, xlabel="score" if first.sign > 0 else "distance")
        save(figure, path)
    write_atomic(curves_path(path), csv_bytes(pd.concat(curves)))


def distinct_looks(count: int) -> list[Look]:
    """A look for each of so many systems whose names say nothing of their method."""
    return list(looks_of([f"#{number}" for number in range(count)], ()).values())
