"""Compare the HOG descriptors of photographs by their cosine, after within-class covariance normalization (WCCN).

LDA keeps only the directions in which the training people differ, which are few where the people are. This keeps every
direction, and only damps those in which one person's scans differ, as they do with pose, light and expression.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.extractors import PcaLda, TrainingSet
from facefuse.features.lda import class_means
from facefuse.features.pca import Components
from facefuse.geometry.hog import CHANNELS

# These settings were tuned on real Kinect scans (RAP3DF).
# A direction is damped to half its variance if it holds one part in this many of the descriptors' variance.
_DIMENSIONS = 500
# This share of each person's mean stays in their scans' differences, which damps what many people have in common too.
_SHARE_OF_MEAN = 0.3
_DAMPED_DIRECTIONS = 60


class HogExtractor(PcaLda):
    """Its features, for fusion at their level, are those of PCA+LDA. With no training scans, it compares as it is."""

    def fit(self, training: TrainingSet, rows: Ints) -> Self:
        values, shares = _values_and_shares(training.data[rows])
        self.usual_ = values.sum(axis=0) / (shares.sum(axis=0) + 1e-3)
        self.damping_ = np.zeros((self.usual_.size, 0), np.float32)
        if len(rows) > 1:
            self.damping_ = _damping(self._centred(training.data[rows]), training.labels[rows])
        return super().fit(training, rows)

    def statistics(self, data: Floats) -> Floats:
        centred = self._centred(data)
        return _unit(centred - centred @ self.damping_ @ self.damping_.T)

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return probes @ templates.T / (np.sqrt(np.einsum("ij,ij->i", templates, templates)) + 1e-20)

    def to_arrays(self) -> dict[str, Floats]:
        return super().to_arrays() | {"usual": self.usual_, "damping": self.damping_}

    def restore(self, arrays: Mapping[str, Floats]) -> Self:
        self.usual_, self.damping_ = arrays["usual"], arrays["damping"]
        return super().restore(arrays)

    def _centred(self, data: Floats) -> Floats:
        """Unit vectors, in which a cell that was not seen is zero."""
        values, shares = _values_and_shares(data)
        return _unit((values - shares * self.usual_).reshape(len(data), self.usual_.size))


def _values_and_shares(data: Floats) -> tuple[Floats, Floats]:
    """(scans, CHANNELS, cells) and (scans, 1, cells)."""
    by_cell = data.reshape(len(data), CHANNELS + 1, data.shape[1] // (CHANNELS + 1))
    return by_cell[:, :CHANNELS], by_cell[:, CHANNELS:]


def _damping(vectors: Floats, labels: Ints) -> Floats:
    """(size, directions) D, such that x - DDᵀx is x with the nuisance damped."""
    differences = vectors - (1 - _SHARE_OF_MEAN) * class_means(vectors, labels, int(labels.max()) + 1)[labels]
    pca = Components(differences).fit(np.arange(len(vectors)), _DAMPED_DIRECTIONS)
    kept = 1 / np.sqrt(1 + _DIMENSIONS * np.square(pca.points()).mean(axis=0))
    return (pca.axes() * np.sqrt(1 - kept)).astype(np.float32)


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)
