"""Gather the evidence, and make every file of the report."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.experiment.planning import Selection
from facefuse.experiment.results import point_columns
from facefuse.io.tables import csv_bytes
from facefuse.report.canvas import Plot, draw_files
from facefuse.report.claims import claims_of
from facefuse.report.comparisons import compare_methods
from facefuse.report.evidence import Evidence
from facefuse.report.page import Contents, render_page
from facefuse.report.phrases import at_point
from facefuse.report.prose import methods_paragraph
from facefuse.report.sections import sections_of
from facefuse.report.table_files import Table
from facefuse.report.tables import times_table


def report_files(experiment: Experiment, selection: Selection, results: StageResult) -> dict[str, bytes]:
    """Every file of the report by its name in the output folder, with the page last."""
    synthetic, point = experiment.study.dataset.synthetic, point_columns(experiment.points[0][0])
    evidence = Evidence(experiment.study, selection)
    claims = claims_of(evidence) if evidence.judges_claims else []
    sections, times = sections_of(experiment, evidence, claims, results.table), times_table(evidence)
    paragraph = f"{methods_paragraph(evidence, len(results.failures))} {at_point(point)}".strip()
    parts = [part for section in sections for part in section.parts]

    figures = _figure_files(experiment, [part for part in parts if isinstance(part, Plot)], point)
    files = dict([next(figures)])  # which sets the workers going, so that they draw while the tables are made
    files["comparisons.csv"] = csv_bytes(compare_methods(evidence).assign(**point, synthetic=synthetic))
    files["methods-paragraph.txt"] = f"{paragraph}\n".encode(errors="backslashreplace")
    for table in (*(part for part in parts if isinstance(part, Table)), times):
        files |= {f"tables/{name}": data for name, data in table.files(synthetic, point).items()}
    files.update(figures)
    page = render_page(experiment, evidence, Contents(sections, claims, paragraph, times, results.failures, files))
    return files | {"report.html": page.encode(errors="replace")}


def _figure_files(
    experiment: Experiment, plots: Sequence[Plot], point: Mapping[str, object]
) -> Iterator[tuple[str, bytes]]:
    """Each plot as PNG and PDF, and its numbers as CSV."""
    synthetic = experiment.study.dataset.synthetic
    # The pictures of faces have no numbers. They take longest, so they go first.
    plots = sorted(plots, key=lambda plot: plot.data is not None)
    points = [point if plot.of_first_point else {} for plot in plots]
    tasks = (
        partial(draw_files, plot.draw, synthetic, at_point(each)) for plot, each in zip(plots, points, strict=True)
    )
    for index, (png, pdf) in experiment.workers.map("Figures", tasks, len(plots)):
        name, data = f"figures/{plots[index].name}", plots[index].data
        yield f"{name}.png", png
        yield f"{name}.pdf", pdf
        if data is not None:
            yield f"{name}.csv", csv_bytes(data.assign(**points[index], synthetic=synthetic))
