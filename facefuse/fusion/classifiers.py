"""The models behind `score.Learnt`. Each takes (scores, genuine, weights), and returns a function of new scores."""

from collections.abc import Callable

import numpy as np

from facefuse.arrays import Bools, Floats

Model = Callable[[Floats], Floats]


def logistic(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The log odds of a logistic regression."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=0.1).fit(scores, genuine, weights).decision_function


def svm(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The margin of a support vector machine with a Gaussian kernel."""
    from sklearn.svm import SVC

    # A wide kernel, so that a score beyond all the training scores does not fall back towards zero.
    return SVC(gamma=0.02 / scores.shape[1]).fit(scores, genuine, weights).decision_function


def mlp(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The log odds of a perceptron with one hidden layer."""
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier((8,), "tanh", solver="lbfgs", alpha=30.0, max_iter=60, random_state=0)
    model.fit(scores, genuine, weights)
    return lambda new: _log_odds(model.predict_proba(new)[:, 1])


def gmm(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The log-likelihood ratio of two Gaussian mixtures."""
    from sklearn.mixture import GaussianMixture

    def density(sample: Floats) -> Model:
        sample = np.tile(sample, (2, 1)) if len(sample) < 2 else sample
        components = int(np.clip(len(sample) // 150, 1, 3))
        return GaussianMixture(components, reg_covar=0.05, random_state=0).fit(sample).score_samples

    high, low = density(scores[genuine]), density(scores[~genuine])
    return lambda new: high(new) - low(new)


def tree(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The share of genuine scores in the leaf of a classification tree."""
    from sklearn.tree import DecisionTreeClassifier

    # Rising scores never lower the result, which keeps the many pure leaves in order.
    model = DecisionTreeClassifier(min_samples_leaf=3, monotonic_cst=[1] * scores.shape[1], random_state=0)
    model.fit(scores, genuine, weights)
    return lambda new: model.predict_proba(new)[:, 1]


def forest(scores: Floats, genuine: Bools, weights: Floats) -> Model:
    """The share of genuine scores in the leaves of a random forest, averaged over its trees."""
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(60, min_samples_leaf=3, random_state=0).fit(scores, genuine, weights)
    return lambda new: model.predict_proba(new)[:, 1]


def anfis(scores: Floats, genuine: Bools, weights: Floats, rules: int = 4, epochs: int = 12) -> Model:
    """A first-order Sugeno system with Gaussian memberships, and rules from clusters instead of a grid.

    Hybrid learning: least squares for the consequents, then a gradient step for the memberships.
    """
    from sklearn.cluster import KMeans

    clusters = KMeans(min(rules, len(scores)), n_init=1, random_state=0).fit(scores, sample_weight=weights)
    centres = clusters.cluster_centers_
    widths = np.full_like(centres, 2.0)
    target = np.where(genuine, 1.0, -1.0)

    def layers(inputs: Floats) -> tuple[Floats, Floats, Floats]:
        offsets = (inputs[:, None] - centres) / widths
        logs = -0.5 * (offsets**2).sum(axis=2)
        firing = np.exp(logs - logs.max(axis=1, keepdims=True))
        return offsets, firing / firing.sum(axis=1, keepdims=True), np.column_stack([inputs, np.ones(len(inputs))])

    for epoch in range(epochs + 1):
        offsets, firing, affine = layers(scores)
        design = (firing[:, :, None] * affine[:, None]).reshape(len(scores), -1)
        weighted = design.T * weights / len(scores)
        consequents = np.linalg.solve(weighted @ design + 0.01 * np.eye(design.shape[1]), weighted @ target)
        consequents = consequents.reshape(len(centres), -1)
        if epoch == epochs:
            break
        outputs, output = affine @ consequents.T, design @ consequents.ravel()
        pull = ((weights * (output - target))[:, None] * firing * (outputs - output[:, None]))[..., None]
        gradient = np.array([(pull * offsets / widths).sum(axis=0), (pull * offsets**2).sum(axis=0)])
        gradient *= 0.05 / (np.linalg.norm(gradient) + 1e-12)
        centres, widths = centres - gradient[0], widths * np.exp(-gradient[1])

    def model(new: Floats) -> Floats:
        _, firing, affine = layers(new)
        return (firing * (affine @ consequents.T)).sum(axis=1)

    return model


def _log_odds(probability: Floats) -> Floats:
    return np.log((probability + 1e-15) / (1 - probability + 1e-15))
