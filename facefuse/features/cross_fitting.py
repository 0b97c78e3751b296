"""Fit any extractor to all the training scans, and again without each fold.

Training scans are almost perfectly separated in their own LDA space, so nothing can be learnt from them there. Each
fold therefore has a fit of its own, in which its probes had no part. A fold keeps its own components: turning them
to match the final fit, which saw those probes, would carry the answers back into them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.extractors import Extractor, TrainingSet
from facefuse.features.folds import Fold
from facefuse.features.lda import Scatter, class_means, held_out_scatter, mean_present


@dataclass
class CrossFit:
    """An extractor, and the training scans' features under its final fit and under the fit of each fold."""

    extractor: Extractor
    scale: float  # already applied to the two below
    final: Floats  # (training scans, features)
    by_fold: Floats  # (folds, training scans, features)
    statistics: Floats | None  # (folds + 1, training scans, size), if the extractor has any; the final fit's are last
    columns: int  # of the raw set
    strength: float = 0.0  # the sum of the features' held-out traces

    def training_arrays(self) -> dict[str, Any]:
        """All but the extractor and its scale, for a model file."""
        return {name: getattr(self, name) for name in ("final", "by_fold", "statistics", "columns", "strength")}


class GenuinePairs(NamedTuple):
    """Each held-out scan whose person is enrolled in its fold, beside the mean of that person's gallery."""

    probes: Floats
    own_means: Floats
    people: Ints
    sessions: Ints  # behind each mean

    def scatter(self) -> Scatter:
        """How much of the probes' variance the means predict."""
        return held_out_scatter(self.probes, self.own_means)

    def spread_within(self) -> float:
        """The standard deviation of a person's scans, over all the components."""
        squares = np.square(self.probes - self.own_means) / (1 + 1 / self.sessions[:, None])
        return float(np.sqrt(mean_present(squares).mean()))

    def trace_by_person(self, people: int) -> Floats:
        """(people,): each one's term of the trace, whose mean is the trace; NaN for a person who never probes."""
        products = self.probes * self.own_means
        shared = mean_present(products)
        weights = self.scatter().traces / np.where(shared > 0, shared, np.inf)
        return class_means(np.nansum(products * weights, axis=1), self.people, people)


def cross_fit(make: Callable[[], Extractor], training: TrainingSet, folds: Sequence[Fold]) -> CrossFit:
    """Fit an extractor that `make` returns, and scale its features to unit held-out spread within a person."""
    extractor = make().fit(training, np.flatnonzero(training.present))
    final = extractor.training_features_
    del extractor.training_features_  # the fit keeps its own, scaled copy
    by_fold = np.full((len(folds), *final.shape), np.nan, final.dtype)
    own = extractor.statistics(training.data)
    statistics = None if own is None else np.stack([np.full_like(own, np.nan)] * len(folds) + [own])
    for number, fold in enumerate(folds):
        rows = fold.fit[training.present[fold.fit]]
        if len(rows) > 1:
            fitted = make().fit(training, rows)
            by_fold[number] = _as_wide_as(final.shape[1], fitted.training_features_, fold)
            if statistics is not None:
                statistics[number] = fitted.statistics(training.data)
    fit = CrossFit(extractor, 1.0, final, by_fold, statistics, training.data.shape[1])
    return scaled_to_unit_spread(fit, training.labels, folds) if folds else fit


def scaled_to_unit_spread(fit: CrossFit, labels: Ints, folds: Sequence[Fold]) -> CrossFit:
    """The fit with its scale and its strength measured on these folds."""
    pairs = genuine_pairs(fit.by_fold, labels, folds)
    spread = pairs.spread_within()
    factor = 1 / spread if spread > 1e-10 and abs(spread - 1) > 1e-5 else 1.0  # rounding alone changes nothing
    final, by_fold = (
        np.multiply(each, factor, out=np.empty(each.shape, np.float32)) for each in (fit.final, fit.by_fold)
    )
    strength = float(pairs.scatter().traces.sum())
    return replace(fit, scale=fit.scale * factor, final=final, by_fold=by_fold, strength=strength)


def _as_wide_as(width: int, features: Floats, fold: Fold) -> Floats:
    """A fold's fit may have fewer components than the final one. Its cosines must still be on the same scale."""
    found = features.shape[1]
    if found >= width:
        return features[:, :width]
    if np.isin(fold.gallery, fold.fit).all():
        # The gallery lies within the fit's span, so further components would only add noise to the probes.
        wide = np.pad(features, ((0, 0), (0, width - found)), mode="symmetric")
        wide[fold.fit, found:] *= 0
        return wide
    # Splitting some components in two lines their ranks up with the final ones, and changes no cosine.
    source = np.arange(width) * found // width
    return features[:, source] / np.sqrt(np.bincount(source))[source]


def genuine_pairs(by_fold: Floats, labels: Ints, folds: Sequence[Fold]) -> GenuinePairs:
    """The genuine comparisons of all the folds."""
    parts = []
    for fold, features in zip(folds, by_fold, strict=True):
        means = class_means(features[fold.gallery], labels[fold.gallery], len(fold.sessions))
        probes = fold.probes[fold.sessions[labels[fold.probes]] > 0]
        people = labels[probes]
        parts.append((features[probes], means[people], people, fold.sessions[people]))
    return GenuinePairs(*map(np.concatenate, zip(*parts, strict=True)))


def with_planned_galleries(fit: CrossFit, labels: Ints, folds: Sequence[Fold]) -> Floats:
    """The folds' features, as they would be if holding scans out had not made the galleries smaller.

    A mean of fewer sessions is noisier, so that held-out genuine scores are lower than real ones, and by a wide margin
    where people have two or three scans. Let a mean of m sessions have the variance `signal + noise / m`. The gallery
    is scaled to the variance that its planned size gives, and each probe is moved to keep its covariance with its own
    person's mean. Where people do not differ there is no signal, and no probe moves.
    """
    by_fold = fit.by_fold
    if not any(((fold.sessions > 0) & (fold.sessions < fold.planned_sessions)).any() for fold in folds):
        return by_fold
    pairs = genuine_pairs(by_fold, labels, folds)
    signal = max(float(mean_present(pairs.probes * pairs.own_means).sum()), 0.0)
    of_means = mean_present(pairs.own_means**2).sum()
    of_probes = mean_present(pairs.probes**2).sum()
    if of_means <= signal:
        return by_fold
    noise = (of_means - signal) / (1 / pairs.sessions).mean()

    adjusted = by_fold.copy()
    for fold, features in zip(folds, adjusted, strict=True):
        actual = signal + noise / np.maximum(fold.sessions, 1)
        planned = signal + noise / np.maximum(fold.planned_sessions, fold.sessions).clip(1)
        means = np.nan_to_num(class_means(features[fold.gallery], labels[fold.gallery], len(actual)))
        shrink = np.sqrt(planned / actual)
        # What a better gallery explains of a probe is taken from the rest of it, evenly over the raw columns.
        explained, rest = signal**2 / actual, np.maximum(of_probes - signal**2 / actual, 1e-30)
        taken = explained * (1 / shrink**2 - 1) * by_fold.shape[2] / fit.columns
        kept = np.where(fold.sessions > 0, np.sqrt(np.clip(1 - taken / rest, 0.5, 1)), 1)
        people = labels[fold.probes]
        predicted = (signal / actual)[people, None] * means[people]
        features[fold.probes] = (
            predicted / shrink[people, None] + (features[fold.probes] - predicted) * kept[people, None]
        )
        features[fold.gallery] *= shrink[labels[fold.gallery], None]
    return adjusted


def aligned(features: Floats, target: Floats, rows: Ints) -> Floats:
    """A fold's features in another fit's components, by the rotation that matches them best on these rows."""
    source, target = np.nan_to_num(features[rows]).astype(np.float64), np.nan_to_num(target[rows])
    centre = target.mean(axis=0)
    left, _, right = np.linalg.svd(source.T @ (target - centre), full_matrices=False)
    return np.where(np.isnan(features), np.nan, np.nan_to_num(features) @ left @ right + centre)
