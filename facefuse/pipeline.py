"""Run stages in order: what the command line and `facefuse.run` both call."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from facefuse.config.layers import Changes
from facefuse.config.loading import load_config
from facefuse.config.schema import Config
from facefuse.experiment.experiment import Experiment, StageResult
from facefuse.experiment.model_training import train_model
from facefuse.experiment.planning import Selection
from facefuse.experiment.stages.evaluate import evaluate
from facefuse.experiment.stages.first_split import extract, fuse
from facefuse.experiment.stages.geometry import render, simplify
from facefuse.recognition.model import Model
from facefuse.report.settings import check_settings
from facefuse.report.stage import evaluate_for_report, report
from facefuse.runtime.workers import Workers

STAGES: dict[str, Callable[[Experiment, Selection], StageResult]] = {
    "simplify": simplify,
    "render": render,
    "extract": extract,
    "fuse": fuse,
    "evaluate": evaluate,
    "report": report,
}
_SHORTHANDS = {"run": ["evaluate", "report"]}


def run_stages(
    config: Config, steps: Sequence[tuple[str, Selection]], workers: Workers
) -> Iterator[tuple[Experiment, str, StageResult]]:
    """Check every step, and then yield each one's result."""
    steps = [(each, selection) for name, selection in steps for each in _SHORTHANDS.get(name, [name])]
    experiment = Experiment(config, workers)
    for name, selection in steps:
        experiment.check(name, selection)
        if name == "report":
            check_settings(experiment.study, selection)
    with experiment.output:
        experiment.check_output(name for name, _ in steps)
        for name, selection in steps:
            stage = evaluate_for_report if name == "evaluate" and ("report", selection) in steps else STAGES[name]
            yield experiment, name, stage(experiment, selection)


def run(
    config: str | Path | None = None, settings: Changes = (), jobs: int | None = None, report: bool = True
) -> pd.DataFrame:
    """`facefuse run` from Python. `settings` maps dotted keys to values; the result is the table in `results.csv`."""
    with Workers(jobs) as workers:
        steps = [("run" if report else "evaluate", Selection())]
        results = {name: result for _, name, result in run_stages(load_config(config, settings), steps, workers)}
    return results["evaluate"].table


def train(config: str | Path | None = None, settings: Changes = (), jobs: int | None = None) -> Model:
    """`facefuse train` from Python. The model is not yet saved."""
    with Workers(jobs) as workers:
        return train_model(Experiment(load_config(config, settings), workers).study, workers)
