"""One system's scores on one split, as rates."""

from collections.abc import Sequence

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.counting import ErrorCounts, rivals_of
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.subject_counts import FPIR_STEPS, RANKS, SubjectCounts
from facefuse.fusion.trials import Method
from facefuse.metrics.cost import EQUAL_COSTS, Costs, dcf
from facefuse.metrics.identification import rank_credit
from facefuse.metrics.open_set import detection_rates
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import curve_figures


class Measurement:
    """A score for each comparison of the ground truth, judged at a threshold that was set beforehand.

    It uses up `values`, which it sorts where they are: a copy would double the memory of a large test.
    """

    def __init__(self, values: Floats, truth: GroundTruth, threshold: float, method: Method) -> None:
        self.truth, self.threshold, self._method = truth, threshold, method
        self.genuine_scores = values[truth.genuine.places]
        self._own = np.full(len(truth.probe_people), np.nan, values.dtype)  # the best, if there are several
        np.fmax.at(self._own, truth.genuine.rows, self.genuine_scores)
        values[truth.genuine.places] = np.nan
        self.rivals = rivals_of(values, truth, self._own)
        self._best_other = self.rivals.best_scores
        self._credit = rank_credit(self._own, self.rivals.ahead, self.rivals.tied, RANKS)
        if not method.ranks:
            self._credit[:] = np.nan
        values.sort()  # NaN sorts last, which is where the genuine comparisons are then cut off
        self.scores = Scores.of_sorted(np.sort(self.genuine_scores), values[: len(values) - len(self.genuine_scores)])

    def rates(self, costs: Costs = EQUAL_COSTS) -> dict[str, float]:
        """The columns of results.csv that describe the test."""
        scores, mated = self.scores, self.truth.mated
        rates = scores.rates(self.threshold)
        credit = self._credit[mated].mean(axis=0) if mated.any() else np.full(RANKS, np.nan)
        curve = curve_figures(scores, costs)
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

    def accuracy_and_eer(self) -> tuple[float, float]:
        """The two figures by which a method's refits are compared."""
        return self._credit[self.truth.mated, 0].mean(), self.scores.eer

    def subject_counts(
        self, errors: ErrorCounts, development: ErrorCounts | None, refits: Sequence[tuple[float, float]]
    ) -> SubjectCounts:
        """With the errors of these scores and of those that set the threshold, and `accuracy_and_eer` of other fits."""
        truth, mated, people = self.truth, self.truth.mated, len(errors.genuine)
        has_curve = self.scores.complete and not self._method.decides
        if not has_curve:
            errors.false_matches[:] = errors.false_non_matches[:] = np.nan
        detected = np.full(len(FPIR_STEPS), np.nan)
        if has_curve and not mated.all():
            detected = self._detected_at(FPIR_STEPS) * mated.sum()
        return SubjectCounts(
            np.bincount(truth.probe_people, mated, people).astype(float),
            np.bincount(truth.probe_people, self._credit[:, 0] * mated, people).astype(float),
            *errors,
            development.false_matches if development else _zeros_like(errors.false_matches),
            development.false_non_matches if development else _zeros_like(errors.false_non_matches),
            self._credit[mated].sum(axis=0),
            detected,
            np.var([self.accuracy_and_eer(), *refits], axis=0, ddof=1) if refits else np.zeros(2),
        )

    def confusions(self) -> Ints:
        """For each probe, the wrong person who ranked first, or -1."""
        is_confused = self.truth.mated & (self._credit[:, 0] < 1) & ~np.isnan(self._best_other)
        return np.where(is_confused, self.truth.candidate_people[self.rivals.best_candidates], -1)

    def _detected_at(self, fpir: Floats) -> Floats:
        return self._detections(Scores([], self._non_mated_top_scores()).thresholds_at_fmr(fpir))[0]

    def _detections(self, thresholds: Floats) -> tuple[Floats, Floats]:
        mated = self.truth.mated
        return detection_rates(self._own[mated], self._credit[mated, 0], self._non_mated_top_scores(), thresholds)

    def _non_mated_top_scores(self) -> Floats:
        return np.nan_to_num(self._best_other[~self.truth.mated].astype(float), nan=-np.inf)


def _zeros_like(counts: Floats) -> Floats:
    """They take no memory."""
    return np.broadcast_to(np.float32(0), counts.shape)
