"""What a fusion method learns from, and what it is asked to score.

Features are (scans, levels, sets): level j holds axis j of each set. NaN is a missing value, or a level that a shorter
set does not have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import class_means, traces
from facefuse.fusion.matchers import MATCHERS
from facefuse.metrics.identification import rank_credit


@dataclass
class Trial:
    """Probes to compare with a gallery of classes. It does not know who the probes are."""

    gallery: Floats
    gallery_labels: Ints
    classes: int
    probes: Floats
    examples: Floats  # the gallery again, out of fold where it was trained on: what a classifier may learn from

    @cached_property
    def means(self) -> Floats:
        """(classes, levels, sets). What a class lacks is the training mean, which is zero."""
        means = class_means(self.gallery, self.gallery_labels, self.classes)
        return np.where(np.isnan(means), 0, means)

    @cached_property
    def enrolled(self) -> Bools:
        return np.bincount(self.gallery_labels, minlength=self.classes) > 0

    def only_enrolled(self, scores: Floats) -> Floats:
        """The scores, with NaN for each class that has no gallery."""
        return scores if self.enrolled.all() else np.where(self.enrolled, scores, np.nan)

    def match(self, index: int, matcher: str = "cosine") -> Floats:
        """(probes, classes) scores on one set alone; NaN where the probe or the class has nothing of it."""
        if (index, matcher) not in self._matches:
            gallery = self.gallery[..., index]
            scores = MATCHERS[matcher](self.probes[..., index], self.means[..., index], gallery, self.gallery_labels)
            has_set = np.bincount(self.gallery_labels, ~np.isnan(gallery).all(axis=1), self.classes) > 0
            scores[:, ~has_set] = np.nan
            self._matches[index, matcher] = scores
        return self._matches[index, matcher]

    @cached_property
    def _matches(self) -> dict[tuple[int, str], Floats]:
        return {}


@dataclass
class Development:
    """The training scans, out of fold: trials with known answers."""

    folds: list[Trial]
    truth: Ints  # the class of each probe, fold after fold; -1 for a stranger
    features: Floats  # each training scan, from a fit that did not see it
    labels: Ints
    matchers: tuple[str, ...] = ("cosine",)

    @property
    def sets(self) -> int:
        return self.features.shape[2]

    def scores(self, score: Callable[[Trial], Floats]) -> Floats:
        """Score every fold, and stack the probes."""
        return np.concatenate([fold.only_enrolled(score(fold)) for fold in self.folds])

    @cached_property
    def genuine(self) -> Bools:
        """Which of `scores` are genuine."""
        return self.truth[:, None] == np.arange(self.folds[0].classes)

    @cached_property
    def accuracies(self) -> Floats:
        """Rank-1 accuracy of each set alone."""
        scores = (np.concatenate([fold.match(index) for fold in self.folds]) for index in range(self.sets))
        return np.array([rank_credit(matrix, self.genuine)[self.truth >= 0].mean() for matrix in scores])

    @cached_property
    def traces(self) -> Floats:
        """(levels, sets): between-class over within-class scatter."""
        return traces(self.features, self.labels)

    @cached_property
    def present(self) -> Bools:
        """(levels, sets): which axes any training scan has."""
        return np.asarray(~np.isnan(self.features).all(axis=0))

    @cached_property
    def signs(self) -> Floats:
        """(levels, sets): ±1, so that each set's class means correlate positively with the strongest set's."""
        means = np.nan_to_num(class_means(self.features, self.labels, int(self.labels.max()) + 1))
        strongest = np.argmax(self.present * (1 + self.accuracies), axis=1)
        reference = means[:, np.arange(len(strongest)), strongest]
        return np.where(np.einsum("cls,cl->ls", means - means.mean(axis=0), reference) < 0, -1, 1).astype(np.float32)

    @cached_property
    def halves(self) -> list["Development"]:
        """The even folds and the odd ones; or twice the whole, if either would have no enrolled probe."""
        number = np.repeat(np.arange(len(self.folds)), [len(fold.probes) for fold in self.folds])
        halves = []
        for half in 0, 1:
            folds, truth = self.folds[half::2], self.truth[number % 2 == half]
            if not (truth >= 0).any():
                return [self, self]
            probes = np.concatenate([fold.probes for fold in folds])[truth >= 0]
            halves.append(replace(self, folds=folds, truth=truth, features=probes, labels=truth[truth >= 0]))
        return halves

    def shared(self, compute: Callable[["Development"], Any]) -> Any:
        """`compute(self)`, worked out once for all the methods that ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    @cached_property
    def _shared(self) -> dict[object, Any]:
        return {}


class Method:
    """A way to fuse. Subclass it, and write `fit` and `score`."""

    # True if the method handles missing values itself. The others follow `missing.baselines`.
    adapts = False
    # True if the scores are votes, to be accepted above one half, with no threshold to choose.
    decides = False
    # False if the scores cannot order the candidates.
    ranks = True

    def fit(self, development: Development) -> Self:
        return self

    def score(self, trial: Trial) -> Floats:
        """(probes, classes); higher is more alike, and NaN is no score."""
        raise NotImplementedError

    def rehearse(self, development: Development) -> Floats:
        """The development scores on which the threshold is set."""
        return development.scores(self.score)

    def transform(self, features: Floats) -> Floats | None:
        """(scans, fused features), for a method that has any."""
        return None


def stack_sets(sets: Sequence[Floats]) -> Floats:
    """(scans, levels, sets) from one (scans, axes) array a set."""
    stacked = np.full((len(sets[0]), max(features.shape[1] for features in sets), len(sets)), np.nan, np.float32)
    for index, features in enumerate(sets):
        stacked[:, : features.shape[1], index] = features
    return stacked
