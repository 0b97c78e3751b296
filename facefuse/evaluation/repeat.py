"""One repeat of the experiment: every system, under every condition, on one split."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.groups import MOST_GROUPS, Grouping
from facefuse.evaluation.hard_cases import ScoredPairs
from facefuse.evaluation.measurement import Cells, Measurement
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.split_run import Samples, SplitRun, train_on
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.features.cross_fitting import genuine_pairs
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.fusion.tree import Tree
from facefuse.metrics.calibration import Calibration, OperatingPoint, Policy
from facefuse.metrics.cost import Costs
from facefuse.metrics.rates import Scores
from facefuse.protocols.split import Split
from facefuse.recognition.development import DevelopmentComparisons, mean_by_attempt, number_attempts
from facefuse.recognition.system import System
from facefuse.recognition.thresholds import untrained_threshold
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
    """The first four lists have an item for each of `Plan.tests`. The rest is of the intact tests alone."""

    rates: list[dict[str, float]] = field(default_factory=list)
    counts: list[SubjectCounts] = field(default_factory=list)
    confusions: list[Ints] = field(default_factory=list)  # by scan: the person wrongly ranked first, or -1
    breakdowns: list[list[dict[str, Any]]] = field(default_factory=list)
    genuine: dict[str, ScoredPairs] = field(default_factory=dict)
    impostor: dict[str, ScoredPairs] = field(default_factory=dict)  # the highest
    groups: dict[str, list[Floats]] = field(default_factory=dict)  # by column: `Grouping.count_errors` for each system
    traces: Floats | None = None  # (sets, people)
    scores: dict[str, ScoreList] = field(default_factory=dict)
    histograms: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)
    trees: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)


def run_repeat(
    samples: Samples,
    split: Split,
    plan: Plan,
    repeat: int,
    breakdown: Mapping[str, Strings],
    keep_scores: bool,
    trained: tuple[Training, Ints] | None = None,
) -> Outcome:
    """Train, set each system's threshold on the training scans, and measure it on the probes.

    `trained` is what `train_on` gave for this split, if several plans are to share it.
    """
    started = time.perf_counter()
    test = _Test(samples, split, plan, repeat, trained or train_on(samples, split, plan.settings))
    outcome = Outcome(traces=test.traces(), seconds={"extract": time.perf_counter() - started})
    groupings, costs = test.groupings(breakdown), plan.policy.costs
    for condition, spec in plan.tests():
        system = test.run.train(spec, condition)
        method, is_intact = system.method, condition == INTACT
        point, development = test.operating_point(system, condition)
        measured = Measurement(point.calibration(test.scores(system, condition)), test.truth, point.threshold, method)

        rates = measured.rates(costs) | point.columns() | {"shared_subjects": split.shared_subjects}
        if split.scenario.non_mated_share and not method.decides:
            rates |= measured.open_set_rates(test.identification_threshold(spec, development))
        confusions = np.full(len(samples.labels), -1, np.int32)
        confusions[test.probes] = measured.confusions()
        listed = test.development_list(development) if is_intact and development is not None else None
        refits = system.refits() if is_intact and plan.with_refits else []
        refitted = [Measurement(test.scores(each, condition), test.truth, 0.0, method) for each in refits]
        outcome.rates.append(rates)
        outcome.counts.append(measured.subject_counts(test.people, listed and (listed.scores, listed.truth), refitted))
        outcome.confusions.append(confusions)
        outcome.breakdowns.append(list(_break_down(measured, test.probes, breakdown, costs)))
        if is_intact:
            outcome.genuine[spec.name] = test.pairs(measured.genuine_scores(), point.threshold)
            outcome.impostor[spec.name] = test.pairs(measured.highest_impostors(), point.threshold)
            for column, grouping in groupings.items():
                counts = grouping.count_errors(measured.values, test.truth, point.threshold, test.people)
                outcome.groups.setdefault(column, []).append(counts)
        if keep_scores and is_intact:
            outcome.histograms.append(measured.scores.histogram())
            outcome.scores[f"{spec.name}-probe"] = ScoreList(
                measured.values, test.truth, test.probes, test.run.candidates
            )
            if listed:
                outcome.scores[f"{spec.name}-dev"] = listed
            if isinstance(method, Tree) and spec.name in ("dt", "dt-literal", "best"):
                outcome.trees[spec.name] = method.levels(spec.sets)
    outcome.seconds["fuse and evaluate"] = time.perf_counter() - started - outcome.seconds["extract"]
    return outcome


class _Test:
    """A split with its answers, which no system sees. Probes are joined into attempts here."""

    def __init__(self, samples: Samples, split: Split, plan: Plan, repeat: int, trained: tuple[Training, Ints]) -> None:
        self._plan, self._repeat, labels = plan, repeat, samples.labels
        self._training, self._train = trained
        self.run = SplitRun(samples, split, self._training, plan.missing_target, (plan.seed, repeat))
        self._attempts = number_attempts(labels[split.probes], [plan.attempt])
        self.probes = split.probes[np.unique(self._attempts, return_index=True)[1]]
        sides = labels[self.probes], labels[self.run.candidates]
        self.truth = GroundTruth(*sides, *split.pairs) if split.pairs else GroundTruth.of_matrix(*sides)

        # A scan of each training person, and their number. A model's own people come after the dataset's.
        self._trainees = self._train[np.unique(self._training.known.labels, return_index=True)[1]]
        self.people = int(labels.max()) + 1
        if len(split.train):
            self._trainee_people = labels[self._trainees]
        else:
            self._trainee_people = self.people + np.arange(self._training.people)
            self.people += self._training.people

    def traces(self) -> Floats:
        """(sets, people): each training person's term of each set's held-out trace, whose mean is the trace."""
        training, sets = self._training, self.run.samples.sets
        traces = np.full((len(sets), self.people), np.nan)
        for row, name in zip(traces, sets if training.people else (), strict=False):
            by_fold = training.cross_fit(training.channel(name)).by_fold
            pairs = genuine_pairs(by_fold, training.known.labels, training.folds)
            row[self._trainee_people] = pairs.trace_by_person(training.people)
        return traces

    def groupings(self, columns: Mapping[str, Strings]) -> dict[str, Grouping]:
        """The groups of the probes and candidates, by each column that does not have too many."""
        sides = self.probes, self.run.split.gallery, self.run.enrolled_as
        groupings = {name: Grouping.of_column(column, *sides) for name, column in columns.items()}
        return {name: grouping for name, grouping in groupings.items() if len(grouping.values) <= MOST_GROUPS}

    def pairs(self, cells: Cells, threshold: float) -> ScoredPairs:
        """Some comparisons, with their scans."""
        scores, rows, columns = cells
        thresholds, repeats = np.full(len(rows), threshold), np.full(len(rows), self._repeat)
        return ScoredPairs(scores, thresholds, self.probes[rows], self.run.candidates[columns], repeats)

    def scores(self, system: System, condition: Condition) -> Floats:
        """A score for each comparison of `truth`."""
        return mean_by_attempt(self.run.score(system, condition), self._attempts).ravel()

    def operating_point(self, system: System, condition: Condition) -> tuple[OperatingPoint, Floats | None]:
        """The system's threshold, and the calibrated development scores that it was set on, if there are any."""
        policy = self._plan.policy
        if not (self._plan.thresholds and self._training.people):
            return OperatingPoint(Calibration(), untrained_threshold(system.spec, policy), Scores([], [])), None
        comparisons = self._comparisons
        scores = comparisons.by_attempt(self.run.development_scores(system, condition))
        point = policy.operating_point(scores[comparisons.genuine], scores[comparisons.impostor], system.method.decides)
        return point, point.calibration(scores)

    def identification_threshold(self, spec: SystemSpec, development: Floats | None) -> float:
        """For the whole gallery, in an open set."""
        fpir, candidates = self._plan.policy.far or 0.01, len(self.run.candidates)
        if development is None:
            return untrained_threshold(spec, Policy(fpir), candidates)
        return self._comparisons.identification_threshold(development, fpir, candidates)

    def development_list(self, development: Floats) -> ScoreList:
        """The development scores that count, with their ground truth."""
        truth, comparisons = self._development_truth, self._comparisons
        probes = self._train[comparisons.probes]
        return ScoreList(development[truth.rows, truth.columns], truth, probes, self._trainees, comparisons.rounds)

    @cached_property
    def _comparisons(self) -> DevelopmentComparisons:
        return DevelopmentComparisons(self._training, np.bincount(self._attempts).tolist())

    @cached_property
    def _development_truth(self) -> GroundTruth:
        comparisons, people = self._comparisons, self._trainee_people
        probe_people = people[self._training.known.labels[comparisons.probes]]
        return GroundTruth.of_matrix(probe_people, people, comparisons.genuine | comparisons.impostor)


def _break_down(
    measured: Measurement, probes: Ints, columns: Mapping[str, Strings], costs: Costs
) -> Iterator[dict[str, Any]]:
    for column, values in columns.items():
        for value in np.unique(values[probes]):
            yield {"column": column, "value": str(value), **measured.among(values[probes] == value).rates(costs)}
