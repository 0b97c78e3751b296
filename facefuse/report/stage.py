"""The `report` stage."""

import pandas as pd

from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.experiment.planning import Selection
from facefuse.experiment.stages.evaluate import evaluate
from facefuse.report.stress import stress_plan

_DRAWING_MODULES = ("facefuse.report.face_selection", "matplotlib.backends.backend_pdf")


def evaluate_for_report(experiment: Experiment, selection: Selection) -> StageResult:
    """The `evaluate` stage, with the report's own tests run while each split's training is at hand."""
    return evaluate(experiment, selection, ahead=stress_plan(experiment.study, selection))


def report(experiment: Experiment, selection: Selection) -> StageResult:
    """Evaluate, and write the page, the figures and the tables unless they are up to date."""
    results = evaluate_for_report(experiment, selection)
    if not experiment.recall("report", selection):
        experiment.workers.start(_DRAWING_MODULES)  # they load these while this process gathers the evidence
        from facefuse.report.build import report_files

        files = report_files(experiment, selection, results)
        output = experiment.output
        output.remove(output.names("report"))
        for name, data in files.items():
            output.write("report", name, data)
        output.finish("report", experiment.stamp("report", selection), True)
    return StageResult(pd.DataFrame(), "report.html", results.failures)
