"""The tree's rivals at the feature level."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from facefuse.arrays import Floats
from facefuse.fusion.columns import ColumnMethod, Columns
from facefuse.fusion.matchers import cosine, squared_distances
from facefuse.fusion.trials import Development, Method, Trial


class Single(Method):
    """One set alone."""

    def __init__(self, index: int = 0, matcher: str = "cosine") -> None:
        self.index, self.matcher = index, matcher

    def score(self, trial: Trial) -> Floats:
        return trial.match(self.index, self.matcher)

    def transform(self, features: Floats) -> Floats:
        return features[..., self.index]


class Concat(ColumnMethod):
    def fit(self, development: Development) -> Self:
        sets, levels = np.nonzero(development.present.T)
        weights = np.eye(development.sets)[sets]
        self.columns_ = Columns(levels, weights, np.zeros_like(weights))
        return self


class WeightedSum(ColumnMethod):
    """Eq. 3 on whole sets. `weigh` gives one weight a set."""

    def __init__(self, weigh: Callable[[Development], Floats]) -> None:
        self.weigh = weigh

    def fit(self, development: Development) -> Self:
        self.weights_ = self.weigh(development)
        equal = development.present * development.signs
        self.columns_ = Columns(np.arange(len(equal)), equal * self.weights_, equal)
        return self


def equally(development: Development) -> Floats:
    return np.ones(development.sets)


def by_accuracy(development: Development) -> Floats:
    return development.accuracies


def by_squared_lead(development: Development) -> Floats:
    """Eq. 9."""
    tenths = 10 * development.accuracies
    return (tenths - np.floor(tenths + 1e-9).min()) ** 2


def by_trace(development: Development) -> Floats:
    return development.traces.sum(axis=0)


class Correlated(Method):
    """The sum of paired variates: PLS, or with `whiten`, CCA. Each set in turn is paired with the sum so far."""

    def __init__(self, whiten: bool) -> None:
        self.whiten = whiten

    def fit(self, development: Development) -> Self:
        from sklearn.covariance import ledoit_wolf
        from sklearn.cross_decomposition import PLSSVD

        features = np.nan_to_num(development.features).astype(np.float64)
        _, levels, sets = features.shape
        self.map_ = np.zeros((levels, sets, levels))
        for rank, index in enumerate(np.argsort(-development.accuracies, kind="stable")):
            axes = np.eye(levels)
            if self.whiten:
                values, vectors = np.linalg.eigh(ledoit_wolf(features[..., index])[0])
                axes = vectors / np.sqrt(values + 1e-6)
            if rank:
                pls = PLSSVD(min(levels, len(features)), scale=False).fit(
                    features[..., index] @ axes, self.transform(features)
                )
                axes = axes @ pls.x_weights_ @ pls.y_weights_.T
            self.map_[:, index] = axes
        return self

    def transform(self, features: Floats) -> Floats:
        return np.tensordot(np.nan_to_num(features), self.map_, 2)

    def score(self, trial: Trial) -> Floats:
        return cosine(self.transform(trial.probes), self.transform(trial.means))


class Probabilistic(Method):
    """The product of the sets' class posteriors, as log odds. A class is a Gaussian of unit spread on each axis."""

    def score(self, trial: Trial) -> Floats:
        from scipy.special import logsumexp

        # Each posterior is a likelihood over a constant, so their product is the joint likelihood, normalized.
        probes, means = (_joined(part) for part in (trial.probes, trial.means))
        logs = np.where(trial.enrolled, -squared_distances(probes, means) / 2, -np.inf)
        best = logs == logs.max(axis=1, keepdims=True)
        best &= best.cumsum(axis=1) == 1
        total = logsumexp(logs, axis=1, keepdims=True)
        others = total + np.log1p(-np.exp(np.where(best, -np.inf, logs) - total))
        return logs - np.where(best, logsumexp(np.where(best, -np.inf, logs), axis=1, keepdims=True), others)


class Classifier(Method):
    """A one-against-the-rest classifier of the gallery's classes, on the joined sets scaled to unit length."""

    def __init__(self, outputs: Callable[[Floats, Any, Floats], Floats]) -> None:
        self.outputs = outputs

    def score(self, trial: Trial) -> Floats:
        scores = np.full((len(trial.probes), trial.classes), np.nan)
        if trial.enrolled.sum() > 1 and len(scores):
            scores[:, trial.enrolled] = self.outputs(_unit(trial.examples), trial.gallery_labels, _unit(trial.probes))
        return scores


def svm_outputs(examples: Floats, labels: Any, probes: Floats) -> Floats:
    from sklearn.svm import LinearSVC

    with warnings.catch_warnings(action="ignore"):  # about classes with one scan
        margins = (
            LinearSVC(C=1.0, class_weight="balanced", random_state=0).fit(examples, labels).decision_function(probes)
        )
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def rbf_network_outputs(examples: Floats, labels: Any, probes: Floats) -> Floats:
    """A Gaussian unit on each gallery scan, and a linear output layer fitted by ridge regression."""
    from sklearn.kernel_ridge import KernelRidge

    targets = (labels[:, None] == np.unique(labels)).astype(float)
    return KernelRidge(alpha=0.3, kernel="rbf", gamma=1.0).fit(examples, targets).predict(probes)


def _joined(features: Floats) -> Floats:
    scans, levels, sets = features.shape
    return features.reshape(scans, levels * sets).astype(np.float64)


def _unit(features: Floats) -> Floats:
    joined = np.nan_to_num(_joined(features))
    return joined / (np.linalg.norm(joined, axis=1, keepdims=True) + 1e-20)
