"""The stages up to `evaluate`. Each computes or reuses what it needs, writes its files and returns a short table."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from facefuse.evaluation.fitted import Fitted, Recipe, Row, Samples
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.splits import Split
from facefuse.experiment import results
from facefuse.experiment.cache import Record, key_of
from facefuse.experiment.experiment import Experiment, StageResult, ratio_folder
from facefuse.experiment.output import file_name
from facefuse.experiment.protocols import assignments_table
from facefuse.experiment.rows import fusion_rows, single_rows
from facefuse.experiment.study import Evaluation, Selection, Study
from facefuse.fusion.tree import Tree
from facefuse.io.dataset import Dataset, without_extension
from facefuse.io.npz import npz_bytes
from facefuse.io.pictures import contact_sheet
from facefuse.io.tables import csv_bytes
from facefuse.metrics.identification import rank_credit


def simplify(experiment: Experiment, selection: Selection) -> StageResult:
    study, output, key = experiment.study, experiment.output, experiment.keys["simplify"]
    ratios = [ratio for ratio in study.ratios(selection) if ratio]
    names = _mesh_names(study.dataset)
    figures: dict[tuple[int, float], Any] = {}
    wanted = {}
    for scan, name in enumerate(names):
        record = experiment.cache.get(key_of(key, scan, ratios))
        if record and all(output.is_intact(f"meshes/{ratio_folder(ratio)}/{name}", key) for ratio, *_ in record.facts):
            figures |= {(scan, ratio): rest for ratio, *rest in record.facts}
        else:
            wanted[scan] = sorted({100.0, *ratios}, reverse=True)
    study.scans.check_copies()
    for count, (scan, result) in enumerate(study.scans.compute(wanted, with_meshes=True)):
        if count == 0:
            experiment.begin_writing(with_scans=False)
        facts = []
        for ratio in result.meshes.keys() & ratios:
            data, triangles, distance = result.meshes[ratio]
            output.write("simplify", f"meshes/{ratio_folder(ratio)}/{names[scan]}", data)
            figures[scan, ratio] = [triangles, triangles / result.meshes[100][1], distance]
            facts.append([ratio, *figures[scan, ratio]])
        experiment.cache.put(key_of(key, scan, ratios), Record(facts))
    failures = experiment.begin_writing()
    frame = pd.DataFrame(
        [[ratio, *rest] for (_, ratio), rest in figures.items()], columns=["ratio", "triangles", "kept", "distance_mm"]
    )
    groups = frame.groupby("ratio")
    return StageResult(groups.mean().assign(meshes=groups.size())[::-1].reset_index(), "meshes/", failures)


def render(experiment: Experiment, selection: Selection) -> StageResult:
    study, rows, sheet = experiment.study, [], []
    ratios = [ratio for ratio in study.ratios(selection) if ratio]
    study.prepare(ratios)
    for ratio in ratios:
        images = study.scans.images(ratio)
        failures = experiment.begin_writing()
        for kind, stack in images.items():
            drawn = np.flatnonzero(~np.isnan(stack).all(axis=(1, 2)))
            arrays = {
                "images": stack,
                **_identities(study),
                "status": [finding.status for finding in study.scans.findings],
            }
            experiment.output.write("render", f"images/{ratio_folder(ratio)}/{kind}.npz", npz_bytes(arrays))
            rows.append(
                {"ratio": ratio, "image": kind, "scans": len(drawn), "size": f"{stack.shape[2]} × {stack.shape[1]}"}
            )
            shown = np.unique(drawn[np.linspace(0, len(drawn) - 1, 10).astype(int)])
            sheet.append((f"{kind}\n{ratio:g} %", stack[shown]))
    title = "Synthetic faces" if study.dataset.synthetic else ""
    experiment.output.write("render", "images/sheet.png", contact_sheet(sheet, title))
    return StageResult(pd.DataFrame(rows), "images/", failures)


def extract(experiment: Experiment, selection: Selection) -> StageResult:
    sets = experiment.study.config.sets
    return _first_split(experiment, selection, "extract", "features", single_rows(experiment.study.config)[: len(sets)])


def fuse(experiment: Experiment, selection: Selection) -> StageResult:
    config = experiment.study.config
    rows = [row for row in single_rows(config) if row.name in selection.methods] + fusion_rows(
        config, selection.methods
    )
    return _first_split(experiment, selection, "fuse", "fused", rows or single_rows(config))


def evaluate(experiment: Experiment, selection: Selection) -> StageResult:
    columns = experiment.recall("evaluate", selection) or _write_evaluation(experiment, selection)
    return StageResult(pd.DataFrame(columns), "results.csv", experiment.begin_writing())


def evaluations_of(study: Study, selection: Selection) -> Iterator[Evaluation]:
    return study.evaluate(study.ratios(selection), study.plan(selection))


def _write_evaluation(experiment: Experiment, selection: Selection) -> dict[str, list[Any]]:
    """Returns the columns of the results."""
    output, swept = experiment.output, list(experiment.config.sweep)
    splits, breakdowns, assignments = [], [], []
    started = False
    for point, study in experiment.points:
        folder = "".join(file_name(f"{key}={value}") + "/" for key, value in point.items())
        evaluations = []
        for evaluation in evaluations_of(study, selection):
            if not started:
                started = True
                experiment.begin_writing()
                output.finish("evaluate", None)
                output.remove(output.names("evaluate") + output.names("report"))
            while evaluation.score_files:
                name, data = evaluation.score_files.popitem()
                output.write("evaluate", f"scores/{folder}{ratio_folder(evaluation.ratio)}/{name}", data)
            evaluations.append(evaluation)
        evaluations.sort(key=lambda evaluation: -(evaluation.ratio or 0))
        splits.append(results.by_repeat(study, evaluations, point))
        if study.design.breakdown:
            breakdowns.append(results.by_repeat(study, evaluations, point, breakdown=True))
        assignments.append(
            assignments_table(study.design, study.dataset).assign(**{key: str(value) for key, value in point.items()})
        )
    table = results.mean_over_repeats(pd.concat(splits), swept)
    output.write("evaluate", "assignments.csv", csv_bytes(pd.concat(assignments)))
    output.write("evaluate", "splits.csv", csv_bytes(pd.concat(splits)))
    if breakdowns:
        output.write("evaluate", "breakdown.csv", csv_bytes(results.mean_over_repeats(pd.concat(breakdowns), swept)))
    output.write("evaluate", "results.csv", csv_bytes(table))
    columns = table.to_dict("list")
    output.finish("evaluate", experiment.stamp("evaluate", selection), columns)
    return columns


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
            experiment.output.write(stage, f"{name}.npz", npz_bytes({**kept, **_identities(study), "role": roles}))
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


def _identities(study: Study) -> dict[str, Any]:
    return {"scan": study.dataset.ids, "label": study.dataset.subjects, "synthetic": study.dataset.synthetic}


def _mesh_names(dataset: Dataset) -> list[str]:
    """`<subject>/<scan>.ply`, with the scan's number added where two would share a name on any file system."""
    stems = [without_extension(scan.rpartition("/")[2]) for scan in dataset.ids]
    names = [f"{file_name(subject)}/{file_name(stem)}" for subject, stem in zip(dataset.subjects, stems, strict=True)]
    counts = Counter(name.casefold() for name in names)
    return [
        f"{name}#{scan + 1}.ply" if counts[name.casefold()] > 1 else f"{name}.ply" for scan, name in enumerate(names)
    ]
