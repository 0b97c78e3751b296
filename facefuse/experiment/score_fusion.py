"""Fuse other systems' score files: train a fuser and test it, or apply a saved one."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.experiment.aligned_scores import AlignedScores, align, halve
from facefuse.experiment.fused_systems import check_scores, describe_systems, match_files
from facefuse.experiment.fuser import Fuser
from facefuse.experiment.result_folders import write_results
from facefuse.experiment.results import in_column_order
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.trials import Method
from facefuse.io.archives import FUSER
from facefuse.io.path_names import short_names
from facefuse.io.scores import ScoreFile
from facefuse.io.tables import csv_bytes
from facefuse.metrics.calibration import Policy
from facefuse.metrics.cost import dcf
from facefuse.metrics.identification import rank_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import curve_figures
from facefuse.runtime.output import check_not_input

log = logging.getLogger(__name__)
STAGE = "fuse-scores"
_ID_COLUMNS = {
    "bio_ref_subject_id": "claimed",
    "probe_subject_id": "real",
    "probe_template_id": "probe",
    "bio_ref_template_id": "model",
}


class Fused(NamedTuple):
    """What the terminal shows of a fusion."""

    trained: int  # comparisons; 0 if a saved fuser was applied
    tested: int
    accepted: dict[str, int]  # by method
    results: pd.DataFrame | None  # None without labels of both kinds


def train_fuser(
    files: Sequence[ScoreFile],
    tests: Sequence[ScoreFile],
    methods: dict[str, ScoreFuser],
    policy: Policy,
    folder: Path,
    save: Path | None,
) -> Fused:
    """Train on `files` and test on `tests`, or else on half of the people each. Write the results and the fuser."""
    inputs = [path for file in (*files, *tests) for path in file.inputs]
    if save:
        check_not_input([save], inputs, "Choose another name for --save.")
        FUSER.check_target(save)
    train, distances = _read_for_training(files)
    train, test = (train, align([file.read() for file in tests])) if tests else halve(train)
    names = short_names([file.path for file in files], taken=methods)
    _check_systems(names, train, test)
    paths = [[file.path for file in part] for part in (files, tests)]
    systems = describe_systems(names, paths, distances, files[0].options.failed, train)
    fuser, development = Fuser.train(systems, train, _usable(methods, test), policy)
    written = {f"scores/{name}-dev.csv": _score_file(train, scores) for name, scores in development.items()}
    fused = _test(fuser, test, written)
    if save and save.resolve() in [(folder / name).resolve() for name in written]:
        raise FacefuseError(f"{save} is one of the files that this command writes. Choose another name for --save.")
    write_results(folder, STAGE, written, inputs)
    if save:
        fuser.save(save, train)
    return fused._replace(trained=len(train.scores))


def apply_fuser(path: Path, files: Sequence[ScoreFile], names: Sequence[str], told: str | None, folder: Path) -> Fused:
    """Fuse the files by these methods of a saved fuser. `told` lists the system of each file, if the user did."""
    fuser = Fuser.load(path).only(names)
    match = match_files(fuser.systems, [file.path for file in files], told, path)
    read = []
    for system, position in zip(fuser.systems, match.positions, strict=True):
        source, options = files[position]
        failed = system.failed if options.failed is None else options.failed
        options = options._replace(distance=options.distance or system.distance, failed=failed, needs_labels=False)
        read.append(ScoreFile(source, options).read())
    check_scores(fuser.systems, read, match.evidence, path)
    aligned, written = align(read), dict[str, bytes]()
    fused = _test(fuser.only([*_usable(fuser.methods, aligned)]), aligned, written)
    write_results(folder, STAGE, written, [path, *(each for file in files for each in file.inputs)])
    return fused


def _read_for_training(files: Sequence[ScoreFile]) -> tuple[AlignedScores, list[bool]]:
    """The aligned scores, and which of the files held distances."""
    systems = [file.read() for file in files]
    return align(systems), [system.distance for system in systems]


def _usable(methods: dict[str, ScoreFuser], test: AlignedScores) -> dict[str, ScoreFuser]:
    if "vote-borda" not in methods or test.can_rank:
        return methods
    cause = "vote-borda ranks each probe's candidates, and these files do not give them"
    if len(methods) == 1:
        raise FacefuseError(f"{cause}. Choose another --method, or give every probe's score against every model.")
    log.warning("%s; it is left out.", cause)
    return {name: method for name, method in methods.items() if name != "vote-borda"}


def _test(fuser: Fuser, test: AlignedScores, written: dict[str, bytes]) -> Fused:
    """Fuse and decide each comparison, and add the files to `written`."""
    probes, accepted, rows = test.probe_numbers, {}, []
    has_rates = test.genuine.any() and not test.genuine.all()
    results_row = partial(_results_row, test, probes, test.can_rank, fuser)
    if has_rates:
        for system, scores in zip(fuser.systems, test.scores.T, strict=True):
            rows.append(results_row(system.name, fuser.decisions[system.name].calibration(scores)))
    for name in fuser.methods:
        scores = fuser.fuse(name, test.scores, probes)
        accepted[name] = (scores > fuser.decisions[name].columns["threshold"]).astype(np.int8)
        written[f"scores/{name}-probe.csv"] = _score_file(test, scores)
        if has_rates:
            rows.append(results_row(name, scores))
    written["decisions.csv"] = csv_bytes(pd.DataFrame(_id_columns(test) | accepted))
    results = in_column_order(pd.DataFrame(rows)) if has_rates else None
    if results is not None:
        written["results.csv"] = csv_bytes(results)
    return Fused(0, len(test.scores), {name: int(each.sum()) for name, each in accepted.items()}, results)


def _check_systems(names: Sequence[str], train: AlignedScores, test: AlignedScores) -> None:
    for part, aligned in ("training", train), ("test", test):
        for name, scores in zip(names, aligned.scores.T, strict=True):
            judged = Scores.of_labelled(scores, aligned.genuine)
            if not judged.complete:
                raise FacefuseError(
                    f"The {part} part of {name} needs both genuine and impostor scores. Give more people, "
                    "or --test files."
                )
            if aligned is train and judged.eer > 0.5:
                log.warning(
                    "%s has an EER above one half, so its scores look inverted. If lower is better, "
                    "use --distance or --distance-in.",
                    name,
                )


def _results_row(
    test: AlignedScores, probes: Ints, can_rank: bool, fuser: Fuser, name: str, scores: Floats
) -> dict[str, Any]:
    """The figures of a system or a method. `scores` are calibrated; `probes` numbers the probe of each."""
    method, operating_point, costs = (
        fuser.methods.get(name, Method()),
        fuser.decisions[name].columns,
        fuser.policy.costs,
    )
    judged, ranked = Scores.of_labelled(scores, test.genuine), np.full(5, np.nan)
    if method.ranks and can_rank:
        ranked = rank_rates(scores, test.genuine, probes, 5)
    curve = curve_figures(judged, costs)
    valid_by_probe = np.bincount(probes, weights=~np.isnan(scores))
    return {
        "ratio": np.nan,
        "method": name,
        "missing": 0,
        "accuracy": ranked[0],
        "rank5": ranked[4],
        **judged.rates(operating_point["threshold"])._asdict(),
        "probes": len(valid_by_probe),
        "fta": (valid_by_probe == 0).mean(),
        "genuine": test.genuine.sum(),
        "impostor": (~test.genuine).sum(),
        **operating_point,
        **(dict.fromkeys(curve, np.nan) if method.decides else curve),
        "dcf": dcf(judged, operating_point["threshold"], costs),
    }


def _id_columns(aligned: AlignedScores) -> dict[str, Any]:
    """In bob.bio's layout if the people are known, and otherwise with any label."""
    columns: dict[str, Any] = {}
    if ids := aligned.identities:
        columns = {name: getattr(ids, field) for name, field in _ID_COLUMNS.items() if getattr(ids, field) is not None}
    if aligned.labelled and (not ids or ids.real is None):
        columns["label"] = np.where(aligned.genuine, 1, -1)
    return columns


def _score_file(aligned: AlignedScores, scores: Floats) -> bytes:
    ids, columns = aligned.identities, _id_columns(aligned) | {"score": scores}
    if ids and ids.real is not None:
        columns["probe_key"] = ids.probe
    return csv_bytes(pd.DataFrame(columns), exact=True)
