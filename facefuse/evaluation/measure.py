"""Turn one method's scores on one split into rates, and into the counts by person that the intervals need."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import class_means
from facefuse.kernel import kernel
from facefuse.metrics.identification import best_scores, rank_credit
from facefuse.metrics.open_set import detection_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import fnmr_at_fixed_fmr

RANKS = 20
# The curves are counted at thresholds that give these FMRs, and at these shares of strangers named.
FMR_LEVELS = np.r_[1.0, np.geomspace(0.8, 1e-5, 44), 0.0]
ALARM_LEVELS = np.r_[0.0, np.geomspace(0.001, 1, 31)]
COUNTS = ("probes", "correct", "genuine", "false_rejects", "impostor", "false_accepts")


class Tally(NamedTuple):
    """Sums that add up over repeats. An impostor comparison counts half for each of its two people."""

    counts: Floats  # (people, COUNTS)
    false_matches: Floats  # (people, FMR_LEVELS); the first level accepts every valid score
    false_non_matches: Floats  # (people, FMR_LEVELS + 1); the last level rejects every valid score
    ranked: Floats  # (RANKS,): probes found within each rank
    detected: Floats  # (ALARM_LEVELS,): probes named rightly, in an open set


@dataclass
class Answers:
    """The truth about a (probes, candidates) matrix of scores."""

    probe_people: Ints
    candidate_people: Ints
    compared: Bools
    people: int

    @cached_property
    def genuine(self) -> Bools:
        return (self.probe_people[:, None] == self.candidate_people) & self.compared

    @cached_property
    def impostor(self) -> Bools:
        return self.compared & ~self.genuine

    @cached_property
    def mated(self) -> Bools:
        return np.asarray(self.genuine.any(axis=1))

    def among(self, probes: Bools) -> "Answers":
        return Answers(self.probe_people[probes], self.candidate_people, self.compared[probes], self.people)


class Measurement:
    """A matrix of scores, judged at a threshold. `decides` and `ranks` are as in `fusion.trials.Method`."""

    def __init__(self, matrix: Floats, answers: Answers, threshold: float, decides: bool, ranks: bool) -> None:
        self.matrix, self.answers, self.threshold, self.decides, self.ranks = matrix, answers, threshold, decides, ranks
        self.scores = Scores(matrix[answers.genuine], matrix[answers.impostor])
        self.credit = rank_credit(matrix, answers.genuine, RANKS) if ranks else np.full((len(matrix), RANKS), np.nan)

    def rates(self) -> dict[str, float]:
        scores, mated = self.scores, self.answers.mated
        rates = scores.rates(self.threshold)
        credit = self.credit[mated].mean(axis=0) if mated.any() else np.full(RANKS, np.nan)
        curve = {"eer": scores.eer, **fnmr_at_fixed_fmr(scores)}
        return {
            "accuracy": credit[0],
            "far": rates.far,
            "frr": rates.frr,
            "probes": len(self.matrix),
            "fmr": rates.fmr,
            "fnmr": rates.fnmr,
            "fta": np.isnan(self.matrix).all(axis=1).mean(),
            "rank5": credit[4],
            **(dict.fromkeys(curve, np.nan) if self.decides else curve),
            "genuine": len(scores.genuine) + scores.failed_genuine,
            "impostor": len(scores.impostor) + scores.failed_impostor,
            "false_rejects": rates.false_non_matches + scores.failed_genuine,
            "false_accepts": rates.false_matches,
        }

    def open_set(self, threshold: float) -> tuple[dict[str, float], Floats]:
        """The rates at a threshold fixed beforehand, and the detection rate at each of `ALARM_LEVELS`."""
        mated = self.answers.mated
        own = best_scores(self.matrix, self.answers.genuine)[mated]
        strangers = np.nan_to_num(np.fmax.reduce(self.matrix[~mated], axis=1).astype(float), nan=-np.inf)
        thresholds = np.r_[threshold, Scores([], strangers).thresholds_at_fmr(np.r_[0.01, 0.1, ALARM_LEVELS])]
        named, alarms = detection_rates(own, self.credit[mated, 0], strangers, thresholds)
        fixed = {
            f"dir_at_{level:g}": named[i] if len(strangers) * level >= 1 else np.nan
            for i, level in ((1, 0.01), (2, 0.1))
        }
        return {"dir": named[0], "fpir": alarms[0], **fixed, "strangers": len(strangers)}, named[3:]

    def tally(self, detected: Floats | None = None) -> Tally:
        answers, people = self.answers, self.answers.people
        has_curve = self.scores.complete and not self.decides
        thresholds = self.scores.thresholds_at_fmr(FMR_LEVELS) if has_curve else np.full(len(FMR_LEVELS), np.inf)
        sides = answers.probe_people.astype(np.int64), answers.candidate_people.astype(np.int64)
        matrix, compared = np.ascontiguousarray(self.matrix), np.ascontiguousarray(answers.compared)
        passed, decided = _count(matrix, compared, *sides, thresholds, float(self.threshold), people)
        impostor, genuine = passed.cumsum(axis=2) if has_curve else np.full_like(passed, np.nan)
        probes = [
            np.bincount(sides[0], weights, people) for weights in (answers.mated, self.credit[:, 0] * answers.mated)
        ]
        counts = np.column_stack(
            [*probes, decided[1].sum(axis=1), decided[1, :, 0], decided[0].sum(axis=1), decided[0, :, 1]]
        )
        found = np.full(len(ALARM_LEVELS), np.nan) if detected is None else detected * answers.mated.sum()
        return Tally(
            counts, impostor[:, -1:] - impostor[:, :-1], genuine, self.credit[answers.mated].sum(axis=0), found
        )

    def confusions(self) -> Ints:
        """For each probe, the wrong person who ranked first, or -1."""
        rivals = np.full(len(self.matrix), -1)
        wrong = np.flatnonzero(self.answers.mated & (self.credit[:, 0] < 1))
        scores = np.nan_to_num(np.where(self.answers.impostor[wrong], self.matrix[wrong], np.nan), nan=-np.inf)
        rivals[wrong] = np.where(scores.max(axis=1) > -np.inf, self.answers.candidate_people[scores.argmax(axis=1)], -1)
        return rivals


@kernel
def _count(
    matrix: Floats, compared: Bools, rows: Ints, columns: Ints, levels: Floats, threshold: float, people: int
) -> tuple[Floats, Floats]:
    """By (impostor or genuine, person): the valid scores by how many levels they pass, and all by reject or accept."""
    passed, decided = np.zeros((2, people, len(levels) + 1)), np.zeros((2, people, 2))
    for i in range(len(rows)):
        for j in range(len(columns)):
            if compared[i, j]:
                score, kind = np.float64(matrix[i, j]), int(rows[i] == columns[j])
                level = 0
                for k in range(len(levels)):
                    level += score > levels[k]
                for person in (rows[i], columns[j]):
                    passed[kind, person, level] += 0.5 * (score == score)
                    decided[kind, person, int(score > threshold)] += 0.5
    return passed, decided


def attempts_of(people: Ints, size: int) -> Ints:
    """Number each run of `size` probes of one person. The last run of a person may be shorter."""
    order = np.argsort(people, kind="stable")
    place = np.empty(len(people), np.int64)
    place[order] = np.arange(len(people)) - people[order].searchsorted(people[order])
    return np.unique(people * len(people) + place // size, return_inverse=True)[1]


def fuse_attempts(matrix: Floats, attempts: Ints) -> Floats:
    """The mean of the valid scores in each attempt."""
    return class_means(matrix, attempts, int(attempts.max()) + 1)
