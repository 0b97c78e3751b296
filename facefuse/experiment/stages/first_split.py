"""`extract` and `fuse`, which show the first split."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from facefuse.config.systems import fusion_rows, single_rows
from facefuse.evaluation.fitted import Fitted, Recipe, Row, Samples
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.splits import Split
from facefuse.experiment.experiment import Experiment, StageResult, ratio_folder
from facefuse.experiment.study import Selection
from facefuse.fusion.tree import Tree
from facefuse.io.npz import npz_bytes
from facefuse.io.tables import csv_bytes
from facefuse.metrics.identification import rank_credit


def extract(experiment: Experiment, selection: Selection) -> StageResult:
    sets = experiment.study.config.sets
    return _first_split(experiment, selection, "extract", "features", single_rows(experiment.study.config)[: len(sets)])


def fuse(experiment: Experiment, selection: Selection) -> StageResult:
    config = experiment.study.config
    rows = [row for row in single_rows(config) if row.name in selection.methods]
    rows += fusion_rows(config, selection.methods)
    return _first_split(experiment, selection, "fuse", "fused", rows or single_rows(config))


def _first_split(experiment: Experiment, selection: Selection, stage: str, folder: str, rows: list[Row]) -> StageResult:
    study = experiment.study
    ratios = study.ratios(selection)
    study.prepare(ratios)
    tasks = (
        partial(fit_first_split, study.samples(ratio), study.design.splits[0], study.recipe, rows) for ratio in ratios
    )
    fits = dict(experiment.workers.map("Ratios", tasks, len(ratios)))
    failures, table = experiment.begin_writing(), []
    split, scans = study.design.splits[0], np.arange(len(study.dataset.ids))
    roles = np.select(
        [np.isin(scans, each) for each in (split.train, split.probes, split.gallery)],
        ["train", "probe", "gallery"],
        "unused",
    )
    for index, ratio in enumerate(ratios):
        for row, (arrays, summary, tree) in zip(rows, fits[index], strict=True):
            name = f"{folder}/{ratio_folder(ratio)}/{row.name}"
            arrays["candidate"] = np.array(study.dataset.subjects)[arrays["candidate"]]
            arrays["probe"] = np.array(study.dataset.ids)[split.probes]
            kept = {key: array for key, array in arrays.items() if stage == "fuse" or key == "features"}
            experiment.output.write(
                stage, f"{name}.npz", npz_bytes({**kept, **study.dataset.identities(), "role": roles})
            )
            if tree is not None:
                experiment.output.write(stage, f"{name}.csv", csv_bytes(tree))
            table.append({"ratio": ratio, "method" if stage == "fuse" else "set": row.name, **summary})
    return StageResult(pd.DataFrame(table), f"{folder}/", failures)


def fit_first_split(
    samples: Samples, split: Split, recipe: Recipe, rows: list[Row]
) -> list[tuple[dict[str, Any], dict[str, Any], pd.DataFrame | None]]:
    """For each row: its arrays, a summary, and for a tree its levels."""
    fitted, fits = Fitted(samples, split, recipe, 0), []
    genuine = samples.labels[split.probes, None] == samples.labels[fitted.candidates]
    for row in rows:
        method, _, trial = fitted.prepare(row, Condition())
        arrays: dict[str, Any] = {
            "scores": fitted.spread(trial.only_enrolled(method.score(trial)), Condition()),
            "candidate": fitted.candidates,
        }
        stacked = fitted.features(row)[1]
        stacked[split.probes] = fitted.features(row, "")[1][split.probes]
        summary: dict[str, Any] = {"features": np.nan}
        if (features := method.transform(stacked)) is not None:
            features[np.isnan(stacked).all(axis=(1, 2))] = np.nan
            arrays["features"] = features[:, ~np.isnan(features).all(axis=0)]
            summary["features"] = arrays["features"].shape[1]
        summary["accuracy"] = (
            rank_credit(arrays["scores"], genuine)[genuine.any(axis=1)].mean() if method.ranks else np.nan
        )
        fits.append((arrays, summary, pd.DataFrame(method.levels(row.sets)) if isinstance(method, Tree) else None))
    return fits
