"""Each score-level and decision-level method against a library called on its own, or a case worked out on paper."""

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import multivariate_normal, zscore
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from facefuse.fusion.registry import METHODS

NAN = np.nan


def fused(name, train, genuine, test, probes=None):
    probes = np.arange(len(test)) if probes is None else np.array(probes)
    method = METHODS[name].make().fit_scores(np.array(train, float), np.array(genuine, bool))
    return method.fuse(np.array(test, float), probes)


# Two systems, with two genuine and two impostor scores each.
#   The first has means 4 and -4 and spread 3 about each, so its z-score is x / 5 and its d′ is 8/3.
#   The second has means 13 and 7 and spread 4 about each, so its z-score is (x - 10) / 5 and its d′ is 3/2.
# The weights are the squares of d′, 64/9 and 9/4, which are as 256 to 81.
RULE_CASE = [[7, 17], [1, 9], [-1, 11], [-7, 3]], [1, 1, 0, 0]


def test_score_sum():
    expected = [(256 * 1 + 81 * 2) / 337, (256 * -2 + 81 * 0) / 337, 1, NAN]
    np.testing.assert_allclose(fused("score-sum", *RULE_CASE, [[5, 20], [-10, 10], [NAN, 15], [NAN, NAN]]), expected)


def test_score_product():
    # The logistic curves are of x / 3 and of (x - 10) / 4, and the curve of log(3) is 3/4.
    test = [[0, 10], [3 * np.log(3), 10 - 4 * np.log(3)], [NAN, 10 + 4 * np.log(3)]]
    expected = [1 / 2, (3 / 4) ** (256 / 337) * (1 / 4) ** (81 / 337), 3 / 4]
    np.testing.assert_allclose(np.exp(fused("score-product", *RULE_CASE, test)), expected)


def simulated(genuine=100, impostor=100):
    """Training scores of two systems on their own scales, their labels, and test scores."""
    rng = np.random.default_rng(0)
    labels = np.arange(genuine + impostor) < genuine
    train = rng.normal(size=(len(labels), 2)) + np.outer(labels, [2, 1])
    test = rng.uniform(-1, 2.5, size=(200, 2))
    return train * [10, 0.1] + [50, -3], labels, test * [10, 0.1] + [50, -3]


def standardized(train, labels, test):
    """What the classifiers see: each system in standard deviations from midway between the two kinds."""
    middle = (train[labels].mean(axis=0) + train[~labels].mean(axis=0)) / 2
    return (train - middle) / train.std(axis=0), (test - middle) / train.std(axis=0)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("score-logistic", LogisticRegression(C=0.1, class_weight="balanced", solver="newton-cholesky")),
        ("score-svm", SVC(gamma=0.01, class_weight="balanced")),
    ],
)
def test_convex_classifiers_equal_scikit_learn(name, reference):
    train, labels, test = simulated(60, 240)
    inputs, new = standardized(train, labels, test)
    expected = reference.fit(inputs, labels).decision_function(new)
    np.testing.assert_allclose(fused(name, train, labels, test), expected, atol=0.005)


def test_score_gmm_is_the_ratio_of_two_normal_densities():
    # So few scores get one component for each kind, whose variances are raised by 0.05.
    train, labels, test = simulated()
    inputs, new = standardized(train, labels, test)
    high, low = (
        multivariate_normal(side.mean(axis=0), np.cov(side.T, bias=True) + 0.05 * np.eye(2)).logpdf(new)
        for side in (inputs[labels], inputs[~labels])
    )
    np.testing.assert_allclose(fused("score-gmm", train, labels, test), high - low, atol=1e-9)


def test_score_mlp_finds_scikit_learns_network_from_another_start():
    train, labels, test = simulated(300, 300)
    inputs, new = standardized(train, labels, test)
    network = MLPClassifier((8,), "tanh", solver="lbfgs", alpha=30, max_iter=2000, random_state=1).fit(inputs, labels)
    expected = logit(network.predict_proba(new)[:, 1])
    np.testing.assert_allclose(fused("score-mlp", train, labels, test), expected, atol=0.1)


def test_score_forest_is_near_a_larger_forest_of_scikit_learn():
    train, labels, test = simulated()
    expected = RandomForestClassifier(300, min_samples_leaf=3, random_state=1).fit(train, labels).predict_proba(test)
    # Sixty trees, each with a spread of at most 0.5, have a mean within about 0.05 of the limit.
    assert np.abs(fused("score-forest", train, labels, test) - expected[:, 1]).mean() < 0.04


def test_score_tree():
    # A leaf holds at least three scores, so the leaves are 1 to 3, 4 to 6 and 7 to 9. The middle one has one of the
    # four genuine scores and two of the five impostors: (1/4) / (1/4 + 2/5) = 5/13.
    train, genuine = [[1], [1], [1], [5], [5], [5], [9], [9], [9]], [0, 0, 0, 0, 1, 0, 1, 1, 1]
    np.testing.assert_allclose(fused("score-tree", train, genuine, [[2], [5], [8]]), [0, 5 / 13, 1])


def test_score_anfis():
    # The scores are -1 and 1 as they stand, and so are the targets. If the two rules fired equally everywhere, they
    # would be ridge regression; since they fire near their own scores, they fit the targets a little better still.
    train, genuine = [[-1]] * 10 + [[1]] * 10, [0] * 10 + [1] * 10
    ridge = Ridge(alpha=0.01 * 4 * len(train)).fit(train, zscore(genuine)).predict([[-1], [1]])
    np.testing.assert_allclose(fused("score-anfis", train, genuine, [[-1], [1]]), ridge, atol=0.02)
    # Genuine where the two systems agree: no straight line can tell, but one rule for each corner can.
    corners = [[1, 1], [-1, -1], [1, -1], [-1, 1]]
    assert (np.sign(fused("score-anfis", corners * 5, [1, 1, 0, 0] * 5, corners)) == [1, 1, -1, -1]).all()


# Three systems whose scores are 0 or 1, so that each has the threshold 0.5, and votes as it scores.
VOTE_CASE = (
    [[1, 1, 1], [1, 1, 1], [1, 1, 0], [1, 0, 1], [0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 0, 0]],
    [1, 1, 1, 1, 0, 0, 0, 0],
)
BALLOTS = [[1, 1, 1], [1, 0, 1], [0, 1, 0], [0, 0, 0], [1, NAN, 0], [NAN, 1, NAN]]
# With half a vote added to each count, the chance that each system accepts is 0.9, 0.7 and 0.7 for a genuine claim,
# and 0.3, 0.1 and 0.3 for an impostor. These are the chances of each ballot, if the systems are independent.
IF_GENUINE = np.array([0.9 * 0.7 * 0.7, 0.9 * 0.3 * 0.7, 0.1 * 0.7 * 0.3, 0.1 * 0.3 * 0.3, 0.9 * 0.3, 0.7])
IF_IMPOSTOR = np.array([0.3 * 0.1 * 0.3, 0.3 * 0.9 * 0.3, 0.7 * 0.1 * 0.7, 0.7 * 0.9 * 0.7, 0.3 * 0.7, 0.1])
VOTE_ANSWERS = {
    "vote-majority": [1, 2 / 3, 1 / 3, 0, 1 / 2, 1],
    "vote-and": [1, 0, 0, 0, 0, 1],
    "vote-or": [1, 1, 1, 0, 1, 1],
    "vote-bayes": np.log(IF_GENUINE / IF_IMPOSTOR),
    # How often each ballot was seen in training, and one more ballot shared out by those chances.
    "vote-bks": np.log((IF_GENUINE + np.array([2, 1, 0, 0, 0, 0])) / (IF_IMPOSTOR + np.array([0, 0, 0, 2, 0, 0]))),
}


@pytest.mark.parametrize("name", VOTE_ANSWERS)
def test_votes(name):
    np.testing.assert_allclose(fused(name, *VOTE_CASE, BALLOTS), VOTE_ANSWERS[name])


def test_vote_borda():
    # The first probe's candidates have the ranks 3, 2, 1 and 1, 3, 2 from the bottom. The second's tie in the first
    # system and have the ranks 2, 1 in the other. A rank r among n is worth (r - 1/2) / n.
    test = [[9, 1], [5, 30], [2, 20], [4, 8], [4, 7]]
    expected = [(5 + 1) / 12, (3 + 5) / 12, (1 + 3) / 12, (2 + 3) / 8, (2 + 1) / 8]
    np.testing.assert_allclose(fused("vote-borda", *RULE_CASE, test, probes=[0, 0, 0, 1, 1]), expected)
