"""One repeat of the experiment: every method, under every condition, on one split."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints, Strings
from facefuse.evaluation.fitted import Fitted, Recipe, Row, Samples
from facefuse.evaluation.measure import Answers, Measurement, Tally, attempts_of, fuse_attempts
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.splits import Split
from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Method
from facefuse.metrics.calibration import Policy, Promise
from facefuse.metrics.open_set import identification_threshold


class Plan(NamedTuple):
    recipe: Recipe
    rows: tuple[Row, ...]
    conditions: tuple[Condition, ...]
    policy: Policy = Policy()
    attempt: int = 1  # probes of a person that make one attempt
    thresholds: bool = True  # without them there is no rehearsal, and only accuracy and EER mean anything

    def tests(self) -> Iterator[tuple[Condition, Row]]:
        """Axes of PCA+LDA can go missing only from the methods that use them."""
        return ((c, row) for c in self.conditions for row in self.rows if row.space == "lda" or not c.fraction)


class ScoreMatrix(NamedTuple):
    scores: Floats  # (probes, candidates)
    compared: Bools
    probes: Ints  # positions in the dataset
    candidates: Ints  # a scan of each candidate


@dataclass
class Outcome:
    """Each list has an item for each of `Plan.tests`. Matrices, histograms and trees are of the intact tests alone."""

    rates: list[dict[str, float]] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    confusions: list[Ints] = field(default_factory=list)  # by scan: the person wrongly ranked first, or -1
    breakdowns: list[list[dict[str, Any]]] = field(default_factory=list)
    traces: Floats | None = None  # (sets, people)
    matrices: dict[str, ScoreMatrix] = field(default_factory=dict)
    histograms: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)
    trees: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def run_repeat(
    samples: Samples, split: Split, plan: Plan, repeat: int, breakdown: Mapping[str, Strings], keep_scores: bool
) -> Outcome:
    started = time.perf_counter()
    fitted = Fitted(samples, split, plan.recipe, repeat)
    outcome = Outcome(traces=fitted.traces_by_person(), seconds={"extract": time.perf_counter() - started})
    judge = _Judge(fitted, plan)
    for condition, row in plan.tests():
        method, promise, rehearsal, measured = judge.test(row, condition)
        rates, detected = measured.rates() | promise.columns(), None
        if fitted.open_set and promise.development.complete and not method.decides:
            impostors, far = promise.development.impostor, plan.policy.far or 0.01
            open_rates, detected = measured.open_set(identification_threshold(impostors, far, len(fitted.candidates)))
            rates |= open_rates
        confusions = np.full(len(samples.labels), -1, np.int32)
        confusions[judge.probes] = measured.confusions()
        outcome.rates.append(rates)
        outcome.tallies.append(measured.tally(detected))
        outcome.confusions.append(confusions)
        outcome.breakdowns.append(list(_break_down(measured, judge.probes, breakdown)))
        if keep_scores and condition == Condition():
            outcome.histograms.append(measured.scores.histogram())
            outcome.matrices[f"{row.name}-dev"] = judge.development_matrix(rehearsal)
            outcome.matrices[f"{row.name}-probe"] = judge.probe_matrix(measured.matrix)
            if isinstance(method, Tree) and row.name in ("dt", "dt-literal", "best"):
                outcome.trees[row.name] = method.levels(row.sets)
    outcome.seconds["fuse and evaluate"] = time.perf_counter() - started - outcome.seconds["extract"]
    return outcome


class _Judge:
    """It alone knows the answers to the test and to its rehearsal. Probes are joined into attempts here."""

    def __init__(self, fitted: Fitted, plan: Plan) -> None:
        self._fitted, self._plan = fitted, plan
        labels, split = fitted.samples.labels, fitted.split
        people = int(labels.max()) + 1
        self.probes, self._attempts = self._group(split.probes, labels[split.probes])
        compared = np.ones((len(self.probes), len(fitted.candidates)), bool) if split.pairs is None else split.pairs
        self._answers = Answers(labels[self.probes], labels[fitted.candidates], compared, people)

        scans, strangers = fitted.development_probes
        first, self._development_attempts = self._group(np.arange(len(scans)), 2 * labels[scans] + strangers)
        self._development_probes, strangers = scans[first], strangers[first, None]
        probes, candidates = labels[self._development_probes], labels[fitted.people_scans]
        own = probes[:, None] == candidates
        # Where strangers will probe, only strangers show how high an impostor scores.
        compared = own ^ strangers if fitted.rehearses_strangers else ~(own & strangers)
        self._development = Answers(probes, candidates, compared, people)

    def test(self, row: Row, condition: Condition) -> tuple[Method, Promise, Floats, Measurement]:
        """The fitted method, its threshold, the scores that set it, and how the probes fared."""
        method, development, trial = self._fitted.prepare(row, condition)
        if self._plan.thresholds:
            rehearsal = self._by_attempt(method.rehearse(development), self._development_attempts)
        else:
            rehearsal = np.full(self._development.compared.shape, np.nan)
        genuine, impostor = rehearsal[self._development.genuine], rehearsal[self._development.impostor]
        promise = self._plan.policy.promise(genuine, impostor, method.decides)
        scores = self._fitted.spread(trial.only_enrolled(method.score(trial)), condition)
        scores = promise.calibration(self._by_attempt(scores, self._attempts))
        measured = Measurement(scores, self._answers, promise.threshold, method.decides, method.ranks)
        return method, promise, promise.calibration(rehearsal), measured

    def development_matrix(self, scores: Floats) -> ScoreMatrix:
        compared = self._development.compared & ~np.isnan(scores)
        return ScoreMatrix(scores, compared, self._development_probes, self._fitted.people_scans)

    def probe_matrix(self, scores: Floats) -> ScoreMatrix:
        return ScoreMatrix(scores, self._answers.compared, self.probes, self._fitted.candidates)

    def _by_attempt(self, scores: Floats, attempts: Ints) -> Floats:
        return fuse_attempts(scores, attempts) if self._plan.attempt > 1 else scores

    def _group(self, scans: Ints, people: Ints) -> tuple[Ints, Ints]:
        """The first scan of each attempt, and the attempt of each scan."""
        attempts = attempts_of(people, self._plan.attempt) if self._plan.attempt > 1 else np.arange(len(scans))
        return scans[np.unique(attempts, return_index=True)[1]], attempts


def _break_down(measured: Measurement, probes: Ints, columns: Mapping[str, Strings]) -> Iterator[dict[str, Any]]:
    for column, values in columns.items():
        for value in np.unique(values[probes]):
            chosen = values[probes] == value
            answers = measured.answers.among(chosen)
            part = Measurement(measured.matrix[chosen], answers, measured.threshold, measured.decides, measured.ranks)
            yield {"column": column, "value": str(value), **part.rates()}
