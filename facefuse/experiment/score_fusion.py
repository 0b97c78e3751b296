"""Fuse other systems' score files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError, suggest
from facefuse.experiment.cache import key_of
from facefuse.experiment.output import Output
from facefuse.experiment.results import FIRST_COLUMNS
from facefuse.fusion.registry import METHODS
from facefuse.fusion.score import ScoreFuser
from facefuse.io.scores import CSV_COLUMNS, Comparisons
from facefuse.io.tables import csv_bytes
from facefuse.metrics.calibration import Calibration, Policy
from facefuse.metrics.identification import rank_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import fnmr_at_fixed_fmr

log = logging.getLogger(__name__)
DEFAULT_METHODS = ("score-sum", "score-product", "score-logistic")


class Lined(NamedTuple):
    """Several systems' scores for the same comparisons."""

    scores: Floats  # (comparisons, systems)
    genuine: Bools
    ids: pd.DataFrame | None  # `CSV_COLUMNS`

    @property
    def attempts(self) -> Ints:
        return (
            np.arange(len(self.scores))
            if self.ids is None
            else self.ids.groupby([*CSV_COLUMNS[1:3]], observed=True).ngroup().to_numpy()
        )

    def among(self, rows: Bools) -> "Lined":
        return Lined(self.scores[rows], self.genuine[rows], None if self.ids is None else self.ids[rows])


def line_up(systems: Sequence[Comparisons]) -> Lined:
    """By id, with NaN where a system lacks a comparison. Files without ids must agree row by row."""
    first = systems[0]
    identities = [system.identities for system in systems if system.identities]
    if len(identities) < len(systems):
        for system in systems:
            if system.identities or not np.array_equal(system.genuine, first.genuine):
                bare = next(each for each in systems if not each.identities)
                other = system if system is not bare else first
                raise FacefuseError(
                    f"{bare.name} has no ids, and cannot be lined up with {other.name}. Give every file ids, "
                    "as in 'claimed real probe score', or none, with the same labels in the same order."
                )
        log.warning("These files have no ids, so they are lined up by row, and the halves may share people.")
        return Lined(np.column_stack([system.scores for system in systems]), first.genuine, None)

    ids = pd.DataFrame(
        {
            name: pd.api.types.union_categoricals(sides, sort_categories=True)
            for name, *sides in zip(CSV_COLUMNS, *identities, strict=True)
        }
    )
    row = ids.groupby([*CSV_COLUMNS], observed=True).ngroup().to_numpy()
    scores, start = np.full((row.max() + 1, len(systems)), np.nan), 0
    for column, system in enumerate(systems):
        rows = row[start : start + len(system.scores)]
        for twice in np.flatnonzero(pd.Series(rows).duplicated())[:1]:
            _, _, probe, model = ids.iloc[start + twice]
            raise FacefuseError(
                f"{system.name} compares probe '{probe}' with '{model}' twice, so it cannot be lined up by id."
            )
        if column and not np.isin(rows, row[: len(first.scores)]).any():
            raise FacefuseError(
                f"{system.name} and {first.name} have no comparison in common. They must use the same ids."
            )
        if len(rows) < len(scores):
            log.warning(
                "%s lacks %d of the %d comparisons; they count as failed for it.",
                system.name,
                len(scores) - len(rows),
                len(scores),
            )
        scores[rows, column], start = system.scores, start + len(rows)
    genuine = np.zeros(len(scores), bool)
    genuine[row] = np.concatenate([system.genuine for system in systems])
    return Lined(scores, genuine, ids.iloc[np.unique(row, return_index=True)[1]].reset_index(drop=True))


def halve(lined: Lined) -> tuple[Lined, Lined]:
    """The first half of the people in order of id, and the rest. Comparisons between the halves are left out."""
    if lined.ids is None:
        first = np.zeros(len(lined.genuine), bool)
        for rows in map(np.flatnonzero, (lined.genuine, ~lined.genuine)):
            first[rows[: len(rows) // 2]] = True
        return lined.among(first), lined.among(~first)
    claimed, real = (lined.ids[column] for column in CSV_COLUMNS[:2])
    people = sorted({*claimed.unique(), *real.unique()}, key=lambda name: (len(name), name))  # 9 before 10
    sides = [ids.isin(people[: len(people) // 2]).to_numpy() for ids in (claimed, real)]
    return lined.among(sides[0] & sides[1]), lined.among(~sides[0] & ~sides[1])


def score_fusers(names: Sequence[str], normalization: str) -> dict[str, ScoreFuser]:
    made = {name: entry.make() for name, entry in METHODS.items() if entry.level in ("score", "decision")}
    fusers = {name: method for name, method in made.items() if isinstance(method, ScoreFuser)}
    for name in names:
        if name not in (*fusers, "all"):
            raise FacefuseError(f"'{name}' is not a method that fuses scores or decisions. {suggest(name, fusers)}")
    for fuser in fusers.values():
        fuser.normalization = normalization
    return fusers if "all" in names else {name: fusers[name] for name in names or DEFAULT_METHODS}


def fuse_scores(
    names: Sequence[str], train: Lined, test: Lined, fusers: dict[str, ScoreFuser], policy: Policy, folder: Path
) -> pd.DataFrame:
    """Write `results.csv` and the fused scores, and return the results."""
    for part, lined in ("training", train), ("test", test):
        for name, scores in zip(names, lined.scores.T, strict=True):
            judged = Scores(scores[lined.genuine], scores[~lined.genuine])
            if not judged.complete:
                raise FacefuseError(
                    f"The {part} part of {name} needs both genuine and impostor scores. Give more people, "
                    "or --test files."
                )
            if lined is train and judged.eer > 0.5:
                log.warning(
                    "%s has an EER above one half, so its scores look inverted. If lower is better, "
                    "use --distance or --distance-in.",
                    name,
                )
    if "vote-borda" in fusers and train.ids is None:
        log.warning("vote-borda ranks each probe's candidates, which needs ids; it is left out.")
        fusers = {name: fuser for name, fuser in fusers.items() if name != "vote-borda"}
    train_attempts, test_attempts = train.attempts, test.attempts

    def systems() -> Iterator[tuple[str, Floats, Floats, ScoreFuser | None]]:
        yield from zip(names, train.scores.T, test.scores.T, [None] * len(names), strict=True)
        for name, fuser in fusers.items():
            fuser.fit_scores(train.scores, train.genuine)
            yield (
                name,
                fuser.fuse_held_out(train.scores, train.genuine, train_attempts),
                fuser.fuse(test.scores, test_attempts),
                fuser,
            )

    rows = []
    files: dict[str, bytes] = {}
    for name, rehearsal, scores, fuser in systems():
        decides, ranks = (fuser.decides, fuser.ranks) if fuser else (False, True)
        calibration, threshold = (
            (Calibration(), 0.5) if decides else policy.fit(Scores(rehearsal[train.genuine], rehearsal[~train.genuine]))
        )
        rehearsal, scores = calibration(rehearsal), calibration(scores)
        promised = Scores(rehearsal[train.genuine], rehearsal[~train.genuine]).rates(threshold)
        judged = Scores(scores[test.genuine], scores[~test.genuine])
        ranked = (
            rank_rates(scores, test.genuine, test_attempts, 5) if ranks and test.ids is not None else np.full(5, np.nan)
        )
        row = {
            "ratio": np.nan,
            "method": name,
            "missing": 0,
            "accuracy": ranked[0],
            "rank5": ranked[4],
            "eer": np.nan,
            **judged.rates(threshold)._asdict(),
        }
        row |= {
            "probes": test_attempts.max() + 1,
            "fta": np.isnan(scores).mean(),
            "genuine": test.genuine.sum(),
            "impostor": (~test.genuine).sum(),
        }
        row |= {"threshold": threshold, "promised_fmr": promised.fmr, "promised_fnmr": promised.fnmr}
        rows.append(row if decides else row | {"eer": judged.eer, **fnmr_at_fixed_fmr(judged)})
        if fuser:
            files |= {
                f"scores/{name}-dev.csv": _score_file(train, rehearsal),
                f"scores/{name}-probe.csv": _score_file(test, scores),
            }
    table = pd.DataFrame(rows)
    table = table[[*FIRST_COLUMNS, *(column for column in table if column not in FIRST_COLUMNS)]]
    files["results.csv"] = csv_bytes(table)
    with Output(folder) as output:
        output.check_free(files)
        if output.names("config"):
            raise FacefuseError(f"{folder} holds an experiment's results. Choose another folder with -o.")
        output.adopt({"fuse-scores": key_of(list(files), files["results.csv"].hex())})
        for name, data in files.items():
            output.write("fuse-scores", name, data)
    return table


def _score_file(lined: Lined, scores: Floats) -> bytes:
    ids = pd.DataFrame({"label": np.where(lined.genuine, 1, -1)}) if lined.ids is None else lined.ids
    return csv_bytes(ids.assign(score=scores), exact=True)
