"""The extractor and the tree as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from facefuse.arrays import Floats, Ints
from facefuse.evaluation import splits
from facefuse.evaluation.model import rehearse
from facefuse.features.out_of_fold import Fold, fit_set, keep_set
from facefuse.fusion.tree import MOST_SETS, Tree
from facefuse.fusion.trials import Trial, stack_sets

_INPUT: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class _Learner(TransformerMixin, BaseEstimator):
    folds: int
    random_state: int

    def _training(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints, list[Fold]]:
        data, targets = validate_data(self, X, y, ensure_min_samples=3, **_INPUT)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2 or len(self.classes_) == len(labels):
            raise ValueError("LDA needs more than one class, and a class with two or more samples.")
        rows = np.arange(len(labels))
        fold = splits.deal_folds(labels, rows, rows, self.folds, False, np.random.default_rng(self.random_state))
        return data, labels, splits.scan_folds(fold)

    def _new(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_INPUT)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


class PCALDA(ClassNamePrefixFeaturesOutMixin, _Learner):
    """PCA, then LDA with shrinkage. Each axis has unit spread within a class, measured out of fold."""

    def __init__(self, components: int = 100, shrinkage: float = 0.2, folds: int = 6, random_state: int = 0) -> None:
        self.components, self.shrinkage, self.folds, self.random_state = components, shrinkage, folds, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        data, labels, folds = self._training(X, y)
        self.projection_, _ = fit_set(data, labels, folds, self.components, self.shrinkage)
        self.out_of_fold_ = self.projection_.out_of_fold(folds)
        self._n_features_out = self.out_of_fold_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(samples, at most classes - 1)."""
        data = self._new(X)
        return self.projection_(data)


class TreeFusion(ClassifierMixin, _Learner):
    """The decision tree on raw sets that lie side by side in `X`, with `sets` giving the width of each.

    It runs PCA+LDA on each set itself, because it must see each training sample out of fold. With `extract=False` the
    columns are taken as ready features. `literal` is the method as published. NaN is a missing value.
    """

    def __init__(
        self,
        sets: Sequence[int] | None = None,
        literal: bool = False,
        extract: bool = True,
        components: int = 100,
        shrinkage: float = 0.2,
        folds: int = 6,
        random_state: int = 0,
    ) -> None:
        self.sets, self.literal, self.extract = sets, literal, extract
        self.components, self.shrinkage, self.folds, self.random_state = components, shrinkage, folds, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        data, labels, folds = self._training(X, y)
        if self.sets is not None and (
            sum(self.sets) != data.shape[1] or min(self.sets) < 1 or len(self.sets) > MOST_SETS
        ):
            raise ValueError(
                f"sets must be up to {MOST_SETS} widths that add up to the {data.shape[1]} columns of X, "
                f"not {self.sets}."
            )
        self.projections_ = [
            fit_set(part, labels, folds, self.components, self.shrinkage)[0]
            if self.extract
            else keep_set(part, labels, folds)
            for part in self._parts(data)
        ]
        self.tree_ = Tree(self.literal).fit(rehearse(self.projections_, labels, folds))
        gallery = self._stacked(data)
        self.means_ = Trial(gallery, labels, len(self.classes_), gallery, gallery).means
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(samples, the kept nodes' columns)."""
        stacked = self._stacked(self._new(X))
        return self.tree_.transform(stacked).astype(np.float64)

    def similarities(self, X: ArrayLike) -> Floats:
        """(samples, classes): the cosine to each class mean."""
        stacked = self._stacked(self._new(X))
        return self.tree_.columns_.cosine(stacked.astype(np.float64), self.means_)

    def decision_function(self, X: ArrayLike) -> Floats:
        """As `similarities`; for two classes, the second's less the first's, as scikit-learn expects."""
        scores = self.similarities(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = np.nan_to_num(self.similarities(X), nan=-np.inf).argmax(axis=1)
        return self.classes_[best]

    def _parts(self, data: Floats) -> list[Floats]:
        return [data] if self.sets is None else np.split(data, np.cumsum(self.sets)[:-1], axis=1)

    def _stacked(self, data: Floats) -> Floats:
        return stack_sets(
            [projection(part) for projection, part in zip(self.projections_, self._parts(data), strict=True)]
        )
