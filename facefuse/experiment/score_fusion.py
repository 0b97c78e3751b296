"""Fuse other systems' score files."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError, suggest
from facefuse.experiment.aligned_scores import AlignedScores
from facefuse.experiment.results import in_column_order
from facefuse.fusion.registry import METHODS
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.trials import Method
from facefuse.io.tables import csv_bytes
from facefuse.metrics.calibration import OperatingPoint, Policy
from facefuse.metrics.identification import rank_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import fnmr_at_fixed_fmr
from facefuse.runtime.cache import key_of
from facefuse.runtime.output import Output

log = logging.getLogger(__name__)
DEFAULT_METHODS = ("score-sum", "score-product", "score-logistic")
_ID_COLUMNS = {
    "bio_ref_subject_id": "claimed",
    "probe_subject_id": "real",
    "probe_template_id": "probe",
    "bio_ref_template_id": "model",
}


def score_fusers(names: Sequence[str], normalization: str) -> dict[str, ScoreFuser]:
    """The methods with these names, untrained. No names give the default ones, and `all` gives every one."""
    made = {name: entry.make() for name, entry in METHODS.items() if entry.level in ("score", "decision")}
    fusers = {name: method for name, method in made.items() if isinstance(method, ScoreFuser)}
    for name in names:
        if name not in (*fusers, "all"):
            raise FacefuseError(f"'{name}' is not a method that fuses scores or decisions. {suggest(name, fusers)}")
    for fuser in fusers.values():
        fuser.normalization = normalization
    return fusers if "all" in names else {name: fusers[name] for name in names or DEFAULT_METHODS}


def fuse_scores(
    names: Sequence[str],
    train: AlignedScores,
    test: AlignedScores,
    fusers: dict[str, ScoreFuser],
    policy: Policy,
    folder: Path,
    inputs: Sequence[Path],
) -> pd.DataFrame:
    """Write `results.csv` and the fused scores, but never over `inputs`, and return the results."""
    _check_systems(names, train, test)
    train_probes, test_probes = train.probe_numbers, test.probe_numbers
    can_rank = test.identities is not None and test.identities.can_rank(test_probes)
    people = None if train.identities is None or train.identities.real is None else train.identities.real.codes
    rows, files = [], {}
    for name, development, scores in zip(names, train.scores.T, test.scores.T, strict=True):
        point = policy.operating_point(development[train.genuine], development[~train.genuine], votes=False)
        rows.append(_results_row(name, Method(), point, point.calibration(scores), test, test_probes, can_rank))
    for name, fuser in fusers.items():
        if name == "vote-borda" and not can_rank:
            log.warning("vote-borda ranks each probe's candidates, and these files do not give them; it is left out.")
            continue
        fuser.fit_scores(train.scores, train.genuine)
        development = fuser.fuse_held_out(train.scores, train.genuine, train_probes, people)
        point = policy.operating_point(development[train.genuine], development[~train.genuine], fuser.decides)
        scores = point.calibration(fuser.fuse(test.scores, test_probes))
        rows.append(_results_row(name, fuser, point, scores, test, test_probes, can_rank))
        files[f"scores/{name}-dev.csv"] = _score_file(train, point.calibration(development))
        files[f"scores/{name}-probe.csv"] = _score_file(test, scores)
    table = in_column_order(pd.DataFrame(rows))
    files["results.csv"] = csv_bytes(table)
    with Output(folder, inputs) as output:
        output.check_free(files)
        if output.names("config"):
            raise FacefuseError(f"{folder} holds an experiment's results. Choose another folder with -o.")
        output.adopt({"fuse-scores": key_of(list(files), files["results.csv"].hex())})
        for name, data in files.items():
            output.write("fuse-scores", name, data)
    return table


def _check_systems(names: Sequence[str], train: AlignedScores, test: AlignedScores) -> None:
    for part, aligned in ("training", train), ("test", test):
        for name, scores in zip(names, aligned.scores.T, strict=True):
            judged = Scores(scores[aligned.genuine], scores[~aligned.genuine])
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
    name: str, method: Method, point: OperatingPoint, scores: Floats, test: AlignedScores, probes: Ints, can_rank: bool
) -> dict[str, Any]:
    """One method's figures. `scores` are calibrated, and `probes` numbers the probe of each."""
    judged, ranked = Scores(scores[test.genuine], scores[~test.genuine]), np.full(5, np.nan)
    if method.ranks and can_rank:
        ranked = rank_rates(scores, test.genuine, probes, 5)
    valid_by_probe = np.bincount(probes, weights=~np.isnan(scores))
    return {
        "ratio": np.nan,
        "method": name,
        "missing": 0,
        "accuracy": ranked[0],
        "rank5": ranked[4],
        **judged.rates(point.threshold)._asdict(),
        "probes": len(valid_by_probe),
        "fta": (valid_by_probe == 0).mean(),
        "genuine": test.genuine.sum(),
        "impostor": (~test.genuine).sum(),
        **point.columns(),
        **({"eer": np.nan} if method.decides else {"eer": judged.eer, **fnmr_at_fixed_fmr(judged)}),
    }


def _score_file(aligned: AlignedScores, scores: Floats) -> bytes:
    """In bob.bio's layout if the people are known, and otherwise with a label."""
    columns: dict[str, Any] = {}
    if ids := aligned.identities:
        columns = {name: getattr(ids, field) for name, field in _ID_COLUMNS.items() if getattr(ids, field) is not None}
    if not ids or ids.real is None:
        columns["label"] = np.where(aligned.genuine, 1, -1)
    columns["score"] = scores
    if ids and ids.real is not None:
        columns["probe_key"] = ids.probe
    return csv_bytes(pd.DataFrame(columns), exact=True)
