"""The tree's rivals at the feature level."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.lda import class_means, mean_present
from facefuse.fusion.columns import ColumnMethod, Columns
from facefuse.fusion.matchers import cosine, squared_distances
from facefuse.fusion.trials import Development, Method, Trial

_RIDGE = 0.5
_SVM_PENALTY = 15.0  # over all the examples together, so that more of them do not change the scale of the margins


class Single(Method):
    """One feature set alone."""

    flexible = False

    def __init__(self, matcher: str = "cosine") -> None:
        self.matcher = matcher

    def score(self, trial: Trial) -> Floats:
        return trial.match(0, self.matcher)

    def transform(self, features: Floats) -> Floats:
        return features[..., 0]

    def stored(self) -> dict[str, Any]:
        return {}


class Concat(ColumnMethod):
    """All the sets' components side by side."""

    flexible = False

    def fit(self, development: Development) -> Self:
        sets, levels = np.nonzero(development.present.T)
        weights = np.eye(development.sets)[sets]
        self.columns_ = Columns(levels, weights, np.zeros_like(weights))
        return self


class WeightedSum(ColumnMethod):
    """Eq. 3 on whole sets. `weigh` gives one weight a set."""

    flexible = False

    def __init__(self, weigh: Callable[[Development], Floats]) -> None:
        self.weigh = weigh

    def fit(self, development: Development) -> Self:
        self.weights_ = self.weigh(development)
        equal = development.present.astype(np.float32)
        self.columns_ = Columns(np.arange(len(equal)), equal * self.weights_, equal)
        return self


def equally(development: Development) -> Floats:
    """The same weight for each set."""
    return np.ones(development.sets)


def by_accuracy(development: Development) -> Floats:
    """Each set's recognition rate."""
    return development.accuracies


def by_squared_lead(development: Development) -> Floats:
    """Eq. 9: the square of each set's lead over the weakest, in tenths."""
    tenths = 10 * development.accuracies
    return (tenths - np.floor(tenths + 1e-9).min()) ** 2


def by_trace(development: Development) -> Floats:
    """Each set's between-class over within-class scatter."""
    return development.traces.sum(axis=0)


class Correlated(Method):
    """The sum of paired variates of the class means: PLS, or with `whiten`, CCA.

    Each set in turn, from the strongest down, is paired with the sum so far.
    """

    def __init__(self, whiten: bool) -> None:
        self.whiten = whiten

    def fit(self, development: Development) -> Self:
        from sklearn.covariance import ledoit_wolf
        from sklearn.cross_decomposition import PLSSVD

        (features, rows), labels = development.target, development.scan_labels
        people, labels = np.unique(labels[rows], return_inverse=True)
        features = np.nan_to_num(class_means(features[rows], labels, len(people))).astype(np.float64)
        _, levels, sets = features.shape
        self.map_ = np.zeros((levels, sets, levels))
        for rank, index in enumerate(np.argsort(-development.accuracies, kind="stable")):
            directions = np.eye(levels)
            if self.whiten:
                values, vectors = np.linalg.eigh(ledoit_wolf(features[..., index])[0])
                directions = vectors / np.sqrt(values + 1e-6)
            if rank:
                pls = PLSSVD(max(min(levels, len(features) - 1), 1), scale=False)
                pls.fit(features[..., index] @ directions, self.transform(features))
                directions = directions @ pls.x_weights_ @ pls.y_weights_.T
            self.map_[:, index] = directions
        return self

    def transform(self, features: Floats) -> Floats:
        return np.tensordot(np.nan_to_num(features), self.map_, 2)

    def score(self, trial: Trial) -> Floats:
        return cosine(self.transform(trial.probes), self.transform(trial.means))


class Probabilistic(Method):
    """The product of the sets' class posteriors, as log odds.

    In each set, a class is a Gaussian about its mean, among features scaled to unit length. Its log-likelihood is then
    a multiple of the cosine, and the multiple comes from the development scores.
    """

    flexible = False

    def fit(self, development: Development) -> Self:
        self.concentrations_ = np.zeros(development.sets)
        for index in range(development.sets):
            cosines = np.concatenate([fold.match(index) for fold in development.folds])
            genuine, impostor = (cosines[kind, None] for kind in (development.genuine, ~development.genuine))
            centre = mean_present(impostor)
            lead, variance = mean_present(genuine) - centre, mean_present((impostor - centre) ** 2)
            self.concentrations_[index] = np.maximum(lead / (variance + 1e-6), 1e-3)[0]
        return self

    def score(self, trial: Trial) -> Floats:
        from scipy.special import logsumexp

        # Each posterior is a likelihood over a constant, so their product is the joint likelihood, normalized.
        cosines = np.dstack([trial.match(index) for index in range(trial.probes.shape[2])])
        logs = np.where(trial.enrolled, np.nan_to_num(cosines) @ self.concentrations_, -np.inf)
        if trial.cohort is not None:  # the rivals are then people at large, who are equally likely in any direction
            return logs
        # Taking the best class's likelihood from the total would leave only rounding error, so it is summed apart.
        is_best = np.arange(trial.classes) == logs.argmax(axis=1, keepdims=True)
        all_but_best = np.where(is_best, -np.inf, logs)
        total = logsumexp(logs, axis=1, keepdims=True)
        others = total + np.log1p(-np.exp(all_but_best - total))
        return logs - np.where(is_best, logsumexp(all_but_best, axis=1, keepdims=True), others)


class Classifier(Method):
    """A classifier of each class against its rivals, on the joined sets scaled to unit length.

    `outputs` takes examples, their labels and probes, and returns a column of scores for each label.
    """

    flexible = False
    scores_in_blocks = False

    def __init__(self, outputs: Callable[[Floats, Ints, Floats], Floats]) -> None:
        self.outputs = outputs

    def score(self, trial: Trial) -> Floats:
        scores = np.full((len(trial.probes), trial.classes), np.nan)
        gallery, probes = _unit(trial.gallery), _unit(trial.probes)
        if not len(probes):
            return scores
        if trial.cohort is None:
            if trial.enrolled.sum() > 1:
                scores[:, trial.enrolled] = self.outputs(gallery, trial.gallery_labels, probes)
            return scores
        rivals = _unit(trial.cohort)
        for label in np.flatnonzero(trial.enrolled):
            examples = np.vstack([rivals, gallery[trial.gallery_labels == label]])
            is_own = np.arange(len(examples)) >= len(rivals)
            scores[:, label] = self.outputs(examples, is_own.astype(int), probes)[:, 1]
        return scores


def svm_outputs(examples: Floats, labels: Ints, probes: Floats) -> Floats:
    """The margins of a linear support vector machine for each label."""
    from sklearn.svm import LinearSVC

    with warnings.catch_warnings(action="ignore"):  # about classes with one scan
        machine = LinearSVC(C=_SVM_PENALTY / len(examples), class_weight="balanced", random_state=0).fit(
            examples, labels
        )
    margins = machine.decision_function(probes)
    return margins if margins.ndim == 2 else np.column_stack([-margins, margins])


def rbf_network_outputs(examples: Floats, labels: Ints, probes: Floats) -> Floats:
    """A Gaussian unit on each example, and a linear output layer fitted by ridge regression."""
    targets = (labels[:, None] == np.unique(labels)).astype(float)
    # Each label weighs the same however many examples it has, so that more of them do not just raise its output.
    ridge = _RIDGE * targets @ targets.sum(axis=0)
    units = np.exp(-squared_distances(examples, examples)) + np.diag(ridge)
    return np.exp(-squared_distances(probes, examples)) @ np.linalg.solve(units, targets)


def _joined(features: Floats) -> Floats:
    scans, levels, sets = features.shape
    return features.reshape(scans, levels * sets).astype(np.float64)


def _unit(features: Floats) -> Floats:
    joined = np.nan_to_num(_joined(features))
    return joined / (np.linalg.norm(joined, axis=1, keepdims=True) + 1e-20)
