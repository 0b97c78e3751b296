"""Fit one feature set, and see each training scan as a fit without it does.

Training scans are almost perfectly separated in their own LDA space, so nothing can be learnt from them there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.lda import fit_lda, mean_present, scatter
from facefuse.features.pca import Components


class Fold(NamedTuple):
    """A rehearsal of the test, as positions among the training scans."""

    fit: Ints  # learn the axes
    gallery: Ints
    probes: Ints
    held_out: Ints  # take their out-of-fold features from this fold; each training scan is in one such list


@dataclass
class Projection:
    """A linear map to features, and the training scans' features under it and under the fit of each fold."""

    mean: Floats
    axes: Floats | None  # (columns, features), or None to keep the columns
    trained: Floats  # (training scans, features)
    by_fold: list[Floats]  # each as `trained`
    scale: Floats | float = 1.0

    def __call__(self, data: Floats) -> Floats:
        """An empty cell gets the training mean. A row with no value at all stays NaN."""
        centred = data - self.mean
        if self.axes is None:
            return centred * self.scale
        features = centred @ self.axes
        gaps = np.isnan(features[:, 0])
        gaps[gaps] = ~np.isnan(centred[gaps]).all(axis=1)
        features[gaps] = np.nan_to_num(centred[gaps]) @ self.axes
        return features * self.scale

    def out_of_fold(self, folds: Sequence[Fold]) -> Floats:
        features = np.full_like(self.by_fold[0], np.nan)
        for fold, fold_features in zip(folds, self.by_fold, strict=True):
            features[fold.held_out] = fold_features[fold.held_out]
        return features

    def scaled(self, scale: Floats | float) -> "Projection":
        trained, *by_fold = (features * scale for features in (self.trained, *self.by_fold))
        return Projection(self.mean, self.axes, trained, by_fold, self.scale * scale)


def fit_set(
    data: Floats, labels: Ints, folds: Sequence[Fold], components: int, shrinkage: float
) -> tuple[Projection, Projection]:
    """PCA+LDA with unit out-of-fold spread within a class on each axis, and PCA alone."""
    mean = mean_present(data)
    centred, absent = data - mean, np.isnan(data)
    np.copyto(centred, 0, where=absent)
    usable = np.asarray(~absent.all(axis=1))
    unusable = np.where(usable, 0, np.nan).astype(data.dtype)[:, None]
    pca = Components(centred)

    def fit(rows: Ints) -> tuple[Floats, Floats, Floats]:
        points, basis = pca.fit(rows, components)
        return points, basis, fit_lda(points[rows], labels[rows], shrinkage)

    points, basis, lda_axes = fit(np.flatnonzero(usable))
    pca_axes = pca.axes(np.flatnonzero(usable), basis)
    final = points @ lda_axes
    lda_by_fold: list[Floats] = []
    pca_by_fold: list[Floats] = []
    for fold in folds:
        rows = fold.fit[usable[fold.fit]]
        if len(rows) < 2:
            pca_by_fold.append(np.full_like(points, np.nan))
            lda_by_fold.append(np.full_like(final, np.nan))
            continue
        fold_points, _, fold_axes = fit(rows)
        pca_by_fold.append(_as_wide(fold_points, points.shape[1]) + unusable)
        lda_by_fold.append(_mapped(fold_points @ fold_axes, final, rows) + unusable)
    lda = Projection(mean, pca_axes @ lda_axes.astype(data.dtype), final + unusable, lda_by_fold)
    _, within = scatter(lda.out_of_fold(folds), labels)
    return lda.scaled(_inverse_spread(within)), Projection(mean, pca_axes, points + unusable, pca_by_fold)


def keep_set(data: Floats, labels: Ints, folds: Sequence[Fold]) -> Projection:
    """A set that skips PCA+LDA is only centred, and scaled as a whole to unit spread within a class."""
    mean = mean_present(data)
    centred = data - mean
    _, within = scatter(centred, labels)
    return Projection(mean, None, centred, [centred] * len(folds)).scaled(float(_inverse_spread(within.mean())))


def _as_wide(features: Floats, width: int) -> Floats:
    """Cut, or padded with zeros."""
    wide = np.zeros((len(features), width), features.dtype)
    wide[:, : features.shape[1]] = features[:, :width]
    return wide


def _inverse_spread(variance: Floats) -> Floats:
    """An axis on which nothing varies is left as it is."""
    return np.where(variance > 1e-20, 1 / np.sqrt(variance), 1)


def _mapped(features: Floats, target: Floats, rows: Ints) -> Floats:
    """Carry a fold's axes to the final ones, by the rotation that fits best on the rows that both fits saw.

    A free linear map would also carry over how the held-out scans moved the final class means, and flatter them.
    """
    centre = target[rows].mean(axis=0)
    left, strengths, right = np.linalg.svd(features[rows].T @ (target[rows] - centre), full_matrices=False)
    return features @ (left @ right * (strengths.sum() / (np.square(features[rows]).sum() + 1e-30))) + centre
