"""The `evaluate` stage."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from facefuse.evaluation.repeat import Plan
from facefuse.experiment import results
from facefuse.experiment.experiment import Experiment, StageResult, ratio_folder
from facefuse.experiment.planning import Selection
from facefuse.experiment.repeats import Evaluation, Ratio
from facefuse.experiment.study import Study, WriteScores
from facefuse.io.tables import csv_bytes
from facefuse.runtime.output import file_name


def evaluate(experiment: Experiment, selection: Selection, ahead: Plan | None = None) -> StageResult:
    """Test every method on every split, and write the results and the scores unless they are up to date.

    `ahead` is as in `Study.evaluate`, for a sweep's first point.
    """
    columns = experiment.recall("evaluate", selection) or _write_evaluation(experiment, selection, ahead)
    return StageResult(pd.DataFrame(columns), "results.csv", experiment.begin_writing())


def evaluations_of(
    study: Study, selection: Selection, ahead: Plan | None = None, write: WriteScores | None = None
) -> Iterator[Evaluation]:
    """The evaluation of the selected methods at each selected ratio, as it becomes ready."""
    return study.evaluate(study.ratios(selection), study.plan(selection), ahead=ahead, write=write)


def _write_evaluation(experiment: Experiment, selection: Selection, ahead: Plan | None) -> dict[str, list[Any]]:
    """Evaluate each point of the sweep, write the files, and return the columns of results.csv."""
    output, swept = experiment.output, list(experiment.config.sweep)
    splits, breakdowns, groups, assignments = [], [], [], []
    started = False

    def write_scores(folder: str, ratio: Ratio, name: str, data: memoryview) -> None:
        nonlocal started
        if not started:
            started = True
            experiment.begin_writing()
            output.finish("evaluate", None)
        output.write("evaluate", f"scores/{folder}{ratio_folder(ratio)}/{name}", data)

    for point, study in experiment.points:
        folder = "".join(file_name(f"{key}={value}") + "/" for key, value in point.items())
        own_ahead = ahead if study is experiment.study else None
        evaluations = list(evaluations_of(study, selection, own_ahead, partial(write_scores, folder)))
        evaluations.sort(key=lambda evaluation: -(evaluation.ratio or 0))
        splits.append(results.by_repeat(study, evaluations, point))
        if study.design.breakdown:
            breakdowns.append(results.by_repeat(study, evaluations, point, breakdown=True))
        for evaluation in evaluations:
            if evaluation.groups:
                labels = {**results.point_columns(point), "synthetic": study.dataset.synthetic}
                groups.append(results.groups_table(study, evaluation).assign(**labels))
        settings = {key: str(value) for key, value in point.items()}
        assignments.append(results.assignments_table(study.design, study.dataset).assign(**settings))
    table = results.mean_over_repeats(pd.concat(splits), swept)
    output.write("evaluate", "assignments.csv", csv_bytes(pd.concat(assignments)))
    output.write("evaluate", "splits.csv", csv_bytes(pd.concat(splits)))
    if breakdowns:
        output.write("evaluate", "breakdown.csv", csv_bytes(results.mean_over_repeats(pd.concat(breakdowns), swept)))
    if any(len(table) for table in groups):
        output.write("evaluate", "groups.csv", csv_bytes(pd.concat(groups)))
    output.write("evaluate", "results.csv", csv_bytes(table))
    columns = table.to_dict("list")
    output.finish("evaluate", experiment.stamp("evaluate", selection), columns)
    return columns
