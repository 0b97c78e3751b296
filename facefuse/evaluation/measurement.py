"""One system's scores on one split, as rates."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.subject_counts import FMR_STEPS, FPIR_STEPS, RANKS, SubjectCounts, count_errors
from facefuse.fusion.trials import Method
from facefuse.metrics.cost import EQUAL_COSTS, Costs, dcf, min_dcf
from facefuse.metrics.identification import Ranking
from facefuse.metrics.open_set import detection_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import fnmr_at_fixed_fmr, tar_at_fixed_far

_IMPOSTORS_KEPT = 50


class Cells(NamedTuple):
    """Some comparisons: the score of each, and its positions among the probes and among the candidates."""

    scores: Floats
    rows: Ints
    columns: Ints


class Measurement:
    """A score for each comparison of the ground truth, judged at a threshold that was set beforehand."""

    def __init__(self, values: Floats, truth: GroundTruth, threshold: float, method: Method) -> None:
        self.values, self.truth, self.threshold, self._method = values, truth, threshold, method
        self.scores = Scores(values[truth.genuine], values[~truth.genuine])
        ranking = Ranking(values, truth.genuine, truth.rows, len(truth.probe_people))
        self._own, self._credit = ranking.own_scores, ranking.credit(RANKS)
        self._impostor_values = np.where(truth.genuine, np.nan, values)
        self._best_other = np.fmax.reduceat(self._impostor_values, truth.starts)
        if not method.ranks:
            self._credit[:] = np.nan

    def among(self, probes: Bools) -> "Measurement":
        """Of these probes alone."""
        return Measurement(self.values[probes[self.truth.rows]], self.truth.among(probes), self.threshold, self._method)

    def rates(self, costs: Costs = EQUAL_COSTS) -> dict[str, float]:
        """The columns of results.csv that describe the test."""
        scores, mated = self.scores, self.truth.mated
        rates = scores.rates(self.threshold)
        credit = self._credit[mated].mean(axis=0) if mated.any() else np.full(RANKS, np.nan)
        curve = {"eer": scores.eer, **fnmr_at_fixed_fmr(scores), **tar_at_fixed_far(scores)}
        curve["min_dcf"] = min_dcf(scores, costs)
        columns = {
            "accuracy": credit[0],
            "far": rates.far,
            "frr": rates.frr,
            "probes": len(mated),
            "fmr": rates.fmr,
            "fnmr": rates.fnmr,
            "fta": (np.isnan(self._own) & np.isnan(self._best_other)).mean(),
            "rank5": credit[4],
            **(dict.fromkeys(curve, np.nan) if self._method.decides else curve),
            "dcf": dcf(scores, self.threshold, costs),
            "genuine": scores.genuine_comparisons,
            "impostor": scores.impostor_comparisons,
            "false_rejects": rates.false_non_matches + scores.failed_genuine,
            "false_accepts": rates.false_matches,
        }
        if np.isnan(self.threshold) and scores.complete:
            columns |= dict.fromkeys(("far", "frr", "fmr", "fnmr", "dcf", "false_rejects", "false_accepts"), np.nan)
        return columns

    def open_set_rates(self, threshold: float) -> dict[str, float]:
        """The identification rates at a threshold for the whole gallery, and at two fixed shares of false positives."""
        non_mated = int((~self.truth.mated).sum())
        (named,), (false_positives,) = self._detections(np.array([threshold]))
        rates = (
            dict.fromkeys(("dir", "fpir"), np.nan) if np.isnan(threshold) else {"dir": named, "fpir": false_positives}
        )
        for fpir, rate in zip((0.01, 0.1), self._detected_at(np.array([0.01, 0.1])), strict=True):
            rates[f"dir_at_{fpir:g}"] = rate if non_mated * fpir >= 1 else np.nan
        return rates | {"strangers": non_mated}

    def subject_counts(
        self, people: int, development: tuple[Floats, GroundTruth] | None, refits: Sequence["Measurement"]
    ) -> SubjectCounts:
        """`development` is the scores that set the threshold, and `refits` measure other fits of the same method."""
        truth, mated = self.truth, self.truth.mated
        has_curve = self.scores.complete and not self._method.decides
        steps = self.scores.thresholds_at_fmr(FMR_STEPS) if has_curve else np.full(len(FMR_STEPS), np.inf)
        errors = count_errors(self.values, truth, people, self.threshold, steps)
        before = (
            count_errors(*development, people, self.threshold, steps)
            if development
            else count_errors(self.values[:0], truth, people, self.threshold, steps)
        )
        if not has_curve:
            errors.false_matches[:] = errors.false_non_matches[:] = np.nan
        detected = np.full(len(FPIR_STEPS), np.nan)
        if has_curve and not mated.all():
            detected = self._detected_at(FPIR_STEPS) * mated.sum()
        figures = [(each._credit[mated, 0].mean(), each.scores.eer) for each in (self, *refits)]
        return SubjectCounts(
            np.bincount(truth.probe_people, mated, people).astype(float),
            np.bincount(truth.probe_people, self._credit[:, 0] * mated, people).astype(float),
            *errors,
            before.false_matches,
            before.false_non_matches,
            self._credit[mated].sum(axis=0),
            detected,
            np.var(figures, axis=0, ddof=1) if refits else np.zeros(2),
        )

    def confusions(self) -> Ints:
        """For each probe, the wrong person who ranked first, or -1."""
        is_confused = self.truth.mated & (self._credit[:, 0] < 1) & ~np.isnan(self._best_other)
        return np.where(is_confused, self.truth.candidate_people[self._rivals], -1)

    def genuine_scores(self) -> Cells:
        """Every genuine comparison."""
        truth = self.truth
        return Cells(self.values[truth.genuine], truth.rows[truth.genuine], truth.columns[truth.genuine])

    def highest_impostors(self) -> Cells:
        """The best impostor of each probe, for the few probes where that is highest."""
        rows = np.argsort(-self._best_other, kind="stable")[:_IMPOSTORS_KEPT]
        return Cells(self._best_other[rows], rows, self._rivals[rows])

    @cached_property
    def _rivals(self) -> Ints:
        """For each probe, the candidate who has its best impostor score."""
        truth, rivals = self.truth, np.zeros(len(self._own), int)
        first = np.flatnonzero(self._impostor_values == self._best_other[truth.rows])[::-1]
        rivals[truth.rows[first]] = truth.columns[first]
        return rivals

    def _detected_at(self, fpir: Floats) -> Floats:
        return self._detections(Scores([], self._non_mated_top_scores()).thresholds_at_fmr(fpir))[0]

    def _detections(self, thresholds: Floats) -> tuple[Floats, Floats]:
        mated = self.truth.mated
        return detection_rates(self._own[mated], self._credit[mated, 0], self._non_mated_top_scores(), thresholds)

    def _non_mated_top_scores(self) -> Floats:
        return np.nan_to_num(self._best_other[~self.truth.mated].astype(float), nan=-np.inf)
