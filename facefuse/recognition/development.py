"""Which of a system's cross-validated scores stand for its future comparisons, and the thresholds that they give."""

from collections.abc import Sequence

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.folds import scans_by_person
from facefuse.features.lda import class_means
from facefuse.metrics.open_set import identification_threshold
from facefuse.recognition.training import Training


class DevelopmentComparisons:
    """The truth about development scores, which have a row for each attempt and a column for each class of its fold."""

    def __init__(self, training: Training, attempt_sizes: Sequence[int] = (1,)) -> None:
        """An attempt is a few probes of one person whose scores are averaged. Their sizes take these values in turn."""
        folds, labels, scenario = training.development_folds, training.known.labels, training.scenario
        scans = np.concatenate([fold.probes for fold in folds])
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.probes) for fold in folds])
        rounds = np.array([fold.round for fold in folds])[fold_of]
        self._attempts = number_attempts(labels[scans] * (rounds.max() + 1) + rounds, attempt_sizes)
        _, first = np.unique(self._attempts, return_index=True)
        self.probes, self.rounds = scans[first], rounds[first]  # of each attempt's first scan

        self._folds, self._class_people = fold_of[first], training.class_people.astype(np.int32)
        sessions = np.array([fold.sessions[people] for fold, people in zip(folds, self._class_people, strict=True)])
        enrolled = ((sessions > 0) & (self._class_people >= 0))[self._folds]
        own = labels[self.probes, None] == self.candidates()
        self.genuine, self.impostor = own & enrolled, ~own & enrolled
        self._non_mated = self.impostor
        if scenario.gallery_trains and scenario.non_mated_share:
            # People whom the extractors know score lower as impostors than other people do, so the mix must be right.
            is_mated, share = self.genuine.any(axis=1, keepdims=True), scenario.non_mated_share
            self._non_mated = self.impostor & ~is_mated
            kept = np.where(is_mated, 1 - share, share) / max(share, 1 - share)
            self.impostor = self.impostor & (np.random.default_rng(0).random(own.shape, np.float32) < kept)

    def candidates(self) -> Ints:
        """The training person with whom each score compares its attempt."""
        return self._class_people[self._folds]

    def by_attempt(self, scores: Floats) -> Floats:
        """From a system's development scores, which have a row for each held-out probe."""
        return mean_by_attempt(scores, self._attempts)

    def identification_threshold(self, scores: Floats, fpir: float, gallery_size: int) -> float:
        """The threshold at which this share of non-mated probes matches anyone in a gallery."""
        impostor = np.sort(scores[self._non_mated & ~np.isnan(scores)])
        return identification_threshold(impostor, fpir, gallery_size) if len(impostor) else np.nan


def number_attempts(people: Ints, sizes: Sequence[int]) -> Ints:
    """The attempt of each probe. A person's probes fill attempts of these sizes in turn, and the last may be short."""
    if max(sizes) == 1:
        return np.arange(len(people))
    attempts, number = np.empty(len(people), np.int64), 0
    for probes in scans_by_person(people):
        while len(probes):
            size = sizes[number % len(sizes)]
            attempts[probes[:size]], probes, number = number, probes[size:], number + 1
    return attempts


def mean_by_attempt(scores: Floats, attempts: Ints) -> Floats:
    """(attempts, candidates): the mean of the valid scores of each attempt's probes."""
    if np.array_equal(attempts, np.arange(len(attempts))):
        return scores
    return class_means(scores, attempts, int(attempts.max()) + 1)
