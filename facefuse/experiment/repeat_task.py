"""A repeat as a task for a worker, which puts each score file away as soon as it is made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Strings
from facefuse.evaluation.repeat import Outcome, Plan, ScoreList, run_repeat
from facefuse.evaluation.split_run import Samples, train_on
from facefuse.io.score_output import Side, matrix_file, score_file
from facefuse.protocols.split import Split
from facefuse.runtime.cache import Cache, key_of


class ScoreFiles(NamedTuple):
    """How to name the scans in an evaluation's score files, and where to keep the files."""

    ids: Strings
    subjects: Strings
    key: str  # the evaluation's
    cache: Cache | None  # None for a worker that shares no disk with us, and sends the files back


class RepeatResult(NamedTuple):
    """What a worker sends back."""

    outcomes: list[Outcome]  # of each plan
    files: dict[str, bytes | None]  # by name: the contents, or None for a file that is in the cache


def score_file_key(evaluation_key: str, name: str) -> str:
    """Of a score file's entry in the cache."""
    return key_of(evaluation_key, name)


def repeat_task(
    samples: Samples,
    split: Split,
    plans: Sequence[Plan],
    repeat: int,
    breakdown: Mapping[str, Strings],
    files: ScoreFiles | None,
) -> RepeatResult:
    """Run the plans on one training. Only the first has a breakdown and score files."""
    saved: dict[str, bytes | None] = {}

    def save(name: str, listed: ScoreList) -> None:
        assert files
        suffix, parts = _as_file(listed, files, of_scans=split.pairs is not None and name.endswith("-probe"))
        name = f"repeat-{repeat}/{name}{suffix}" if repeat else name + suffix
        if files.cache:
            files.cache.put_bytes(score_file_key(files.key, name), *parts)
        saved[name] = None if files.cache else b"".join(parts)

    trained = train_on(samples, split, plans[0].settings)
    outcomes = [run_repeat(samples, split, plans[0], repeat, breakdown, save if files else None, trained)]
    outcomes += (run_repeat(samples, split, plan, repeat, {}, None, trained) for plan in plans[1:])
    return RepeatResult(outcomes, saved)


def _as_file(listed: ScoreList, files: ScoreFiles, of_scans: bool) -> tuple[str, list[bytes | memoryview]]:
    """The candidates are people, or else scans. A scan that probes in a later round too gets the round's number."""
    ids, subjects = files.ids[listed.probes], files.subjects
    if listed.rounds is not None and listed.rounds.any():
        ids = np.array([f"{scan} (round {n + 1})" if n else scan for scan, n in zip(ids, listed.rounds, strict=True)])
    probes = Side(ids, subjects[listed.probes])
    models = Side((files.ids if of_scans else subjects)[listed.candidates], subjects[listed.candidates])
    if listed.truth.is_full:
        return matrix_file(listed.scores.reshape(len(ids), -1), probes, models)
    return score_file(listed.scores, probes, models, *listed.truth.positions())
