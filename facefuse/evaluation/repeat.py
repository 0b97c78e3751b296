"""One repeat of the experiment: every system, under every condition, on one split."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.evaluation.counting import count_errors, curve_steps
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.groups import MOST_GROUPS, Grouping
from facefuse.evaluation.hard_cases import ScoredPairs
from facefuse.evaluation.measurement import Measurement
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.split_run import Samples, SplitRun, train_on
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.features.cross_fitting import genuine_pairs
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Method
from facefuse.metrics.calibration import Calibration, OperatingPoint, Policy
from facefuse.metrics.rates import Scores
from facefuse.protocols.split import Split
from facefuse.recognition.development import DevelopmentComparisons, number_attempts
from facefuse.recognition.system import System
from facefuse.recognition.thresholds import untrained_threshold
from facefuse.recognition.training import Training

_IMPOSTORS_KEPT = 50  # of each repeat: the best impostors of so many probes
_AS_THEY_ARE = Calibration()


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


# Takes a name such as `dt-probe` and its scores, which are changed once it has returned.
SaveScores = Callable[[str, ScoreList], None]


@dataclass
class Outcome:
    """The first four lists have an item for each of `Plan.tests`. The rest is of the intact tests alone."""

    rates: list[dict[str, float]] = field(default_factory=list)
    counts: list[SubjectCounts] = field(default_factory=list)
    confusions: list[Ints] = field(default_factory=list)  # by scan: the person wrongly ranked first, or -1
    breakdowns: list[list[dict[str, Any]]] = field(default_factory=list)
    genuine: list[ScoredPairs] = field(default_factory=list)
    impostor: list[ScoredPairs] = field(default_factory=list)  # the highest
    groups: dict[str, list[Floats]] = field(default_factory=dict)  # by column: `Grouping.count_errors` of each system
    traces: Floats | None = None  # (sets, people)
    seconds: dict[str, float] = field(default_factory=dict)
    # Of the first repeat alone:
    histograms: list[tuple[Floats, Floats, Floats]] = field(default_factory=list)
    trees: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


def run_repeat(
    samples: Samples,
    split: Split,
    plan: Plan,
    repeat: int,
    breakdown: Mapping[str, Strings],
    save: SaveScores | None = None,
    trained: tuple[Training, Ints] | None = None,
) -> Outcome:
    """Train, set each system's threshold on the training scans, and measure it on the probes.

    `trained` is what `train_on` gave for this split, if several plans are to share it.
    """
    started = time.perf_counter()
    test = _Test(samples, split, plan, repeat, breakdown, trained or train_on(samples, split, plan.settings))
    outcome = Outcome(traces=test.traces(), seconds={"extract": time.perf_counter() - started})
    for condition, spec in plan.tests():
        test.add_to(outcome, spec, condition, save if condition == INTACT else None)
    outcome.seconds["fuse and evaluate"] = time.perf_counter() - started - outcome.seconds["extract"]
    return outcome


class _Test:
    """A split with its answers, which no system sees. Probes are joined into attempts here."""

    def __init__(
        self,
        samples: Samples,
        split: Split,
        plan: Plan,
        repeat: int,
        breakdown: Mapping[str, Strings],
        trained: tuple[Training, Ints],
    ) -> None:
        self._plan, self._repeat, labels = plan, repeat, samples.labels
        self._training, self._train = trained
        self.run = SplitRun(samples, split, self._training, plan.missing_target, (plan.seed, repeat))
        self._attempts = number_attempts(labels[split.probes], [plan.attempt])
        self.probes = split.probes[np.unique(self._attempts, return_index=True)[1]]
        sides = labels[self.probes], labels[self.run.candidates]
        self.truth = GroundTruth.of_pairs(*sides, *split.pairs) if split.pairs else GroundTruth.of_matrix(*sides)
        self._breakdown = breakdown
        self._groupings = {
            name: Grouping.of_column(column, self.probes, split.gallery, self.run.enrolled_as)
            for name, column in breakdown.items()
            if len(np.unique(column)) <= MOST_GROUPS
        }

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

    def add_to(self, outcome: Outcome, spec: SystemSpec, condition: Condition, save: SaveScores | None) -> None:
        """Train and test one system. Its scores are held only for the length of this call."""
        system, is_intact = self.run.train(spec, condition), condition == INTACT
        method, costs, truth = system.method, self._plan.policy.costs, self.truth
        point, development = self._operating_point(system, condition)
        threshold, expected = point.threshold, point.columns()
        refits = system.refits() if is_intact and self._plan.with_refits else []
        refitted = [
            Measurement(self._scores(each, condition), truth, 0.0, method).accuracy_and_eer() for each in refits
        ]
        values = self._scores(system, condition, point.calibration)
        listed = self._development_list(development) if is_intact and development is not None else None
        if save:
            save(f"{spec.name}-probe", ScoreList(values, truth, self.probes, self.run.candidates))
            if listed:
                save(f"{spec.name}-dev", listed)

        steps = curve_steps(values, truth)
        errors = count_errors(values, truth, self.people, threshold, steps)
        development_errors = listed and count_errors(listed.scores, listed.truth, self.people, threshold, steps)
        outcome.breakdowns.append(list(self._break_down(values, threshold, method)))
        for column, grouping in self._groupings.items() if is_intact else ():
            outcome.groups.setdefault(column, []).append(grouping.count_errors(values, truth, threshold, self.people))

        measured = Measurement(values, truth, threshold, method)
        rates = measured.rates(costs) | expected | {"shared_subjects": self.run.split.shared_subjects}
        if self.run.split.scenario.non_mated_share and not method.decides:
            rates |= measured.open_set_rates(self._identification_threshold(spec, development))
        confusions = np.full(len(self.run.samples.labels), -1, np.int32)
        confusions[self.probes] = measured.confusions()
        outcome.rates.append(rates)
        outcome.counts.append(measured.subject_counts(errors, development_errors, refitted))
        outcome.confusions.append(confusions)
        if is_intact:
            self._add_examples(outcome, system, measured)

    def _add_examples(self, outcome: Outcome, system: System, measured: Measurement) -> None:
        """What the report shows beside the rates."""

        def pairs(scores: Floats, rows: Ints, columns: Ints) -> ScoredPairs:
            thresholds, repeats = np.full(len(rows), measured.threshold), np.full(len(rows), self._repeat)
            return ScoredPairs(scores, thresholds, self.probes[rows], self.run.candidates[columns], repeats)

        genuine, rivals, spec = self.truth.genuine, measured.rivals, system.spec
        highest = np.argsort(-rivals.best_scores, kind="stable")[:_IMPOSTORS_KEPT]
        outcome.genuine.append(pairs(measured.genuine_scores, genuine.rows, genuine.columns))
        outcome.impostor.append(pairs(rivals.best_scores[highest], highest, rivals.best_candidates[highest]))
        if self._repeat == 0:
            outcome.histograms.append(measured.scores.histogram())
            if isinstance(system.method, Tree) and spec.name in ("dt", "dt-literal", "best"):
                outcome.trees[spec.name] = system.method.levels(spec.sets)

    def _scores(self, system: System, condition: Condition, calibration: Calibration = _AS_THEY_ARE) -> Floats:
        """A score for each comparison of `truth`."""
        return self.run.score(system, condition, self._attempts, calibration).ravel()

    def _break_down(self, values: Floats, threshold: float, method: Method) -> Iterator[dict[str, Any]]:
        for column, of_scans in self._breakdown.items():
            for value in np.unique(of_scans[self.probes]):
                measured = Measurement(*self.truth.among(of_scans[self.probes] == value, values), threshold, method)
                yield {"column": column, "value": str(value), **measured.rates(self._plan.policy.costs)}

    def _operating_point(self, system: System, condition: Condition) -> tuple[OperatingPoint, Floats | None]:
        """The system's threshold, and the calibrated development scores that it was set on, if there are any."""
        policy = self._plan.policy
        if not (self._plan.thresholds and self._training.people):
            return OperatingPoint(Calibration(), untrained_threshold(system.spec, policy), Scores([], [])), None
        comparisons = self._comparisons
        scores = comparisons.by_attempt(self.run.development_scores(system, condition))
        point = policy.operating_point(scores[comparisons.genuine], scores[comparisons.impostor], system.method.decides)
        return point, point.calibration(scores)

    def _identification_threshold(self, spec: SystemSpec, development: Floats | None) -> float:
        """For the whole gallery, in an open set."""
        fpir, candidates = self._plan.policy.far or 0.01, len(self.run.candidates)
        if development is None:
            return untrained_threshold(spec, Policy(fpir), candidates)
        return self._comparisons.identification_threshold(development, fpir, candidates)

    def _development_list(self, development: Floats) -> ScoreList:
        """The development scores that count, with their ground truth."""
        truth, comparisons = self._development_truth, self._comparisons
        probes = self._train[comparisons.probes]
        scores = development.ravel() if truth.is_full else development[comparisons.genuine | comparisons.impostor]
        return ScoreList(scores, truth, probes, self._trainees, comparisons.rounds)

    @cached_property
    def _comparisons(self) -> DevelopmentComparisons:
        return DevelopmentComparisons(self._training, np.bincount(self._attempts).tolist())

    @cached_property
    def _development_truth(self) -> GroundTruth:
        comparisons, people = self._comparisons, self._trainee_people
        probe_people = people[self._training.known.labels[comparisons.probes]]
        counted = comparisons.genuine | comparisons.impostor
        if counted.shape[1] == len(people) and counted.all():
            return GroundTruth.of_matrix(probe_people, people)
        starts = np.r_[0, counted.sum(axis=1).cumsum()]
        return GroundTruth(probe_people, people, starts, comparisons.candidates()[counted])
