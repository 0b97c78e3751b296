"""The extractor and the tree as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from facefuse.arrays import Floats
from facefuse.features.folds import Scenario, deal_sessions
from facefuse.fusion.feature import Single
from facefuse.fusion.registry import METHODS, Entry
from facefuse.fusion.specification import MOST_SETS, SystemSpec, TrainingSettings
from facefuse.recognition.channels import Encoded, Extraction
from facefuse.recognition.scans import Scans, Sets
from facefuse.recognition.system import System
from facefuse.recognition.training import Training, TrainingScans

_INPUT: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}
_CLOSED_SET = Scenario(gallery_trains=True, new_people=False)


class _Learner(TransformerMixin, BaseEstimator):
    """A recognition system behind scikit-learn's interface, with the classes as its gallery."""

    components: int
    shrinkage: float
    folds: int
    random_state: int

    def _train(self, X: ArrayLike, y: ArrayLike, method: Entry, extract: bool = True) -> Training:
        data, targets = validate_data(self, X, y, ensure_min_samples=3, **_INPUT)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2 or len(self.classes_) == len(labels):
            raise ValueError("LDA needs more than one class, and a class with two or more samples.")
        sets, sessions = self._sets(data), np.arange(len(labels))
        fold = deal_sessions(labels, sessions, self.folds, np.random.default_rng(self.random_state))
        settings = TrainingSettings(self.components, self.shrinkage, self.folds, () if extract else tuple(sets))
        training = Training(sets, TrainingScans(labels, sessions, fold), _CLOSED_SET, settings)
        self.system_ = System(SystemSpec("", method, tuple(sets))).train(training)
        self.templates_ = self.system_.enrol(self.system_.encode(training.scans), labels, len(self.classes_))
        # The extractors as a model file would hold them, which lets go of the training samples.
        self.system_.extraction_ = Extraction.restored(self.system_.extraction_.stored())
        return training

    def _sets(self, data: Floats) -> Sets:
        return {"0": data}

    def _fused(self, X: ArrayLike) -> Floats:
        probes = self._probes(X)
        return np.asarray(self.system_.method.transform(probes.features), np.float64)

    def _probes(self, X: ArrayLike) -> Encoded:
        check_is_fitted(self)
        return self.system_.encode(Scans(self._sets(validate_data(self, X, reset=False, **_INPUT))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


class PCALDA(ClassNamePrefixFeaturesOutMixin, _Learner):
    """PCA, then LDA with shrinkage. The features have unit spread within a class, measured out of fold."""

    def __init__(self, components: int = 100, shrinkage: float = 0.2, folds: int = 6, random_state: int = 0) -> None:
        self.components, self.shrinkage, self.folds, self.random_state = components, shrinkage, folds, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the components, and set `out_of_fold_`: the training samples as fits without them see them."""
        training = self._train(X, y, Entry("single", "", Single))
        self.out_of_fold_ = (
            training.development(training.channels(self.system_.spec)).features[..., 0].astype(np.float64)
        )
        self._n_features_out = self.out_of_fold_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(samples, at most classes - 1)."""
        return self._fused(X)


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
        """Learn each set's components, and the tree."""
        self._train(X, y, METHODS["dt-literal" if self.literal else "dt"], self.extract)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(samples, the kept nodes' columns)."""
        return self._fused(X)

    def similarities(self, X: ArrayLike) -> Floats:
        """(samples, classes): the cosine to each class mean."""
        probes = self._probes(X)
        return self.system_.score(self.templates_, probes._replace(features=probes.features.astype(np.float64)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """As `similarities`; for two classes, the second's less the first's, as scikit-learn expects."""
        scores = self.similarities(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The most similar class."""
        best = np.nan_to_num(self.similarities(X), nan=-np.inf).argmax(axis=1)
        return self.classes_[best]

    def _sets(self, data: Floats) -> Sets:
        widths = [data.shape[1]] if self.sets is None else self.sets
        if sum(widths) != data.shape[1] or min(widths) < 1 or len(widths) > MOST_SETS:
            raise ValueError(
                f"sets must be up to {MOST_SETS} widths that add up to the {data.shape[1]} columns of X, not {widths}."
            )
        return {str(index): part for index, part in enumerate(np.split(data, np.cumsum(widths)[:-1], axis=1))}
