"""`extract` and `fuse`, which show the first split."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Floats
from facefuse.config.systems import fusion_systems, single_systems
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.measurement import Measurement
from facefuse.evaluation.missing import INTACT
from facefuse.evaluation.repeat import Plan
from facefuse.evaluation.split_run import Samples, SplitRun, train_on
from facefuse.experiment.experiment import Experiment, StageResult, ratio_folder
from facefuse.experiment.planning import Selection, fitted_to, without_sets
from facefuse.fusion.specification import SystemSpec
from facefuse.fusion.tree import Tree
from facefuse.io.npz import npz_bytes
from facefuse.io.tables import csv_bytes
from facefuse.metrics.calibration import Calibration
from facefuse.protocols.split import Split


class _Shown(NamedTuple):
    """What one system gives on the first split."""

    scores: Floats | None  # (probes, candidates)
    candidates: np.ndarray  # a scan of each
    features: Floats | None  # of every scan
    accuracy: float
    tree: pd.DataFrame | None


def extract(experiment: Experiment, selection: Selection) -> StageResult:
    """Write each set's features."""
    config = experiment.study.config
    return _first_split(experiment, selection, "extract", single_systems(config)[: len(config.sets)])


def fuse(experiment: Experiment, selection: Selection) -> StageResult:
    """Write each method's fused features and scores."""
    config = experiment.study.config
    systems = [spec for spec in single_systems(config) if spec.name in selection.methods]
    systems += fusion_systems(config, selection.methods)
    return _first_split(experiment, selection, "fuse", systems or single_systems(config))


def _first_split(experiment: Experiment, selection: Selection, stage: str, systems: list[SystemSpec]) -> StageResult:
    study, output = experiment.study, experiment.output
    folder, name_column = ("fused", "method") if stage == "fuse" else ("features", "set")
    ratios, split = study.ratios(selection), study.design.splits[0]
    plan = fitted_to(study.design, study.plan(selection)._replace(systems=tuple(systems)), study.config)
    plan = without_sets(plan, study.absent_sets(selection))
    study.prepare(ratios)
    tasks = (
        partial(_show, study.for_split(study.samples(ratio), ratio, split), split, plan, stage == "fuse")
        for ratio in ratios
    )
    by_ratio = dict(experiment.workers.map("Ratios", tasks, len(ratios)))
    failures, table = experiment.begin_writing(), []
    ids, subjects = np.array(study.dataset.ids), np.array(study.dataset.subjects)
    roles = np.select(
        [np.isin(np.arange(len(ids)), each) for each in (split.train, split.probes, split.gallery)],
        ["train", "probe", "gallery"],
        "unused",
    )
    for index, ratio in enumerate(ratios):
        for spec, shown in zip(plan.systems, by_ratio[index], strict=True):
            name = f"{folder}/{ratio_folder(ratio)}/{spec.name}"
            arrays: dict[str, Any] = {} if shown.features is None else {"features": shown.features}
            if stage == "fuse":
                arrays |= {"scores": shown.scores, "candidate": subjects[shown.candidates], "probe": ids[split.probes]}
            output.write(stage, f"{name}.npz", npz_bytes({**arrays, **study.dataset.identities(), "role": roles}))
            if shown.tree is not None:
                output.write(stage, f"{name}.csv", csv_bytes(shown.tree))
            width = np.nan if shown.features is None else shown.features.shape[1]
            table.append({"ratio": ratio, name_column: spec.name, "features": width, "accuracy": shown.accuracy})
    return StageResult(pd.DataFrame(table), f"{folder}/", failures)


def _show(samples: Samples, split: Split, plan: Plan, with_scores: bool) -> list[_Shown]:
    run = SplitRun(samples, split, train_on(samples, split, plan.settings)[0], plan.missing_target, (plan.seed, 0))
    sides = samples.labels[split.probes], samples.labels[run.candidates]
    truth = GroundTruth.of_pairs(*sides, *split.pairs) if split.pairs else GroundTruth.of_matrix(*sides)
    everyone, probes = samples.scans(np.arange(len(samples.labels))), samples.scans(split.probes, "")
    shown = []
    for spec in plan.systems:
        system = run.train(spec, INTACT)
        method, scores = system.method, run.score(system, INTACT, np.arange(len(split.probes)), Calibration())
        matrix = None
        if with_scores:
            matrix = np.full((len(split.probes), len(run.candidates)), np.nan, scores.dtype)
            matrix[split.pairs or ...] = scores
        stacked = system.encode(everyone).features
        stacked[split.probes] = system.encode(probes).features
        if (features := method.transform(stacked)) is not None:
            features[np.isnan(stacked).all(axis=(1, 2))] = np.nan
            features = features[:, ~np.isnan(features).all(axis=0)]
        accuracy = Measurement(scores.ravel(), truth, np.nan, method).accuracy_and_eer()[0]
        tree = pd.DataFrame(method.levels(spec.sets)) if isinstance(method, Tree) else None
        shown.append(_Shown(matrix, run.candidates, features, accuracy, tree))
    return shown
