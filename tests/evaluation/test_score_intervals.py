from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from facefuse.evaluation import score_intervals
from facefuse.evaluation.score_intervals import differences, intervals
from facefuse.evaluation.shared_comparisons import NotSharedError, shared_comparisons
from facefuse.io.comparisons import Comparisons, Identities
from facefuse.metrics.cost import Costs
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import summarize


def two_systems(rng, people, probes_each=3, lead=0.0, strength=2.5):
    """Each finds other people hard and other pairs alike, and part of their noise is shared."""
    real, claimed = np.indices((people * probes_each, people)).reshape(2, -1)
    probe, real = real, real // probes_each
    ids = Identities(*(pd.Categorical(each).rename_categories(str) for each in (probe, claimed, claimed, real)))
    genuine, shared = real == claimed, rng.normal(size=len(real))

    def system(strength):
        ease, likeness = rng.normal(strength, 0.6, people), rng.normal(0, 0.3, (people, people))
        of_people = np.where(genuine, ease[real], (likeness + likeness.T)[real, claimed])
        return Comparisons("", of_people + 0.6 * shared + 0.7 * rng.normal(size=len(real)), genuine, ids)

    return system(strength + lead), system(strength)


def eer_interval(comparisons):
    scores = Scores(comparisons.scores[comparisons.genuine], comparisons.scores[~comparisons.genuine])
    bounds = intervals(comparisons, scores, summarize(scores), scores.eer_threshold, Costs())
    return bounds["eer_low"], bounds["eer_high"]


def test_equal_systems_differ_at_most_one_time_in_ten():
    rng, names = np.random.default_rng(0), ["accuracy", "eer"]
    found = [differences([two_systems(rng, 20)], names) for _ in range(100)]
    for name in names:
        assert sum(each[name].estimate.as_difference()["significant"] for each in found) <= 10, name


def test_a_stronger_system_is_found():
    found = differences([two_systems(np.random.default_rng(0), 60, lead=1)], ["accuracy", "eer", "min_dcf"])
    assert found["accuracy"].estimate.as_difference()["low"] > 0
    assert found["eer"].estimate.as_difference()["high"] < 0 and found["min_dcf"].estimate.as_difference()["high"] < 0


def test_without_ids_the_interval_is_that_of_independent_comparisons():
    genuine = np.arange(4000) % 2 == 0
    low, high = eer_interval(Comparisons("", np.random.default_rng(0).normal(2.0 * genuine), genuine))
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(0.159 * 0.841 / 4000), rel=0.15)


def test_the_order_of_a_file_does_not_move_an_interval():
    system, _ = two_systems(np.random.default_rng(0), 12)
    rows = np.random.default_rng(0).permutation(len(system.scores))
    for fields in 0, 2, 4:
        ids = [column[rows] for column in system.identities[:fields]]
        ids = [column.reorder_categories(list(column.unique())) for column in ids]
        shuffled = Comparisons("", system.scores[rows], system.genuine[rows], Identities(*ids) if ids else None)
        ordered = replace(system, identities=Identities(*system.identities[:fields]) if fields else None)
        assert eer_interval(shuffled) == eer_interval(ordered), fields


def test_pooling_people_and_sampling_impostors_keep_the_interval(monkeypatch):
    system, _ = two_systems(np.random.default_rng(0), 260, probes_each=1)
    monkeypatch.setattr(score_intervals, "_GROUPS", 260)
    exact = eer_interval(system)
    monkeypatch.undo()
    monkeypatch.setattr(score_intervals, "_IMPOSTORS_COUNTED", 5000)
    assert eer_interval(system) == pytest.approx(exact, abs=0.004)


def test_comparisons_are_matched_by_id_in_any_order():
    first, second = two_systems(np.random.default_rng(0), 5)
    rows = np.random.default_rng(0).permutation(75)[:50]
    part = Comparisons("", second.scores[rows], second.genuine[rows], second.identities.among(rows))
    own, other = shared_comparisons(first, part)
    assert (own.scores.tolist(), other.scores.tolist()) == tuple(
        each.scores[np.sort(rows)].tolist() for each in (first, second)
    )
    with pytest.raises(NotSharedError, match="different labels"):
        shared_comparisons(first, replace(second, genuine=~second.genuine))
