"""Ways to turn a feature set's raw columns into features: PCA+LDA, PCA alone, or none."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.lda import fit_lda, has_a_value, mean_present
from facefuse.features.pca import Components, PcaFit


class TrainingSet:
    """One feature set of the training scans. Extractors that learn from the same rows share its PCA."""

    def __init__(self, data: Floats, labels: Ints) -> None:
        self.data, self.labels = data, labels
        self.present = has_a_value(data)
        self._fits: dict[tuple[bytes, int], PcaFit] = {}

    def pca(self, rows: Ints, components: int) -> PcaFit:
        """The principal components of these rows."""
        key = rows.tobytes(), components
        if key not in self._fits:
            self._fits[key] = self._components.fit(rows, components)
        return self._fits[key]

    @cached_property
    def _components(self) -> Components:
        return Components(self.data)


class Extractor:
    """Learns features from some of the training scans."""

    training_features_: Floats  # (training scans, features), also of those that `fit` did not learn from

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        """Learn from these rows alone, and set `training_features_`."""
        raise NotImplementedError

    def transform(self, data: Floats) -> Floats:
        """(scans, features) from (scans, raw columns). A row with no value at all stays NaN."""
        raise NotImplementedError

    def statistics(self, data: Floats) -> Floats | None:
        """For an extractor that compares scans in its own way: (scans, size) values that add up to a template."""
        return None

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        """(probes, templates) scores from such statistics."""
        raise NotImplementedError

    def to_arrays(self) -> dict[str, Floats]:
        """What was learnt, for a model file."""
        raise NotImplementedError

    def restore(self, arrays: Mapping[str, Floats]) -> Self:
        """Take what `to_arrays` gave, in place of a fit."""
        raise NotImplementedError


class Centring(Extractor):
    """Takes the columns as ready features."""

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        self.mean_ = mean_present(training.data[rows])
        self.training_features_ = self.transform(training.data)
        return self

    def transform(self, data: Floats) -> Floats:
        return data - self.mean_

    def to_arrays(self) -> dict[str, Floats]:
        return {"mean": self.mean_}

    def restore(self, arrays: Mapping[str, Floats]) -> Self:
        self.mean_ = arrays["mean"]
        return self


class Pca(Extractor):
    """Principal component analysis. An empty cell gets the training mean."""

    def __init__(self, components: int) -> None:
        self.components = components

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        if len(rows) < 2:
            return self._without_features(training)
        self._pca = training.pca(rows, self.components)
        self.training_features_ = self._pca.points()
        return self

    def _without_features(self, training: TrainingSet) -> Self:
        """Too few training scans have this set, so it is missing from every scan."""
        self.mean_ = np.zeros(training.data.shape[1], training.data.dtype)
        self.axes_ = np.full((len(self.mean_), 1), np.nan, self.mean_.dtype)
        self.training_features_ = self.transform(training.data)
        return self

    # The fit of a fold never meets a new scan, and so is spared these two.
    @cached_property
    def mean_(self) -> Floats:
        """(raw columns,)."""
        return self._pca.mean()

    @cached_property
    def axes_(self) -> Floats:
        """(raw columns, features)."""
        return self._pca.axes()

    def transform(self, data: Floats) -> Floats:
        centred = data - self.mean_
        features = centred @ self.axes_
        has_gaps = np.isnan(features[:, 0])
        has_gaps[has_gaps] = ~np.isnan(centred[has_gaps]).all(axis=1)
        features[has_gaps] = np.nan_to_num(centred[has_gaps]) @ self.axes_
        return features

    def to_arrays(self) -> dict[str, Floats]:
        return {"mean": self.mean_, "axes": self.axes_}

    def restore(self, arrays: Mapping[str, Floats]) -> Self:
        self.mean_, self.axes_ = arrays["mean"], arrays["axes"]
        return self


class PcaLda(Pca):
    """PCA, then LDA. `for_new_people` also keeps the directions in which the training people happen not to differ."""

    def __init__(self, components: int, shrinkage: float, for_new_people: bool = False) -> None:
        super().__init__(components)
        self.shrinkage, self.for_new_people = shrinkage, for_new_people

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        if len(np.unique(training.labels[rows])) < 2:
            return self._without_features(training)
        points = super().fit(training, rows).training_features_
        self._lda_axes = fit_lda(points[rows], training.labels[rows], self.shrinkage, self.for_new_people)
        self.training_features_ = points @ self._lda_axes
        return self

    @cached_property
    def axes_(self) -> Floats:
        """(raw columns, features)."""
        pca_axes = self._pca.axes()
        return pca_axes @ self._lda_axes.astype(pca_axes.dtype)
