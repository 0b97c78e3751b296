import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import facefuse
from facefuse.metrics.calibration import Policy, bayes_threshold, calibrate
from facefuse.metrics.cost import Costs, dcf, min_dcf
from facefuse.metrics.discard import discard_curve
from facefuse.metrics.identification import Ranking, rank_rates
from facefuse.metrics.open_set import identification_threshold
from facefuse.metrics.rates import Scores
from facefuse.metrics.separation import eer_hull

TIED = st.lists(st.integers(-6, 6).map(lambda value: value / 2), min_size=1, max_size=40).map(np.array)


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer", "hull"),
    [
        ([3.5, 5, 7], [1, 2, 3, 4, 6], 11 / 30, 0.25),
        ([1, 1, 1], [0, 0, 1], 1 / 6, 0.25),
        ([2, 2], [2, 2, 2], 0.5, 0.5),
        ([2], [1], 0, 0),
    ],
)
def test_known_answers(genuine, impostor, eer, hull):
    scores = Scores(genuine, impostor)
    assert (scores.eer, eer_hull(scores)) == pytest.approx((eer, hull))


@given(TIED, TIED)
def test_agreement_with_llreval_and_scikit_learn(genuine, impostor):
    labels, values = np.repeat([1, -1], [len(genuine), len(impostor)]), np.r_[genuine, impostor]
    ours = facefuse.error_rates(labels, values)
    assert [ours["eer_hull"], ours["cllr"], ours["min_cllr"]] == pytest.approx(
        tarnon_2_eer_cllr_mincllr(genuine, impostor), abs=1e-5
    )
    assert ours["auc"] == pytest.approx(roc_auc_score(labels, values))


@given(TIED, TIED)
def test_no_threshold_brings_the_rates_closer(genuine, impostor):
    def gap(threshold):
        return abs((impostor > threshold).mean() - (genuine <= threshold).mean())

    assert gap(Scores(genuine, impostor).eer_threshold) == pytest.approx(min(map(gap, np.arange(-4, 4, 0.25))))


@given(TIED, st.floats(0.001, 0.999))
def test_a_target_fmr_is_never_exceeded(impostor, target):
    assert (impostor > Scores([0], impostor).threshold_at_fmr(target)).mean() <= target + 1e-9


def test_a_failed_comparison_is_a_reject():
    assert Scores([1, 3, np.nan, np.nan], [0, 2, 2.5, np.nan]).rates(2)[:4] == pytest.approx(
        (1 / 3, 1 / 2, 1 / 4, 3 / 4)
    )


def test_too_few_impostors_resolve_no_rate():
    assert np.isnan(Scores([1], np.zeros(99)).fnmr_at_fmr(0.01))
    assert Scores([1], np.zeros(100)).fnmr_at_fmr(0.01) == 0


def test_calibration_recovers_the_true_likelihood_ratio():
    quantiles = norm.ppf(np.linspace(0.0001, 0.9999, 4000))
    assert calibrate(Scores(quantiles[::4] + 2, quantiles)) == pytest.approx((2, -2), abs=0.05)


@pytest.mark.parametrize("prior", [0.5, 0.1, 0.9])
def test_equal_costs_accept_a_posterior_above_one_half(prior):
    rng = np.random.default_rng(0)
    calibration, threshold = Policy(prior=prior).fit(Scores(rng.normal(2, 1, 200), rng.normal(0, 1, 900)))
    ratios = calibration(np.linspace(-3, 5, 500))
    np.testing.assert_array_equal(ratios > threshold, expit(ratios + np.log(prior / (1 - prior))) > 0.5)
    assert bayes_threshold(prior, cost_fa=10) == pytest.approx(threshold + np.log(10))


def test_ties_and_failures_in_ranks():
    scores = np.array([[3, 2, 1], [1, 1, 1], [np.nan] * 3, [1, 2, 3]])
    genuine = np.tile([True, False, False], (4, 1))
    comparisons = scores.ravel(), genuine.ravel(), np.repeat(np.arange(4), 3)
    credit = Ranking(*comparisons).credit(3)
    np.testing.assert_allclose(credit, [[1, 1, 1], [1 / 3, 2 / 3, 1], [0, 0, 0], [0, 0, 1]])
    np.testing.assert_allclose(rank_rates(*comparisons, 3), [1 / 3, 5 / 12, 3 / 4])


def test_the_identification_threshold_allows_for_the_gallery():
    rng = np.random.default_rng(0)
    threshold = identification_threshold(np.sort(rng.normal(size=5000)), 0.01, 30)
    assert 0.002 < (rng.normal(size=(20_000, 30)).max(axis=1) > threshold).mean() < 0.02


@pytest.mark.parametrize("digits", [0, 2, 9])
def test_the_equal_error_point_of_many_scores(digits):
    rng = np.random.default_rng(digits)
    scores = Scores(rng.normal(2, 1, 3000).round(digits), rng.normal(0, 1, 70_000).round(digits))
    matches, misses = scores.errors(np.unique(np.r_[scores.genuine, scores.impostor]))
    closest = np.abs(matches * 3000 - misses * 70_000).argmin()
    assert scores.errors(scores.eer_threshold) == (matches[closest], misses[closest])


WITH_FAILURES = st.tuples(TIED, st.integers(0, 5)).map(lambda drawn: np.r_[drawn[0], [np.nan] * drawn[1]])


def counted_rates(genuine, impostor):
    """FAR and FRR at every threshold that makes a difference."""
    thresholds = np.arange(-3.25, 3.5, 0.5)[:, None]
    return (impostor > thresholds).mean(axis=1), 1 - (genuine > thresholds).mean(axis=1)


@given(WITH_FAILURES, WITH_FAILURES, st.sampled_from([0.01, 0.5, 0.9]), st.sampled_from([1, 10]))
def test_min_dcf_is_the_least_cost_over_all_thresholds(genuine, impostor, prior, cost_fr):
    far, frr = counted_rates(genuine, impostor)
    counted = (prior * cost_fr * frr + (1 - prior) * 2 * far) / min(prior * cost_fr, (1 - prior) * 2)
    scores, costs = Scores(genuine, impostor), Costs(prior, 2, cost_fr)
    assert min_dcf(scores, costs) == pytest.approx(counted.min())
    assert dcf(scores, 0.25, costs) == pytest.approx(counted[7])


@given(WITH_FAILURES, WITH_FAILURES)
def test_tar_is_the_highest_within_the_target_far(genuine, impostor):
    far, frr = counted_rates(genuine, impostor)
    expected = 1 - frr[far <= 0.25].min() if len(impostor) >= 4 else np.nan
    assert Scores(genuine, impostor).tar_at_far(0.25) == pytest.approx(expected, nan_ok=True)


def test_the_discard_curve_of_a_case_on_paper():
    # In order of quality: an error of unknown quality, a match, a tie of an error and a match, and a match.
    scores, quality = np.array([9, 0, 9, 1, 9, np.nan]), np.array([10, np.nan, 20, 20, 30, 5])
    curve = discard_curve(scores, quality, 1.0)
    assert curve.discarded == pytest.approx([0, 0.2, 0.4, 0.8])
    assert curve.fnmr == pytest.approx([2 / 5, 1 / 4, 1 / 3, 0])
    assert curve.partial_area(0.3) == pytest.approx(0.2 * 2 / 5 + 0.1 / 4)
    assert curve.ideal().partial_area(1) == pytest.approx(0.4 + 0.6 * np.log(0.6), abs=1e-3)
    assert np.isnan(discard_curve(scores, quality, np.nan).ideal().partial_area())
