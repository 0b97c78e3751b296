"""The classifiers behind `score.Learnt`.

Each `fit` takes (scores, genuine, weights), and an instance is a function of new (comparisons, systems) scores. What it
learnt is plain arrays, so a saved fuser gives the same scores with any version of scikit-learn.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.kernel import kernel

_KERNEL_VALUES_AT_ONCE = 1 << 18
_RULES, _EPOCHS = 4, 12


class Logistic(NamedTuple):
    """The log odds of a logistic regression."""

    slopes: Floats
    offset: float

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """With a mild penalty on the slopes."""
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(C=0.1).fit(scores, genuine, weights)
        return cls(model.coef_[0], float(model.intercept_[0]))

    def __call__(self, scores: Floats) -> Floats:
        return scores @ self.slopes + self.offset


class SupportVectors(NamedTuple):
    """The margin of a support vector machine with a Gaussian kernel."""

    vectors: Floats  # (vectors, systems)
    coefficients: Floats
    offset: float
    gamma: float

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """The kernel is wide, so that a score beyond all the training scores does not fall back towards zero."""
        from sklearn.svm import SVC

        model = SVC(gamma=0.02 / scores.shape[1]).fit(scores, genuine, weights)
        return cls(model.support_vectors_, model.dual_coef_[0], float(model.intercept_[0]), model.gamma)

    def __call__(self, scores: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        blocks = np.array_split(scores, len(scores) * len(self.vectors) // _KERNEL_VALUES_AT_ONCE + 1)
        margins = [
            np.exp(-self.gamma * cdist(block, self.vectors, "sqeuclidean")) @ self.coefficients for block in blocks
        ]
        return np.concatenate(margins) + self.offset


class Perceptron(NamedTuple):
    """The log odds of a perceptron with one hidden layer."""

    hidden_slopes: Floats  # (systems, units)
    hidden_offsets: Floats
    slopes: Floats
    offset: float

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """With eight units, a strong penalty and an early stop."""
        from sklearn.neural_network import MLPClassifier

        model = MLPClassifier((8,), "tanh", solver="lbfgs", alpha=30.0, max_iter=60, random_state=0)
        model.fit(scores, genuine, weights)
        return cls(model.coefs_[0], model.intercepts_[0], model.coefs_[1][:, 0], float(model.intercepts_[1][0]))

    def __call__(self, scores: Floats) -> Floats:
        return np.tanh(scores @ self.hidden_slopes + self.hidden_offsets) @ self.slopes + self.offset


class Mixtures(NamedTuple):
    """The log-likelihood ratio of two Gaussian mixtures. Each array has an item for each of their components."""

    is_genuine: Bools
    shares: Floats
    means: Floats
    whiteners: Floats  # the Cholesky factor of each precision matrix

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """A mixture has up to three components, as far as there are scores for them."""
        from sklearn.mixture import GaussianMixture

        parts = []
        for kind in True, False:
            sample = scores[genuine == kind]
            sample = np.tile(sample, (2, 1)) if len(sample) < 2 else sample
            components = int(np.clip(len(sample) // 150, 1, 3))
            model = GaussianMixture(components, reg_covar=0.05, random_state=0).fit(sample)
            parts.append((np.full(components, kind), model.weights_, model.means_, model.precisions_cholesky_))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __call__(self, scores: Floats) -> Floats:
        logs = np.array(
            [
                np.log(share) + np.log(whitener.diagonal()).sum() - (((scores - mean) @ whitener) ** 2).sum(axis=1) / 2
                for share, mean, whitener in zip(self.shares, self.means, self.whiteners, strict=True)
            ]
        )
        return np.logaddexp.reduce(logs[self.is_genuine]) - np.logaddexp.reduce(logs[~self.is_genuine])


class Trees(NamedTuple):
    """The share of genuine scores in the leaves of classification trees, averaged over the trees."""

    roots: Ints
    # Each has an item for each node. A node's children come after it, and a leaf has 0 for both.
    children: Ints  # (nodes, 2): for a score at or below the threshold, and above it
    systems: Ints
    thresholds: Floats
    shares: Floats

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """One tree. Rising scores never lower its result, which keeps the many pure leaves in order."""
        from sklearn.tree import DecisionTreeClassifier

        model = DecisionTreeClassifier(min_samples_leaf=3, monotonic_cst=[1] * scores.shape[1], random_state=0)
        return cls._joined([model.fit(scores, genuine, weights).tree_])

    @classmethod
    def fit_forest(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """A random forest."""
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(60, min_samples_leaf=3, random_state=0).fit(scores, genuine, weights)
        return cls._joined([each.tree_ for each in model.estimators_])

    @classmethod
    def _joined(cls, trees: Sequence[Any]) -> Self:
        roots, parts = np.cumsum([0, *(tree.node_count for tree in trees[:-1])]), []
        for root, tree in zip(roots, trees, strict=True):
            children = np.column_stack([tree.children_left, tree.children_right])
            children = np.where(children > 0, children + root, 0)
            parts.append((children, np.maximum(tree.feature, 0), tree.threshold, tree.value[:, 0, 1]))
        return cls(roots, *map(np.concatenate, zip(*parts, strict=True)))

    def __call__(self, scores: Floats) -> Floats:
        # Numba checks no bounds, and these arrays may come from a file.
        nodes = np.arange(len(self.children))
        descends = (self.children > nodes[:, None]).all(axis=1) | (self.children == 0).all(axis=1)
        if not (
            descends.all()
            and self.children.shape == (len(self.systems), 2) == (len(self.thresholds), 2) == (len(self.shares), 2)
            and np.isin(np.r_[self.roots, self.children.ravel()], nodes).all()
            and np.isin(self.systems, np.arange(scores.shape[1])).all()
        ):
            raise ValueError("The nodes do not form trees.")
        # scikit-learn sets its thresholds between scores of single precision.
        return _leaf_sums(np.ascontiguousarray(scores, np.float32), *self) / len(self.roots)


@kernel
def _leaf_sums(
    scores: Floats, roots: Ints, children: Ints, systems: Ints, thresholds: Floats, shares: Floats
) -> Floats:
    sums = np.zeros(len(scores))
    for root in roots:
        for row in range(len(scores)):
            node = root
            while children[node, 0]:
                node = children[node, int(scores[row, systems[node]] > thresholds[node])]
            sums[row] += shares[node]
    return sums


class Anfis(NamedTuple):
    """A first-order Sugeno system with Gaussian memberships, and rules from clusters instead of a grid."""

    centres: Floats  # (rules, systems)
    widths: Floats
    consequents: Floats  # (rules, systems + 1)

    @classmethod
    def fit(cls, scores: Floats, genuine: Bools, weights: Floats) -> Self:
        """Hybrid learning: least squares for the consequents, then a gradient step for the memberships."""
        from sklearn.cluster import KMeans

        clusters = KMeans(min(_RULES, len(scores)), n_init=1, random_state=0).fit(scores, sample_weight=weights)
        centres = clusters.cluster_centers_
        widths = np.full_like(centres, 2.0)
        target = np.where(genuine, 1.0, -1.0)
        for epoch in range(_EPOCHS + 1):
            offsets, firing, affine = _layers(scores, centres, widths)
            design = (firing[:, :, None] * affine[:, None]).reshape(len(scores), -1)
            weighted = design.T * weights / len(scores)
            consequents = np.linalg.solve(weighted @ design + 0.01 * np.eye(design.shape[1]), weighted @ target)
            consequents = consequents.reshape(len(centres), -1)
            if epoch == _EPOCHS:
                break
            outputs, output = affine @ consequents.T, design @ consequents.ravel()
            pull = ((weights * (output - target))[:, None] * firing * (outputs - output[:, None]))[..., None]
            gradient = np.array([(pull * offsets / widths).sum(axis=0), (pull * offsets**2).sum(axis=0)])
            gradient *= 0.05 / (np.linalg.norm(gradient) + 1e-12)
            centres, widths = centres - gradient[0], widths * np.exp(-gradient[1])
        return cls(centres, widths, consequents)

    def __call__(self, scores: Floats) -> Floats:
        _, firing, affine = _layers(scores, self.centres, self.widths)
        return (firing * (affine @ self.consequents.T)).sum(axis=1)


def _layers(scores: Floats, centres: Floats, widths: Floats) -> tuple[Floats, Floats, Floats]:
    """Each score's offset from each rule, each rule's share of the firing, and the scores with a column of ones."""
    offsets = (scores[:, None] - centres) / widths
    logs = -0.5 * (offsets**2).sum(axis=2)
    firing = np.exp(logs - logs.max(axis=1, keepdims=True))
    return offsets, firing / firing.sum(axis=1, keepdims=True), np.column_stack([scores, np.ones(len(scores))])


# By the name that a fuser's file gives them.
CLASSIFIERS = {each.__name__: each for each in (Logistic, SupportVectors, Perceptron, Mixtures, Trees, Anfis)}
