"""Gather the evidence, and make every file of the report."""

from functools import partial

from facefuse.evaluation.missing import Condition
from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.experiment.planning import Selection
from facefuse.experiment.repeats import Evaluation
from facefuse.experiment.results import point_columns
from facefuse.experiment.stages.evaluate import evaluations_of
from facefuse.experiment.study import Study
from facefuse.io.tables import csv_bytes
from facefuse.report import tables
from facefuse.report.canvas import draw_files
from facefuse.report.chart_selection import curve_plots, rate_plots, sweep_plots, tree_plots
from facefuse.report.claims import claims_of
from facefuse.report.comparisons import compare_methods, comparisons_table
from facefuse.report.evidence import PAPER_METHODS, Evidence
from facefuse.report.face_selection import face_plots
from facefuse.report.page import render_page
from facefuse.report.phrases import at_point


def report_files(experiment: Experiment, selection: Selection, results: StageResult) -> dict[str, bytes]:
    """Every file of the report by its name in the output folder, with the page last."""
    study, synthetic = experiment.study, experiment.study.dataset.synthetic
    evaluations = []
    for evaluation in evaluations_of(study, selection):
        evaluation.score_files.clear()
        evaluations.append(evaluation)
    evidence = Evidence(study, evaluations, _stress(study, selection))
    claims = claims_of(evidence)
    confusions = tables.most_confused(evidence)
    comparisons = compare_methods(evidence)

    all_tables = [
        tables.claims_table(claims),
        tables.methods_table(evidence),
        comparisons_table(evidence, comparisons),
        *tables.paper_tables(evidence),
        *tables.breakdown_tables(evidence),
        *([tables.open_set_table(evidence)] if evidence.non_mated > 0 else []),
        tables.confusions_table(evidence, confusions),
        tables.times_table(evidence),
    ]
    plots = [*face_plots(evidence, confusions, experiment.workers.remote)] if study.dataset.sources else []
    plots += (*tree_plots(evidence), *rate_plots(evidence), *curve_plots(evidence))
    if experiment.config.sweep:
        plots += sweep_plots(evidence, results.table, list(experiment.config.sweep))

    point = point_columns(experiment.points[0][0])
    files = {"comparisons.csv": csv_bytes(comparisons.assign(**point, synthetic=synthetic))}
    footnotes = ["" if plot.name.startswith("sweep") else at_point(point) for plot in plots]
    tasks = (partial(draw_files, plot.draw, synthetic, note) for plot, note in zip(plots, footnotes, strict=True))
    for index, (png, pdf) in experiment.workers.map("Figures", tasks, len(plots)):
        files |= {f"figures/{plots[index].name}.png": png, f"figures/{plots[index].name}.pdf": pdf}
    for table in all_tables:
        files |= {f"tables/{name}": data for name, data in table.files(synthetic, point).items()}
    pictures = {plot.name: (plot, files[f"figures/{plot.name}.png"]) for plot in plots}
    page = render_page(experiment, evidence, claims, all_tables, pictures, results.failures)
    return files | {"report.html": page.encode(errors="replace")}


def _stress(study: Study, selection: Selection) -> Evaluation | None:
    """The largest ratio again: with ever more of the target set missing, and under both rules for the baselines."""
    plan = study.plan(selection)
    missing = next((condition for condition in plan.conditions if condition.fraction), None)
    if missing is None:
        return None
    conditions = [Condition(), missing._replace(baselines="fill"), missing._replace(baselines="present")]
    conditions += (Condition(fraction, 1.0, missing.baselines) for fraction in (0.25, 0.5, 0.75, 1.0))
    wanted = study.config.target, "best", *PAPER_METHODS
    systems = tuple(spec for spec in plan.systems if spec.name in wanted and spec.fuses_components)
    plan = plan._replace(systems=systems, conditions=tuple(dict.fromkeys(conditions)), thresholds=False)
    largest = max(study.ratios(selection), key=lambda ratio: ratio or 0)
    (evaluation,) = study.evaluate([largest], plan, "Missing features", with_scores=False)
    return evaluation
