"""What a fusion method learns from, and what it is asked to score.

Features are (scans, levels, sets): level j holds component j of each feature set. NaN is a missing value, or a level
that a shorter set does not have. Each set as a whole has unit spread within a person, and the signs of its components
are chosen so that the sets agree.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.cross_fitting import aligned
from facefuse.features.lda import class_means, has_a_value, held_out_scatter
from facefuse.fusion.matchers import MATCHERS
from facefuse.metrics.identification import rank_one_credit

# What holds more scores than this is made again when it is needed, and not kept for the next method.
MOST_SCORES_KEPT = 100_000


@dataclass
class Trial:
    """Probes to compare with a gallery of classes. It does not know who the probes are."""

    gallery: Floats
    gallery_labels: Ints
    classes: int
    probes: Floats
    # The training people's means, unless they are the gallery. A method that weighs a class against its rivals takes
    # these for the rivals, so that a score does not depend on who else happens to be enrolled.
    cohort: Floats | None = None
    # (probes, classes) scores of each set that has a better way to compare scans than the cosine, which they replace.
    own_scores: Mapping[int, Floats] = field(default_factory=dict)
    # In a fold that enrols only some of the training people: the person of each class, or -1 for an empty class.
    people: Ints | None = None

    @cached_property
    def means(self) -> Floats:
        """(classes, levels, sets)."""
        return gallery_means(self.gallery, self.gallery_labels, self.classes)

    @cached_property
    def enrolled(self) -> Bools:
        """(classes,): which have a gallery."""
        return np.bincount(self.gallery_labels, minlength=self.classes) > 0

    def classes_of(self, people: Ints) -> Ints:
        """The class of each of these training people, or -1 if they are not enrolled."""
        enrolled = np.flatnonzero(self.enrolled)
        owners = enrolled if self.people is None else self.people[enrolled]
        classes = np.full(max(people.max(initial=0), owners.max(initial=0)) + 1, -1)
        classes[owners] = enrolled
        return classes[people]

    def only_enrolled(self, scores: Floats) -> Floats:
        """The scores, with NaN for each class that has no gallery."""
        return scores if self.enrolled.all() else np.where(self.enrolled, scores, np.nan)

    def match(self, index: int, matcher: str = "cosine") -> Floats:
        """(probes, classes) scores on one set alone; NaN where the probe or the class has nothing of it."""
        if (index, matcher) in self._matches:
            return self._matches[index, matcher]
        gallery = self.gallery[..., index]
        scores = MATCHERS[matcher](self.probes[..., index], self.means[..., index], gallery, self.gallery_labels)
        has_set = np.bincount(self.gallery_labels, has_a_value(gallery), self.classes) > 0
        scores[:, ~has_set] = np.nan
        if scores.size <= MOST_SCORES_KEPT:
            self._matches[index, matcher] = scores
        return scores

    def among(self, probes: Bools) -> "Trial":
        """The same gallery with only these probes."""
        own_scores = {index: scores[probes] for index, scores in self.own_scores.items()}
        trial = replace(self, probes=self.probes[probes], own_scores=own_scores)
        trial.means = self.means
        return trial

    def with_matches(self, matches: Mapping[tuple[int, str], Floats]) -> "Trial":
        """The same trial, in which `match` gives these scores for each set and matcher."""
        trial = replace(self)
        trial._matches.update(matches)
        return trial

    @cached_property
    def _matches(self) -> dict[tuple[int, str], Floats]:
        return {(index, "cosine"): scores for index, scores in self.own_scores.items()}


class Fit(NamedTuple):
    """All the training scans' features under one fit of the extractors, and which of the scans it learnt from."""

    features: Floats
    rows: Ints


class FoldFit(NamedTuple):
    """A `Fit` whose features are put together only for the few methods that ask for them."""

    make_features: Callable[[], Floats]
    rows: Ints

    @property
    def features(self) -> Floats:
        """Made anew each time."""
        return self.make_features()


@dataclass
class Development:
    """Cross-validation on the training scans: trials with known answers.

    Each fold has a fit of its own, so a level means the same rank in every fold, and not the same direction. A method
    that learns about directions takes `features` and `labels` instead.
    """

    folds: list[Trial]
    scans: Ints  # the training scan behind each probe, fold after fold
    scan_labels: Ints  # the person of each training scan
    scan_parts: Ints  # scans of different parts share no session, so one part can test what the others taught
    fold_fits: Sequence[Fit | FoldFit]
    target: Fit  # the fit in whose components the method will be used
    matchers: tuple[str, ...] = ("cosine",)

    @property
    def sets(self) -> int:
        """The number of feature sets."""
        return self.target.features.shape[2]

    @cached_property
    def fold_of(self) -> Ints:
        """The fold of each probe."""
        return np.repeat(np.arange(len(self.folds)), [len(fold.probes) for fold in self.folds])

    @cached_property
    def truth(self) -> Ints:
        """The class of each probe, or -1 if its person is not enrolled in its fold."""
        return np.concatenate(self._truth_by_fold)

    @cached_property
    def _truth_by_fold(self) -> list[Ints]:
        people = self.scan_labels[self.scans]
        return [fold.classes_of(people[self.fold_of == number]) for number, fold in enumerate(self.folds)]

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

        def accuracy(index: int) -> float:
            scores = (fold.match(index) for fold in self.folds)
            return float(np.concatenate([*map(rank_one_credit, scores, self._truth_by_fold)]).mean())

        return np.array([*map(accuracy, range(self.sets))])

    @cached_property
    def mated_probes(self) -> Floats:
        """The features of the probes whose person is enrolled."""
        return np.concatenate([fold.probes for fold in self.folds])[self.truth >= 0]

    @cached_property
    def own_means(self) -> Floats:
        """For each of `mated_probes`, the mean of its own class in its fold."""
        truths = zip(self.folds, self._truth_by_fold, strict=True)
        return np.concatenate([fold.means[own[own >= 0]] for fold, own in truths])

    @cached_property
    def traces(self) -> Floats:
        """(levels, sets): between-class over within-class scatter."""
        return held_out_scatter(self.mated_probes, self.own_means).traces

    @cached_property
    def present(self) -> Bools:
        """(levels, sets): which components any training scan has."""
        return np.asarray(~np.isnan(self.target.features).all(axis=0))

    @cached_property
    def features(self) -> Floats:
        """Each training scan as a fit without it sees it, turned to the components that the method will be used in."""
        pooled = np.full_like(self.target.features, np.nan)
        waiting = self._held_out.copy()
        for fit in self.fold_fits:
            scans = np.setdiff1d(np.flatnonzero(waiting), fit.rows)
            shared_rows = np.intersect1d(fit.rows, self.target.rows)
            waiting[scans], features = False, fit.features
            for index, levels in enumerate(self.present.T):
                if len(scans) and len(shared_rows) and levels.any():
                    source, target = features[:, levels, index], self.target.features[:, levels, index]
                    pooled[np.ix_(scans, levels, np.array([index]))] = aligned(source, target, shared_rows)[
                        scans, :, None
                    ]
        return pooled[self._held_out]

    @property
    def labels(self) -> Ints:
        """The person of each row of `features`."""
        return self.scan_labels[self._held_out]

    def among(self, probes: Bools) -> "Development":
        """The same folds with only these probes."""
        kept = np.unique(self.fold_of[probes])
        folds = [self.folds[number].among(probes[self.fold_of == number]) for number in kept]
        return replace(self, folds=folds, scans=self.scans[probes], fold_fits=[self.fold_fits[n] for n in kept])

    def without_fold(self, number: int) -> "Development":
        """What a method may learn from, if it is to be tested on this fold."""
        others = ~np.isin(self.scans, self.scans[self.fold_of == number])
        if not (self.truth[others] >= 0).any():
            others[:] = True
        fit = self.fold_fits[number]
        return replace(self.among(others), target=Fit(fit.features, fit.rows))

    def shared(self, compute: Callable[["Development"], Any]) -> Any:
        """`compute(self)`, worked out once for all the methods that ask for it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]

    @cached_property
    def _shared(self) -> dict[object, Any]:
        return {}

    @cached_property
    def _held_out(self) -> Bools:
        """The training scans that the target fit learnt from and some fold's fit did not."""
        times_learnt = np.bincount(
            np.concatenate([fit.rows for fit in self.fold_fits]), minlength=len(self.scan_labels)
        )
        held_out = times_learnt < len(self.fold_fits)
        in_target = np.isin(np.arange(len(held_out)), self.target.rows)
        return held_out & in_target if (held_out & in_target).sum() > 1 else held_out


class Method:
    """A way to fuse. Subclass it, and write `fit` and `score`."""

    # True if the method handles missing values itself. The others follow `missing.baselines`.
    adapts = False
    # True if the scores are votes, to be accepted above one half, with no threshold to choose.
    decides = False
    # False if the scores cannot order the candidates.
    ranks = True
    # False if `fit` learns so little that it scores the probes that it learnt from no better than new ones.
    flexible = True
    # True if a score depends on the other candidates, so that a threshold holds only for a gallery of the same people.
    needs_whole_gallery = False
    # False if `score` first learns from the gallery at such a cost that it should be given all the probes at once.
    scores_in_blocks = True
    # The same method fitted to less of the data, where `development_scores` made such fits and they may differ widely.
    refits_: Sequence["Method"] = ()

    def fit(self, development: Development) -> Self:
        """Learn from the cross-validation on the training scans."""
        return self

    def score(self, trial: Trial) -> Floats:
        """(probes, classes); higher is more alike, and NaN is no score."""
        raise NotImplementedError

    def development_scores(self, development: Development) -> Floats:
        """The scores on which the threshold is set."""
        fits = zip(self.fits_by_fold(development), development.folds, strict=True)
        return np.concatenate([fold.only_enrolled(method.score(fold)) for method, fold in fits])

    def fits_by_fold(self, development: Development) -> Iterator["Method"]:
        """The method as it may score each fold: a flexible one is fitted again without that fold."""
        for number in range(len(development.folds)):
            yield copy.deepcopy(self).fit(development.without_fold(number)) if self.flexible else self

    def transform(self, features: Floats) -> Floats | None:
        """(scans, fused features), for a method that has any."""
        return None

    def stored(self) -> dict[str, Any] | None:
        """What was learnt as plain values and arrays, for a model file; or None, to be fitted again when loaded."""
        return None

    def restore(self, stored: dict[str, Any]) -> None:
        """Take what `stored` gave, in place of a fit."""


def gallery_means(features: Floats, labels: Ints, classes: int) -> Floats:
    """The mean of each class's features. What a class lacks is the training mean, which is zero."""
    means = class_means(features, labels, classes)
    means[np.isnan(means)] = 0
    return means


def stack_sets(sets: Sequence[Floats]) -> Floats:
    """(..., levels, sets) from one (..., components) array a set."""
    levels = max(features.shape[-1] for features in sets)
    stacked = np.full((*sets[0].shape[:-1], levels, len(sets)), np.nan, np.float32)
    for index, features in enumerate(sets):
        stacked[..., : features.shape[-1], index] = features
    return stacked
