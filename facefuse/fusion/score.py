"""Fusion of (comparisons, systems) scores, from our sets or from other systems. NaN is a missing score."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import has_a_value, mean_present
from facefuse.fusion.classifiers import CLASSIFIERS
from facefuse.fusion.normalize import Normalizer
from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Development, Method, Trial

_MOST_AT_ONCE = 500_000  # development comparisons; fusing one takes over a hundred bytes


class ScoreFuser(Method):
    """Subclass it, and write `learn` and `combine`. Both get normalized scores."""

    normalization = "z-score"
    # True for a model that fits its own training scores better than new ones.
    flexible = False

    def learn(self, scores: Floats, genuine: Bools) -> None:
        """Nothing, for a fixed rule."""

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        """One score a comparison. Comparisons of the same probe have the same number in `attempts`."""
        raise NotImplementedError

    def fit_scores(self, scores: Floats, genuine: Bools) -> Self:
        """Learn the normalization and the rule from (comparisons, systems) training scores."""
        valid = has_a_value(scores)
        self.normalizer_ = Normalizer.fit(self.normalization, scores)
        # Without both kinds of score there is nothing to learn from, and every comparison fails.
        self.learnt_ = bool(0 < genuine[valid].sum() < valid.sum())
        if self.learnt_:
            self.learn(self.normalizer_(scores[valid]), genuine[valid])
        return self

    def fuse(self, scores: Floats, attempts: Ints) -> Floats:
        """One score for each row of raw (comparisons, systems) scores; NaN where no system has one."""
        valid = has_a_value(scores)
        fused = np.full(len(scores), np.nan)
        if self.learnt_ and valid.any():
            fused[valid] = self.combine(self.normalizer_(scores[valid]), attempts[valid])
        return fused

    def fuse_held_out(self, scores: Floats, genuine: Bools, attempts: Ints, people: Ints | None = None) -> Floats:
        """The training scores, fused. A flexible model scores each half of them after a fit on the other.

        The halves go by the probe's person where that is known, because two scans score alike in either order.
        """
        if not self.flexible:
            return self.fuse(scores, attempts)
        is_even = (attempts if people is None else people) % 2 == 0
        halves = is_even, ~is_even
        valid = has_a_value(scores)
        if min((half & valid & kind).sum() for half in halves for kind in (genuine, ~genuine)) < 4:
            return self.fuse(scores, attempts)
        fused = np.empty(len(scores))
        for half in halves:
            fused[half] = copy.copy(self).fit_scores(scores[~half], genuine[~half]).fuse(scores[half], attempts[half])
        return fused

    def parameters(self) -> dict[str, Any]:
        """What `fit_scores` learnt, as plain values and arrays for a fuser's file."""
        learnt = {name: value for name, value in vars(self).items() if name.endswith("_")}
        return learnt | {"normalizer_": self.normalizer_._asdict()}

    def with_parameters(self, parameters: dict[str, Any]) -> Self:
        """Take what `parameters` gave, in place of a fit."""
        vars(self).update({name: value for name, value in parameters.items() if name.endswith("_")})
        self.normalizer_ = Normalizer(**parameters["normalizer_"])
        return self

    def systems(self, trial: Trial) -> Floats:
        """(probes, classes, systems): the scores of each matcher on each set."""
        return np.dstack(
            [trial.match(index, matcher) for index in range(trial.probes.shape[2]) for matcher in self.matchers_]
        )

    def development_systems(self, development: Development) -> Floats:
        """What `systems` gives for the development probes, fold after fold."""
        return np.concatenate([ScoreFuser.systems(self, fold) for fold in development.folds])

    def fit(self, development: Development) -> Self:
        self.matchers_ = development.matchers
        scores, genuine = self.development_systems(development), development.genuine
        # Of very many scores it learns from every genuine one, and from those of a few candidates.
        kept = genuine | (np.arange(genuine.shape[1]) % (genuine.size // _MOST_AT_ONCE + 1) == 0)
        return self.fit_scores(scores[kept], genuine[kept])

    def score(self, trial: Trial) -> Floats:
        return self.fuse(*_flat(self.systems(trial))).reshape(len(trial.probes), trial.classes)

    def development_scores(self, development: Development) -> Floats:
        stacked = self.development_systems(development)
        if not self.flexible:
            blocks = np.array_split(stacked, development.genuine.size // _MOST_AT_ONCE + 1)
            return np.concatenate([self.fuse(*_flat(block)) for block in blocks]).reshape(stacked.shape[:2])
        scores, attempts = _flat(stacked)
        people = development.scan_labels[development.scans][attempts]
        fused = self.fuse_held_out(scores, development.genuine.ravel(), attempts, people)
        return fused.reshape(development.genuine.shape)


class ScoreSum(ScoreFuser):
    """A weighted mean of the scores present. A system's weight is the square of its d′."""

    def learn(self, scores: Floats, genuine: Bools) -> None:
        (high, high_variance), (low, low_variance) = _moments(scores[genuine]), _moments(scores[~genuine])
        self.middle_, self.spread_ = (high + low) / 2, np.sqrt((high_variance + low_variance) / 2) + 1e-12
        self.weights_ = np.clip((high - low) / self.spread_, 1e-9, 20) ** 2

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        present = ~np.isnan(scores)
        return np.where(present, scores, 0) @ self.weights_ / (present @ self.weights_)

    def stored(self) -> dict[str, Any] | None:
        return self.parameters()

    def restore(self, stored: dict[str, Any]) -> None:
        self.with_parameters(stored)


class ScoreProduct(ScoreSum):
    """The log of a weighted geometric mean. A logistic curve first puts each score between 0 and 1."""

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        with np.errstate(invalid="ignore"):
            return super().combine(-np.logaddexp(0, (self.middle_ - scores) / self.spread_), attempts)


class TwoLevel(ScoreSum):
    """The single sets' scores, and the tree's as one more."""

    def fit(self, development: Development) -> Self:
        self.tree_ = Tree().fit(development)
        return super().fit(development)

    def stored(self) -> None:
        return None

    def systems(self, trial: Trial) -> Floats:
        return np.dstack([super().systems(trial), trial.only_enrolled(self.tree_.score(trial))])

    def development_systems(self, development: Development) -> Floats:
        return np.dstack([super().development_systems(development), development.shared(_tree_scores)])


class Learnt(ScoreFuser):
    """A classifier of genuine against impostor. `train` fits one of `CLASSIFIERS` to (scores, genuine, weights).

    A missing score is set midway between the two kinds, where it says nothing. Both kinds weigh the same, and at most
    `most` scores of each are used.
    """

    def __init__(
        self, train: Callable[[Floats, Bools, Floats], Any], most: int = 20_000, flexible: bool = True
    ) -> None:
        self.train, self.most, self.flexible = train, most, flexible

    def learn(self, scores: Floats, genuine: Bools) -> None:
        self.middle_ = (_moments(scores[genuine])[0] + _moments(scores[~genuine])[0]) / 2
        self.spread_ = np.sqrt(_moments(scores)[1]) + 1e-12
        # No model can be trusted far beyond the scores that it saw.
        known = np.where(np.isnan(scores), self.middle_, scores)
        self.range_ = known.min(axis=0) - self.spread_, known.max(axis=0) + self.spread_
        rng = np.random.default_rng(0)
        rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[: self.most] for kind in (genuine, ~genuine)])
        genuine = genuine[rows]
        weights = 0.5 / np.where(genuine, genuine.mean(), 1 - genuine.mean())
        with warnings.catch_warnings(action="ignore"):  # an early stop is part of the regularization
            self.model_ = self.train(self._inputs(scores[rows]), genuine, weights)

    def combine(self, scores: Floats, attempts: Ints) -> Floats:
        return self.model_(self._inputs(scores))

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"model_": self.model_._asdict(), "classifier": type(self.model_).__name__}

    def with_parameters(self, parameters: dict[str, Any]) -> Self:
        classifier = CLASSIFIERS[parameters["classifier"]](**parameters["model_"])
        return super().with_parameters(parameters | {"model_": classifier})

    def _inputs(self, scores: Floats) -> Floats:
        return np.nan_to_num((np.clip(scores, *self.range_) - self.middle_) / self.spread_)


def _tree_scores(development: Development) -> Floats:
    return Tree().fit(development).development_scores(development)


def _flat(stacked: Floats) -> tuple[Floats, Ints]:
    probes, classes, systems = stacked.shape
    return stacked.reshape(-1, systems), np.repeat(np.arange(probes), classes)


def _moments(scores: Floats) -> tuple[Floats, Floats]:
    """Each system's mean and variance; zeros for one with no scores."""
    mean = mean_present(scores)
    return mean, mean_present((scores - mean) ** 2)
