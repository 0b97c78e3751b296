"""Gather the evidence, and make every file of the report."""

from functools import partial

from facefuse.evaluation.missing import Condition
from facefuse.experiment.evaluated import Evaluation
from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.experiment.stages.evaluate import evaluations_of
from facefuse.experiment.study import Selection, Study
from facefuse.io.tables import csv_bytes
from facefuse.report import figures, tables
from facefuse.report.canvas import draw_files
from facefuse.report.claims import claims_of
from facefuse.report.evidence import PAPER_METHODS, Evidence
from facefuse.report.page import render_page


def report_files(experiment: Experiment, selection: Selection, results: StageResult) -> dict[str, bytes]:
    """By name, with the page last."""
    study, synthetic = experiment.study, experiment.study.dataset.synthetic
    evaluations = []
    for evaluation in evaluations_of(study, selection):
        evaluation.score_files.clear()
        evaluations.append(evaluation)
    evidence = Evidence(study, evaluations, _stress(study, selection))
    claims, confusions, comparisons = claims_of(evidence), tables.most_confused(evidence), tables.comparisons(evidence)

    all_tables = [
        tables.claims_table(claims),
        tables.methods_table(evidence),
        tables.comparisons_table(evidence, comparisons),
        *tables.paper_tables(evidence),
        *tables.breakdown_tables(evidence),
        *(
            [tables.open_set_table(evidence)]
            if "dir" in results.table and evidence.top.mean("strangers", evidence.reference) > 0
            else []
        ),
        tables.confusions_table(evidence, confusions),
        tables.times_table(evidence),
    ]
    plots = [
        *(figures.face_plots(evidence, confusions, experiment.workers.remote) if study.dataset.sources else ()),
        *figures.tree_plots(evidence),
        *figures.rate_plots(evidence),
        *figures.curve_plots(evidence),
        *(
            figures.sweep_plots(evidence, results.table, list(experiment.config.sweep))
            if experiment.config.sweep
            else ()
        ),
    ]
    files = {"comparisons.csv": csv_bytes(comparisons.assign(synthetic=synthetic))}
    for index, (png, pdf) in experiment.workers.map(
        "Figures", (partial(draw_files, plot.draw, synthetic) for plot in plots), len(plots)
    ):
        files |= {f"figures/{plots[index].name}.png": png, f"figures/{plots[index].name}.pdf": pdf}
    for table in all_tables:
        files |= {f"tables/{name}": data for name, data in table.files(synthetic).items()}
    pictures = {plot.name: (plot, files[f"figures/{plot.name}.png"]) for plot in plots}
    return files | {
        "report.html": render_page(experiment, evidence, claims, all_tables, pictures, results.failures).encode(
            errors="replace"
        )
    }


def _stress(study: Study, selection: Selection) -> Evaluation | None:
    """The largest ratio with ever more of the target set missing, and the run's own damage under both rules."""
    plan = study.plan(selection)
    damaged = [condition for condition in plan.conditions if condition.fraction]
    if not damaged:
        return None
    conditions = [Condition(), damaged[0]._replace(baselines="fill"), damaged[0]._replace(baselines="present")]
    conditions += (Condition(fraction, 1.0, damaged[0].baselines) for fraction in (0.25, 0.5, 0.75, 1.0))
    rows = tuple(
        row for row in plan.rows if row.name in (study.config.target, "best", *PAPER_METHODS) and row.space == "lda"
    )
    plan = plan._replace(rows=rows, conditions=tuple(dict.fromkeys(conditions)), thresholds=False)
    return next(
        iter(
            list(
                study.evaluate(
                    [max(study.ratios(selection), key=lambda ratio: ratio or 0)],
                    plan,
                    "Missing features",
                    with_scores=False,
                )
            )
        )
    )
