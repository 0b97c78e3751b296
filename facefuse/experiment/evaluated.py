"""The outcome of all the repeats at one ratio, as the cache holds it and as the tables read it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.evaluation.fitted import Samples
from facefuse.evaluation.measure import Tally
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.repeat import Outcome, Plan, run_repeat
from facefuse.evaluation.splits import Split
from facefuse.io.score_output import score_file
from facefuse.runtime.cache import Record

Ratio = float | None  # None where there are no meshes
Repeat = tuple[Outcome, dict[str, bytes]]


class Evaluation:
    """`tests` are (condition, method), and index the other fields."""

    def __init__(self, ratio: Ratio, plan: Plan, record: Record) -> None:
        facts, arrays = record
        self.ratio = ratio
        self.tests: list[tuple[Condition, str]] = [(condition, row.name) for condition, row in plan.tests()]
        self.rates: list[list[dict[str, float]]] = facts["rates"]  # by repeat, then test
        self.breakdowns: list[list[list[dict[str, Any]]]] = facts["breakdowns"]
        self.seconds: dict[str, float] = facts["seconds"]
        # Copies, so that the record's memory is freed once the score files are written.
        self.tallies = [
            Tally(*(arrays[name][test].copy() for name in Tally._fields)) for test in range(len(self.tests))
        ]
        self.confusions: Ints = arrays["confusions"].copy()  # (repeats, tests, scans)
        self.traces: Floats = arrays["traces"].copy()  # (repeats, sets, people)
        # Of the first repeat alone:
        self.histograms = [[*map(np.array, histogram)] for histogram in facts["histograms"]]
        self.trees: dict[str, list[dict[str, Any]]] = facts["trees"]
        self.score_files = {name[1:]: array.data for name, array in arrays.items() if name[0] == "/"}


def repeat_task(
    samples: Samples,
    split: Split,
    plan: Plan,
    repeat: int,
    breakdown: Mapping[str, Strings],
    names: tuple[Strings, Strings] | None,
) -> Repeat:
    """With `names`, the scans' ids and subjects, the scores come back as files."""
    outcome, files = run_repeat(samples, split, plan, repeat, breakdown, keep_scores=names is not None), {}
    while names and outcome.matrices:
        (name, (scores, compared, probes, candidates)), (ids, subjects) = outcome.matrices.popitem(), names
        models = ids if split.pairs is not None and name.endswith("-probe") else subjects
        sides = ids[probes], subjects[probes], models[candidates], subjects[candidates]
        suffix, data = score_file(scores, compared, *sides)
        files[name + suffix] = data
    return outcome, files


def to_record(repeats: Sequence[Repeat], geometry_seconds: Mapping[str, float]) -> Record:
    outcomes, (first, files) = [outcome for outcome, _ in repeats], repeats[0]
    seconds = {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in first.seconds}
    facts = {name: [getattr(outcome, name) for outcome in outcomes] for name in ("rates", "breakdowns")}
    arrays: dict[str, Any] = {
        name: np.array([getattr(each, name) for each in outcomes]) for name in ("confusions", "traces")
    }
    for name in Tally._fields:
        arrays[name] = sum(np.array([getattr(tally, name) for tally in each.tallies], float) for each in outcomes)
    return Record(
        {**facts, "seconds": {**geometry_seconds, **seconds}, "histograms": first.histograms, "trees": first.trees},
        arrays | {f"/{name}": np.frombuffer(data, np.uint8) for name, data in files.items()},
    )
