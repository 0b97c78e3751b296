"""A repeat as a task, and all the repeats at one ratio as the cache holds them and as the tables read them."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.evaluation.hard_cases import ScoredPairs
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.repeat import Outcome, Plan, ScoreList, run_repeat
from facefuse.evaluation.split_run import Samples, train_on
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.io.score_output import Side, score_file
from facefuse.protocols.split import Split
from facefuse.runtime.cache import Record

Ratio = float | None  # None where there are no meshes
Repeat = tuple[Outcome, dict[str, bytes]]


class Evaluation:
    """All the repeats at one ratio. `tests` are (condition, method), and index the other fields."""

    def __init__(self, ratio: Ratio, plan: Plan, record: Record) -> None:
        facts, arrays = record
        self.ratio = ratio
        self.tests: list[tuple[Condition, str]] = [(condition, spec.name) for condition, spec in plan.tests()]
        self.rates: list[list[dict[str, float]]] = facts["rates"]  # by repeat, then test
        self.breakdowns: list[list[list[dict[str, Any]]]] = facts["breakdowns"]
        self.seconds: dict[str, float] = facts["seconds"]
        # Copies, so that the record's memory is freed once the score files are written.
        self.counts = [
            SubjectCounts(*(arrays[name][test].copy() for name in SubjectCounts._fields))
            for test in range(len(self.tests))
        ]
        self.confusions: Ints = arrays["confusions"].copy()  # (repeats, tests, scans)
        self.traces: Floats = arrays["traces"].copy()  # (repeats, sets, people)
        # Of the intact tests alone:
        methods = [method for condition, method in self.tests if condition == INTACT]
        self.genuine, self.impostor = (_pairs_by_method(arrays, kind, methods) for kind in ("genuine", "impostor"))
        # By column and method: `Grouping.count_errors`, summed over the repeats.
        self.groups: dict[str, dict[str, Floats]] = {
            column: dict(zip(methods, arrays[f"groups {column}"].copy(), strict=True)) for column in facts["groups"]
        }
        # Of the first repeat alone:
        self.histograms = [[*map(np.array, histogram)] for histogram in facts["histograms"]]
        self.trees: dict[str, list[dict[str, Any]]] = facts["trees"]
        self.score_files = {name[1:]: array.data for name, array in arrays.items() if name[0] == "/"}


def _pairs_by_method(arrays: Mapping[str, np.ndarray], kind: str, methods: Sequence[str]) -> dict[str, ScoredPairs]:
    return {
        method: ScoredPairs(*(arrays[f"{kind} {name}"][index].copy() for name in ScoredPairs._fields))
        for index, method in enumerate(methods)
    }


def repeat_task(
    samples: Samples,
    split: Split,
    plans: Sequence[Plan],
    repeat: int,
    breakdown: Mapping[str, Strings],
    names: tuple[Strings, Strings] | None,
) -> list[Repeat]:
    """Run the plans on one training. With `names`, the scans' ids and subjects, the first's scores come as files."""
    trained, files = train_on(samples, split, plans[0].settings), {}
    outcome = run_repeat(samples, split, plans[0], repeat, breakdown, names is not None, trained)
    folder = f"repeat-{repeat}/" if repeat else ""
    while names and outcome.scores:
        name, listed = outcome.scores.popitem()
        suffix, data = _as_file(listed, *names, of_scans=split.pairs is not None and name.endswith("-probe"))
        files[folder + name + suffix] = data
    return [
        (outcome, files),
        *((run_repeat(samples, split, plan, repeat, {}, False, trained), {}) for plan in plans[1:]),
    ]


def _as_file(listed: ScoreList, ids: Strings, subjects: Strings, of_scans: bool) -> tuple[str, bytes]:
    """The candidates are people, or else scans. A scan that probes in a later round too gets the round's number."""
    probes = ids[listed.probes]
    if listed.rounds is not None and listed.rounds.any():
        probes = np.array(
            [f"{scan} (round {n + 1})" if n else scan for scan, n in zip(probes, listed.rounds, strict=True)]
        )
    models = (ids if of_scans else subjects)[listed.candidates]
    return score_file(
        listed.scores,
        Side(probes, subjects[listed.probes], listed.truth.rows),
        Side(models, subjects[listed.candidates], listed.truth.columns),
    )


def to_record(repeats: Sequence[Repeat], geometry_seconds: Mapping[str, float]) -> Record:
    """All the repeats together, as `Evaluation` reads them."""
    outcomes, first = [outcome for outcome, _ in repeats], repeats[0][0]
    files = {name: data for _, of_repeat in repeats for name, data in of_repeat.items()}
    seconds = {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in first.seconds}
    facts = {name: [getattr(outcome, name) for outcome in outcomes] for name in ("rates", "breakdowns")}
    arrays: dict[str, Any] = {
        name: np.array([getattr(each, name) for each in outcomes]) for name in ("confusions", "traces")
    }
    for name in SubjectCounts._fields:
        arrays[name] = sum(np.array([getattr(counts, name) for counts in each.counts], float) for each in outcomes)
    for kind, name in product(("genuine", "impostor"), ScoredPairs._fields):
        by_repeat = [[getattr(pairs, name) for pairs in getattr(each, kind).values()] for each in outcomes]
        arrays[f"{kind} {name}"] = np.hstack(by_repeat)
    for column in first.groups:
        arrays[f"groups {column}"] = sum(np.array(each.groups[column]) for each in outcomes)
    facts["groups"] = list(first.groups)
    return Record(
        {**facts, "seconds": {**geometry_seconds, **seconds}, "histograms": first.histograms, "trees": first.trees},
        arrays | {f"/{name}": np.frombuffer(data, np.uint8) for name, data in files.items()},
    )
