"""All the repeats at one ratio, as the cache holds them and as the tables read them."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.hard_cases import ScoredPairs
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.repeat import Outcome, Plan
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.runtime.cache import Record

Ratio = float | None  # None where there are no meshes


class Evaluation:
    """All the repeats at one ratio. `tests` are (condition, method), and index the next fields."""

    def __init__(self, ratio: Ratio, plan: Plan, record: Record) -> None:
        facts, arrays = record
        self.ratio = ratio
        self.tests: list[tuple[Condition, str]] = [(condition, spec.name) for condition, spec in plan.tests()]
        self.rates: list[list[dict[str, float]]] = facts["rates"]  # by repeat, then test
        self.breakdowns: list[list[list[dict[str, Any]]]] = facts["breakdowns"]
        self.counts = [
            SubjectCounts(*(arrays[f"{name} {test}"] for name in SubjectCounts._fields))
            for test in range(len(self.tests))
        ]
        self.confusions: Ints = arrays["confusions"]  # (repeats, tests, scans)
        self.traces: Floats = arrays["traces"]  # (repeats, sets, people)
        self.seconds: dict[str, float] = facts["seconds"]
        # Of the intact tests alone:
        methods = [method for condition, method in self.tests if condition == INTACT]
        self.genuine, self.impostor = (_pairs_by_method(arrays, kind, methods) for kind in ("genuine", "impostor"))
        # By column and method: `Grouping.count_errors`, summed over the repeats.
        self.groups: dict[str, dict[str, Floats]] = {
            column: dict(zip(methods, arrays[f"groups {column}"], strict=True)) for column in facts["groups"]
        }
        self.score_files: list[str] = facts["score_files"]  # their names; each has its own entry in the cache
        # Of the first repeat alone:
        self.histograms = [[*map(np.array, histogram)] for histogram in facts["histograms"]]
        self.trees: dict[str, list[dict[str, Any]]] = facts["trees"]


def _pairs_by_method(arrays: Mapping[str, np.ndarray], kind: str, methods: Sequence[str]) -> dict[str, ScoredPairs]:
    columns = (arrays[f"{kind} {name}"] for name in ScoredPairs._fields)
    return dict(zip(methods, map(ScoredPairs, *columns), strict=True))


class FinishedRepeats:
    """Gathers the outcomes of one ratio. Their counts are large, and are added up as they come."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self.score_files: list[str] = []  # their names
        self._early: dict[int, Outcome] = {}  # they wait their turn, so that the sums are the same for any workers

    def add(self, repeat: int, outcome: Outcome) -> None:
        """Take a repeat's outcome."""
        self._early[repeat] = outcome
        while following := self._early.pop(len(self.outcomes), None):
            if self.outcomes:
                first = self.outcomes[0]
                first.counts = list(map(SubjectCounts.plus, first.counts, following.counts))
                first.groups = {
                    name: [*map(np.add, sums, following.groups[name])] for name, sums in first.groups.items()
                }
                following.counts, following.groups = [], {}
            self.outcomes.append(following)

    def record(self, geometry_seconds: Mapping[str, float]) -> Record:
        """All the repeats together, as `Evaluation` reads them."""
        outcomes, first = self.outcomes, self.outcomes[0]
        seconds = {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in first.seconds}
        facts = {
            "rates": [outcome.rates for outcome in outcomes],
            "breakdowns": [outcome.breakdowns for outcome in outcomes],
            "seconds": {**geometry_seconds, **seconds},
            "groups": list(first.groups),
            "score_files": sorted(self.score_files),
            "histograms": first.histograms,
            "trees": first.trees,
        }
        arrays = {name: np.array([getattr(each, name) for each in outcomes]) for name in ("confusions", "traces")}
        for test, counts in enumerate(first.counts):
            arrays |= {f"{name} {test}": sums for name, sums in counts._asdict().items()}
        arrays |= {f"groups {column}": np.array(sums) for column, sums in first.groups.items()}
        for kind, name in product(("genuine", "impostor"), ScoredPairs._fields):
            by_repeat = [[getattr(pairs, name) for pairs in getattr(each, kind)] for each in outcomes]
            arrays[f"{kind} {name}"] = np.hstack(by_repeat)
        return Record(facts, arrays)
