"""A tree small enough to work out on paper.

Two classes have means of -1 and +1 on every component of two sets, A and B. Four probes, two of each class:

            level 1                    level 2
    A   -1.5 -0.5  0.5  1.5        -3    1   -1    3
    B    1   -3    3   -1          -3    1   -1    3

Level 1. A has a within-class variance of 1/4, so its trace is 4 and its accuracy 1. B has 4: a trace of 1/4 and an
accuracy of 1/2. So nTrace is (1, 1/16), w is (1, 9/32), and the shares are (32/41, 9/41). The parallel node's values
are (-39, -43, 43, 39) / 41, with a variance of 4 / 41², so its nTrace is 41² / 16 = 105.06, and its accuracy is 1.
It wins. Level 2. Every node has an nTrace of 1 and an accuracy of 1/2. Eq. 7 gives 1/2, and Eq. 8 gives 1, so as
published the serial node wins; it cannot raise an accuracy that is 1 already, and is dropped.
"""

import numpy as np
import pytest

from facefuse.fusion.columns import Columns
from facefuse.fusion.feature import by_squared_lead
from facefuse.fusion.nearest_mean import NearestMean
from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Development, Fit, Trial

LABELS = np.array([0, 0, 1, 1])
PROBES = np.array([[[-1.5, -0.5, 0.5, 1.5], [1, -3, 3, -1]], [[-3, 1, -1, 3], [-3, 1, -1, 3]]], np.float32).transpose(
    2, 0, 1
)
GALLERY = np.array([-1, 1], np.float32)[:, None, None] * np.ones((2, 2), np.float32)


def development_of(folds, labels):
    fit = Fit(np.concatenate([fold.probes for fold in folds]), np.arange(len(labels)))
    return Development(folds, fit.rows, labels, fit.rows, [fit] * len(folds), fit)


def development():
    return development_of([Trial(GALLERY, np.arange(2), 2, PROBES)], LABELS)


def test_the_published_tree():
    tree = Tree(literal=True).fit(development())
    first, second = tree.levels("AB")
    assert (first["node"], first["kept"], second["node"], second["kept"]) == (
        "parallel(A+B)",
        True,
        "serial(A+B)",
        False,
    )
    assert [first["weight_A"], first["weight_B"], first["mcc"], second["mcc"]] == pytest.approx(
        [32 / 41, 9 / 41, 41**2 / 16, 1], rel=1e-4
    )
    fused = tree.transform(PROBES)[:, 0]
    np.testing.assert_allclose(fused * np.sign(fused[-1]), np.array([-39, -43, 43, 39]) / 41, rtol=1e-5)


def test_our_tree_weighs_a_serial_node_by_its_accuracy_and_goes_by_margin():
    first, second = Tree().fit(development()).levels("AB")
    assert second["mcc"] == pytest.approx(0.5)
    # The other class is 78/41 farther than the own for two probes, and 2 for the others. One rival has unit spread.
    assert first["yardstick"] == pytest.approx((np.tanh(78 / 41 / 3) + np.tanh(2 / 3)) / 2, rel=1e-5)


def test_missing_values_rescale_drop_and_fall_back():
    parallel, original, serial_part = [0.5, 0.3, 0.2], [1, 0, 0], [1, 0, 0]
    columns = Columns(
        np.zeros(3, int),
        np.array([parallel, original, serial_part]),
        np.array([parallel, [0.5, 0.25, 0.25], [0, 0, 0]]),
    )
    np.testing.assert_allclose(
        columns.values(np.array([[[10, 20, 40]], [[np.nan, 20, 40]]])), [[19, 10, 10], [28, 30, np.nan]], rtol=1e-6
    )


def test_class_means_are_fused_as_the_probe_is():
    columns = Columns(np.arange(2), np.full((2, 2), 0.5), np.zeros((2, 2)))
    assert columns.cosine(np.array([[[np.nan, 1], [np.nan, 2]]]), np.array([[[50.0, 1], [-50, 2]]]))[
        0, 0
    ] == pytest.approx(1)


@pytest.mark.parametrize("classes", [3, 16, 21])
def test_a_node_is_judged_by_the_nearest_fused_mean(classes):
    rng = np.random.default_rng(classes)
    labels = np.tile(np.arange(classes), 4)
    galleries = rng.normal(size=(2, classes, 1, 2)).astype(np.float32)
    probes = (galleries[:, labels] + rng.normal(0, 0.3, (2, len(labels), 1, 2))).astype(np.float32)
    probes[:, ::3, :, 0] = np.nan
    folds = [Trial(each, np.arange(classes), classes, own) for each, own in zip(galleries, probes, strict=True)]
    judge = NearestMean(development_of(folds, np.tile(labels, 2)))
    parallel_then_serial = Columns(np.zeros(3, int), np.array([[0.7, 0.3], [1, 0], [0, 1]]), np.zeros((3, 2)))
    gaps = np.nan_to_num(probes[:, :, None, 0] - galleries[:, None, :, 0])
    distances = np.abs(gaps @ [0.7, 0.3]), np.linalg.norm(gaps, axis=3)
    expected = [(each.argmin(axis=2) == labels).mean() for each in distances]
    np.testing.assert_allclose(judge.accuracies(parallel_then_serial, np.array([0, 1, 3])), expected)


def test_equation_9():
    given = development()
    given.accuracies = np.array([0.95, 0.72, 0.8])
    np.testing.assert_allclose(by_squared_lead(given), [2.5**2, 0.2**2, 1])
