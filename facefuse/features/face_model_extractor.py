"""The built-in face model as an extractor."""

from collections.abc import Mapping
from typing import Self

from facefuse.arrays import Floats, Ints
from facefuse.features.extractors import Extractor, TrainingSet
from facefuse.features.face_model import FaceModel


class FaceModelExtractor(Extractor):
    """Adapts the model to the training scans, if there are any. Its features are the posterior means of identity."""

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        self.is_adapted_ = len(rows) > 0
        self.model_ = FaceModel.built_in().adapted(training.data[rows], training.labels[rows])
        self.training_features_ = self.transform(training.data)
        return self

    def transform(self, data: Floats) -> Floats:
        return self.model_.identity(self.statistics(data))

    def statistics(self, data: Floats) -> Floats:
        return self.model_.encode(data)

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return self.model_.compare(probes, templates)

    def to_arrays(self) -> dict[str, Floats]:
        return self.model_.to_arrays() if self.is_adapted_ else {}

    def restore(self, arrays: Mapping[str, Floats]) -> Self:
        self.is_adapted_ = bool(arrays)
        self.model_ = FaceModel.from_arrays(arrays) if arrays else FaceModel.built_in()
        return self
