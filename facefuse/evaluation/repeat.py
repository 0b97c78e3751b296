"""One repeat of the experiment: every method, under every condition, on one split."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints, Strings
from facefuse.evaluation.fitted import Fitted, Recipe, Row, Samples
from facefuse.evaluation.measure import Answers, Measurement, Tally, attempts_of, fuse_attempts
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.splits import Split
from facefuse.fusion.tree import Tree
from facefuse.metrics.calibration import Calibration, Policy
from facefuse.metrics.open_set import identification_threshold
from facefuse.metrics.rates import Scores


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
        method, development, trial = fitted.prepare(row, condition)
        rehearsal = np.full(judge.development.compared.shape, np.nan)
        if plan.thresholds:
            rehearsal = judge.attempts(method.rehearse(development), judge.development_attempts)
        promise = Scores(rehearsal[judge.development.genuine], rehearsal[judge.development.impostor])
        calibration, threshold = (Calibration(), 0.5) if method.decides else plan.policy.fit(promise)
        matrix = judge.attempts(
            fitted.spread(trial.only_enrolled(method.score(trial)), condition), judge.probe_attempts
        )
        if calibration != Calibration():
            matrix, rehearsal = calibration(matrix), calibration(rehearsal)
            promise = Scores(calibration(promise.genuine), calibration(promise.impostor))
        measured = Measurement(matrix, judge.answers, threshold, method.decides, method.ranks)

        promised = promise.rates(threshold)
        rates = measured.rates() | {
            "threshold": threshold,
            "promised_fmr": promised.fmr,
            "promised_fnmr": promised.fnmr,
        }
        detected = None
        if fitted.open_set and promise.complete and not method.decides:
            alarm = identification_threshold(promise.impostor, plan.policy.far or 0.01, trial.classes)
            open_rates, detected = measured.open_set(alarm)
            rates |= open_rates
        confusions = np.full(len(samples.labels), -1, np.int32)
        confusions[judge.probes] = measured.confusions()
        outcome.rates.append(rates)
        outcome.tallies.append(measured.tally(detected))
        outcome.confusions.append(confusions)
        outcome.breakdowns.append(list(_break_down(measured, judge.probes, breakdown)))
        if keep_scores and condition == Condition():
            outcome.histograms.append(measured.scores.histogram())
            if isinstance(method, Tree) and row.name in ("dt", "dt-literal", "best"):
                outcome.trees[row.name] = method.levels(row.sets)
            compared = (judge.development.genuine | judge.development.impostor) & ~np.isnan(rehearsal)
            outcome.matrices[f"{row.name}-dev"] = ScoreMatrix(
                rehearsal, compared, judge.development_probes, fitted.people_scans
            )
            outcome.matrices[f"{row.name}-probe"] = ScoreMatrix(
                matrix, judge.answers.compared, judge.probes, fitted.candidates
            )
    outcome.seconds["fuse and evaluate"] = time.perf_counter() - started - outcome.seconds["extract"]
    return outcome


class _Judge:
    """The answers to the test and to its rehearsal, with probes joined into attempts."""

    def __init__(self, fitted: Fitted, plan: Plan) -> None:
        self._fitted, self._size = fitted, plan.attempt
        labels, split = fitted.samples.labels, fitted.split
        self.probes, self.probe_attempts = self._group(split.probes, labels[split.probes])
        compared = np.ones((len(self.probes), len(fitted.candidates)), bool) if split.pairs is None else split.pairs
        self.answers = Answers(labels[self.probes], labels[fitted.candidates], compared, int(labels.max()) + 1)
        scans, strangers = fitted.development_probes
        first, self.development_attempts = self._group(np.arange(len(scans)), 2 * labels[scans] + strangers)
        self.development_probes, self._strangers = scans[first], strangers[first]

    @cached_property
    def development(self) -> Answers:
        labels = self._fitted.samples.labels
        probes, candidates = labels[self.development_probes], labels[self._fitted.people_scans]
        own, strangers = probes[:, None] == candidates, self._strangers[:, None]
        # Where strangers will probe, only strangers show how high an impostor scores.
        compared = own ^ strangers if self._fitted.rehearses_strangers else ~(own & strangers)
        return Answers(probes, candidates, compared, self.answers.people)

    def attempts(self, matrix: Floats, attempts: Ints) -> Floats:
        return fuse_attempts(matrix, attempts) if self._size > 1 else matrix

    def _group(self, scans: Ints, people: Ints) -> tuple[Ints, Ints]:
        """The first scan of each attempt, and the attempt of each scan."""
        attempts = attempts_of(people, self._size) if self._size > 1 else np.arange(len(scans))
        return scans[np.unique(attempts, return_index=True)[1]], attempts


def _break_down(measured: Measurement, probes: Ints, columns: Mapping[str, Strings]) -> Iterator[dict[str, Any]]:
    for column, values in columns.items():
        for value in np.unique(values[probes]):
            chosen = values[probes] == value
            answers = measured.answers.among(chosen)
            part = Measurement(measured.matrix[chosen], answers, measured.threshold, measured.decides, measured.ranks)
            yield {"column": column, "value": str(value), **part.rates()}
