"""One repeat of the experiment: every system, under every condition, on one split."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.measurement import Measurement
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.split_run import Samples, SplitRun, train_on
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.features.cross_fitting import genuine_pairs
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.fusion.tree import Tree
from facefuse.metrics.calibration import Policy
from facefuse.protocols.split import Split
from facefuse.recognition.development import DevelopmentComparisons, mean_by_attempt, number_attempts
from facefuse.recognition.system import System
from facefuse.recognition.training import Training


class Plan(NamedTuple):
    """What each repeat computes."""

    settings: TrainingSettings
    systems: tuple[SystemSpec, ...]
    conditions: tuple[Condition, ...] = (INTACT,)
    missing_target: str = ""  # the set that loses components
    seed: int = 0
    policy: Policy = Policy()
    attempt: int = 1  # probes of a person that make one attempt
    thresholds: bool = True  # without them, only accuracy and EER mean anything
    with_refits: bool = False  # measure how much a method's fit varies, where too few repeats would show it

    def tests(self) -> Iterator[tuple[Condition, SystemSpec]]:
        """Components of PCA+LDA can go missing only from the systems that use them."""
        for condition in self.conditions:
            yield from ((condition, spec) for spec in self.systems if spec.fuses_components or not condition.fraction)


class ScoreList(NamedTuple):
    """A system's scores, to be saved."""

    scores: Floats
    truth: GroundTruth
    probes: Ints  # positions in the dataset
    candidates: Ints  # a scan of each candidate
    rounds: Ints | None = None  # of the cross-validation, in each of which a scan may probe


@dataclass
class Outcome:
    """Each list has an item for each of `Plan.tests`. Scores, histograms and trees are of the intact tests alone."""

    rates: list[dict[str, float]] = field(default_factory=list)
    counts: list[SubjectCounts] = field(default_factory=list)
    confusions: list[Ints] = field(default_factory=list)  # by scan: the person wrongly ranked first, or -1
    breakdowns: list[list[dict[str, Any]]] = field(default_factory=list)
    traces: Floats | None = None  # (sets, people)
    scores: dict[str, ScoreList] = field(default_factory=dict)
    histograms: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)
    trees: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def run_repeat(
    samples: Samples, split: Split, plan: Plan, repeat: int, breakdown: Mapping[str, Strings], keep_scores: bool
) -> Outcome:
    """Train, set each system's threshold on the training scans, and measure it on the probes."""
    started = time.perf_counter()
    labels, people = samples.labels, int(samples.labels.max()) + 1
    training, train = train_on(samples, split, plan.settings)
    trainees = train[np.unique(training.known.labels, return_index=True)[1]]
    traces = np.full((len(samples.sets), people), np.nan)
    traces[:, labels[trainees]] = [_trace_by_person(training, name) for name in samples.sets]
    outcome = Outcome(traces=traces, seconds={"extract": time.perf_counter() - started})

    run = SplitRun(samples, split, training, plan.missing_target, (plan.seed, repeat))
    attempts = number_attempts(labels[split.probes], [plan.attempt])
    probes = split.probes[np.unique(attempts, return_index=True)[1]]
    sides = labels[probes], labels[run.candidates]
    truth = GroundTruth(*sides, *split.pairs) if split.pairs else GroundTruth.of_matrix(*sides)
    comparisons = DevelopmentComparisons(training, np.bincount(attempts).tolist())
    compared = comparisons.genuine | comparisons.impostor
    development_truth = GroundTruth.of_matrix(labels[train[comparisons.probes]], labels[trainees], compared)

    def test_scores(system: System, condition: Condition) -> Floats:
        return mean_by_attempt(run.score(system, condition), attempts).ravel()

    for condition, spec in plan.tests():
        system = run.train(spec, condition)
        method = system.method
        development = np.full(compared.shape, np.nan)
        if plan.thresholds:
            development = comparisons.by_attempt(system.development_scores())
        point = plan.policy.operating_point(
            development[comparisons.genuine], development[comparisons.impostor], method.decides
        )
        development = point.calibration(development)
        scores = point.calibration(test_scores(system, condition))
        measured = Measurement(scores, truth, point.threshold, method)

        rates = measured.rates() | point.columns() | {"shared_subjects": split.shared_subjects}
        if split.scenario.non_mated_share and point.development.complete and not method.decides:
            threshold = comparisons.identification_threshold(development, plan.policy.far or 0.01, len(run.candidates))
            rates |= measured.open_set_rates(threshold)
        confusions = np.full(len(labels), -1, np.int32)
        confusions[probes] = measured.confusions()
        sets_threshold = (development[compared], development_truth) if condition == INTACT else None
        refits = system.refits() if plan.with_refits and condition == INTACT else []
        refitted = [Measurement(test_scores(each, condition), truth, 0.0, method) for each in refits]
        outcome.rates.append(rates)
        outcome.counts.append(measured.subject_counts(people, sets_threshold, refitted))
        outcome.confusions.append(confusions)
        outcome.breakdowns.append(list(_break_down(measured, probes, breakdown)))
        if keep_scores and condition == INTACT:
            outcome.histograms.append(measured.scores.histogram())
            outcome.scores[f"{spec.name}-dev"] = ScoreList(
                development[compared], development_truth, train[comparisons.probes], trainees, comparisons.rounds
            )
            outcome.scores[f"{spec.name}-probe"] = ScoreList(scores, truth, probes, run.candidates)
            if isinstance(method, Tree) and spec.name in ("dt", "dt-literal", "best"):
                outcome.trees[spec.name] = method.levels(spec.sets)
    outcome.seconds["fuse and evaluate"] = time.perf_counter() - started - outcome.seconds["extract"]
    return outcome


def _trace_by_person(training: Training, name: str) -> Floats:
    """Each training person's term of a set's held-out trace, whose mean is the trace."""
    pairs = genuine_pairs(training.cross_fit(training.channel(name)).by_fold, training.known.labels, training.folds)
    return pairs.trace_by_person(int(training.known.labels.max()) + 1)


def _break_down(measured: Measurement, probes: Ints, columns: Mapping[str, Strings]) -> Iterator[dict[str, Any]]:
    for column, values in columns.items():
        for value in np.unique(values[probes]):
            yield {"column": column, "value": str(value), **measured.among(values[probes] == value).rates()}
