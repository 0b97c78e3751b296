"""The picture that `metrics --plot` draws."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from facefuse.metrics.rates import Scores
from facefuse.report.canvas import log_percent, probit_percent, save, styled
from facefuse.report.chart_drawing import draw_histogram
from facefuse.report.palette import GENUINE, IMPOSTOR


def draw_scores(systems: Mapping[str, Scores], threshold: float, sign: int, path: Path) -> None:
    """ROC, DET and histograms. `sign` is -1 if the scores were distances, which the histogram shows as they were."""
    first = next(iter(systems.values()))
    with styled():
        figure = Figure((13, 4), layout="constrained")
        roc, det, histogram = figure.subplots(1, 3)
        for (name, scores), colour in zip(systems.items(), (GENUINE, IMPOSTOR), strict=False):
            (fmr, fnmr), rates = scores.curve(), scores.rates(threshold)
            roc.plot(
                fmr[fmr > 0],
                100 * (1 - fnmr[fmr > 0]),
                color=colour,
                label=f"{Path(name).name[-40:]}: EER {100 * scores.eer:.2f} %",
            )
            det.plot(fmr, fnmr, color=colour)
            det.plot(rates.fmr, rates.fnmr, "o", color=colour)
        log_percent(roc, "x", min(1 / len(first.impostor), 0.1))
        probit_percent(det, "x", 1 / len(first.impostor))
        probit_percent(det, "y", 1 / len(first.genuine))
        roc.set(title="ROC", xlabel="FMR, %", ylabel="genuine accepted, %")
        det.set(title="DET, with the threshold marked", xlabel="FMR, %", ylabel="FNMR, %")
        figure.legend(*roc.get_legend_handles_labels(), loc="outside lower left", ncols=2)
        for axes in roc, det:
            axes.grid(True)
        edges, genuine, impostor = first.histogram()
        draw_histogram(histogram, sign * edges, genuine, impostor, sign * threshold)
        histogram.set(title="Scores", xlabel="score" if sign > 0 else "distance")
        save(figure, path)
