"""A quick, seeded part of scripts/calibration.py: thresholds keep their word, and intervals cover the truth."""

import pytest

from facefuse.runtime.workers import Workers
from scripts.calibration import CASES, INTERVAL_CASES, calibration, coverage, run_case

BY_NAME = {case.name: case for case in (*CASES, *INTERVAL_CASES)}
PAPER = ["concat", "rrw", "mrrw", "flda", "dt-literal", "dt"]


def studies(name, seeds, methods, intervals=False):
    return run_case(BY_NAME[name], range(seeds), methods, Workers(1), intervals)


@pytest.mark.parametrize(
    ("name", "seeds", "methods"),
    [
        ("known people, pure noise", 4, PAPER),
        ("known people", 10, PAPER),
        ("known people, 2 scans train", 16, ["concat", "dt", "score-sum", "probabilistic"]),
        ("known people, costs", 6, ["all"]),
        ("open set", 8, ["concat", "dt", "score-sum", "vote-bayes"]),
        ("new people, FAR 1 %", 8, [*PAPER, "probabilistic", "rbfnn"]),
        ("listed pairs", 8, ["dt", "svm", "rbfnn", "probabilistic"]),
    ],
)
def test_each_method_achieves_the_rates_that_it_states(name, seeds, methods):
    table = calibration(BY_NAME[name], studies(name, seeds, methods))
    assert len(table) >= 2 * len(methods) and (table["used"] <= 1).all(), table[~(table["used"] <= 1)]


def test_lda_keeps_what_new_people_need():
    accuracy = studies("new people, FAR 1 %", 5, ["concat"]).groupby("method")["accuracy"].mean()
    for name in "abc":
        assert accuracy[name] > accuracy[f"{name}-pca"] - 0.07 > 0.4


def test_each_interval_of_each_method_covers_the_truth():
    table = coverage(studies("intervals, one split", 60, ["dt-literal", "score-sum"], intervals=True))
    assert len(table) > 40 and not table["too_low"].any(), table[table["too_low"]]
