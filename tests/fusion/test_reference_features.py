"""Each feature-level and sensor-level rival of the tree, against libraries called on their own or a case on paper."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import fractional_matrix_power, orthogonal_procrustes
from scipy.optimize import minimize
from scipy.special import logit, softmax
from sklearn.covariance import LedoitWolf
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.preprocessing import StandardScaler, normalize

from facefuse.fusion.registry import METHODS
from facefuse.fusion.sensor import Standardizer
from facefuse.fusion.trials import Development, Fit, Trial
from tests.support import classes, cli, results, write_tables

PEOPLE, LEVELS, SETS, EACH = 8, 4, 3, 5
LABELS = np.repeat(np.arange(PEOPLE), EACH)
GENUINE = LABELS[:, None] == np.arange(PEOPLE)


def simulated():
    """A gallery, development probes and test probes, each as (scans, levels, sets) with the labels `LABELS`."""
    rng = np.random.default_rng(0)
    people = rng.normal(size=(PEOPLE, LEVELS, SETS)) * [1.2, 4, 0.7]
    return (people[LABELS] + rng.normal(size=(3, len(LABELS), LEVELS, SETS))).astype(np.float32)


GALLERY, HELD_OUT, PROBES = simulated()
MEANS = np.dstack([NearestCentroid().fit(GALLERY[..., index], LABELS).centroids_ for index in range(SETS)])


def development():
    fit = Fit(GALLERY, np.arange(len(LABELS)))
    return Development([Trial(GALLERY, LABELS, PEOPLE, HELD_OUT)], fit.rows, LABELS, fit.rows, [fit], fit)


def scores_of(name):
    return METHODS[name].make().fit(development()).score(Trial(GALLERY, LABELS, PEOPLE, PROBES))


def joined(features):
    return np.hstack([features[..., index] for index in range(SETS)]).astype(float)


def cosines(features):
    """(scans, people, sets)."""
    return np.dstack([cosine_similarity(features[..., index], MEANS[..., index]) for index in range(SETS)])


def accuracies():
    nearest = KNeighborsClassifier(1, metric="cosine")
    return np.array([nearest.fit(MEANS[..., s], range(PEOPLE)).score(HELD_OUT[..., s], LABELS) for s in range(SETS)])


def traces():
    """For each set, the sum over its components of what a person's mean explains over what it leaves."""
    total = np.zeros(SETS)
    for level, index in np.ndindex(LEVELS, SETS):
        own_mean, value = MEANS[LABELS, level, index, None], HELD_OUT[:, level, index]
        explained = LinearRegression(fit_intercept=False, positive=True).fit(own_mean, value).predict(own_mean)
        total[index] += np.sum(explained**2) / np.sum((value - explained) ** 2)
    return total


def test_concat_is_the_cosine_of_the_joined_sets():
    np.testing.assert_allclose(scores_of("concat"), cosine_similarity(joined(PROBES), joined(MEANS)), atol=1e-5)


WEIGHTS = {
    "sum": lambda: np.ones(SETS),
    "rrw": accuracies,
    "mrrw": lambda: (10 * accuracies() - int(10 * accuracies().min())) ** 2,
    "flda": traces,
}


@pytest.mark.parametrize("name", WEIGHTS)
def test_weighted_sums(name):
    assert len(set(accuracies())) == SETS, "the case must tell the weights apart"
    weights = WEIGHTS[name]()
    np.testing.assert_allclose(scores_of(name), cosine_similarity(PROBES @ weights, MEANS @ weights), atol=1e-5)


@pytest.mark.parametrize("name", ["pls", "cca"])
def test_paired_variates_are_a_procrustes_fit(name):
    # Adding each variate to its partner is turning one set to agree best with the other, and adding them.
    # CCA first whitens each set.
    means, probes = np.zeros((PEOPLE, LEVELS)), np.zeros((len(PROBES), LEVELS))
    for index in np.argsort(-accuracies()):
        own = MEANS[..., index].astype(float)
        turn = fractional_matrix_power(LedoitWolf().fit(own).covariance_, -0.5) if name == "cca" else np.eye(LEVELS)
        if means.any():
            turn = turn @ orthogonal_procrustes((own - own.mean(axis=0)) @ turn, means - means.mean(axis=0))[0]
        means += own @ turn
        probes += PROBES[..., index] @ turn
    np.testing.assert_allclose(scores_of(name), cosine_similarity(probes, means), atol=1e-4)


def test_probabilistic_is_the_product_of_the_posteriors():
    seen = cosines(HELD_OUT).astype(float)
    slopes = (seen[GENUINE].mean(axis=0) - seen[~GENUINE].mean(axis=0)) / seen[~GENUINE].var(axis=0)
    product = softmax(cosines(PROBES) * slopes, axis=1).prod(axis=2)
    np.testing.assert_allclose(scores_of("probabilistic"), logit(normalize(product, "l1")), atol=1e-3)


def test_svm_minimizes_the_squared_hinge_loss_of_each_person_against_the_rest():
    examples, probes = (np.c_[normalize(joined(part)), np.ones(len(part))] for part in (GALLERY, PROBES))

    def cost(weights, sides):
        return weights @ weights / 2 + 15 * np.mean(np.maximum(1 - sides * (examples @ weights), 0) ** 2)

    planes = [minimize(cost, np.zeros(examples.shape[1]), (np.where(own, 1, -1),)).x for own in GENUINE.T]
    np.testing.assert_allclose(scores_of("svm"), probes @ np.transpose(planes), atol=1e-3)


def test_rbfnn_is_kernel_ridge_regression():
    network = KernelRidge(alpha=0.5 * EACH, kernel="rbf", gamma=1).fit(normalize(joined(GALLERY)), GENUINE * 1.0)
    np.testing.assert_allclose(scores_of("rbfnn"), network.predict(normalize(joined(PROBES))), atol=1e-6)


def test_two_level_sums_the_sets_and_the_tree_by_their_squared_d_prime():
    # The tree has its own case on paper, in test_tree.py.
    tree_held_out = METHODS["dt"].make().fit(development()).development_scores(development())
    seen = np.dstack([cosines(HELD_OUT), tree_held_out])
    asked = np.dstack([cosines(PROBES), scores_of("dt")])
    genuine, impostor = seen[GENUINE], seen[~GENUINE]
    weights = (genuine.mean(axis=0) - impostor.mean(axis=0)) ** 2 / (genuine.var(axis=0) + impostor.var(axis=0))
    z_scores = StandardScaler().fit(seen.reshape(-1, SETS + 1)).transform(asked.reshape(-1, SETS + 1))
    np.testing.assert_allclose(scores_of("two-level").ravel(), np.average(z_scores, 1, weights), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"), [("sensor-sum", [[3, 1], [-1, 0]]), ("sensor-concat", [[1, 1, 2], [-1, 0, 0]])]
)
def test_sensor_level_merging_on_paper(name, expected):
    # The first set has the means 2 and 10, and offsets of 1 and 7, whose root mean square is 5.
    # The second has the mean 102 and the spread 2. An empty cell gets the mean.
    training = np.array([[1.0, 3], [3, 17]]), np.array([[100.0], [104]])
    new = np.array([[7, 15], [-3, np.nan]]), np.array([[106.0], [102]])
    standardized = [Standardizer.fit(seen)(values) for seen, values in zip(training, new, strict=True)]
    np.testing.assert_allclose(METHODS[name].merge(standardized), expected)


@pytest.mark.parametrize(("name", "merge"), [("sensor-sum", sum), ("sensor-concat", np.hstack)])
def test_sensor_level_fusion_equals_one_table_that_was_merged_beforehand(name, merge):
    sets, labels = classes(widths=(12, 12), spread=(0.8, 0.6))
    sets[1] = 1000 * sets[1] + 50
    write_tables(sets, labels, f"methods: [{name}]")
    cli("evaluate", "--set", "protocol.repeats=1", "-o", "fused")
    train = pd.read_csv("fused/assignments.csv").query("role == 'train'")["scan"].str[1:].astype(int)
    scalers = [StandardScaler().fit(values[train]) for values in sets]
    scaled = [(values - each.mean_) / np.sqrt(each.var_.mean()) for values, each in zip(sets, scalers, strict=True)]
    write_tables([merge(scaled)], labels, "methods: [concat]")
    cli("evaluate", "--set", "protocol.repeats=1", "-o", "merged")
    columns = ["accuracy", "eer", "threshold", "fmr", "fnmr", "promised_fmr"]
    assert results("fused").loc[name, columns].tolist() == pytest.approx(
        results("merged").loc["a", columns].tolist(), abs=1e-4
    )
