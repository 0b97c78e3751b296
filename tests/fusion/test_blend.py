"""Shape and appearance together."""

import numpy as np
import pytest

from facefuse.fusion.blend import Blend


def simulated(leads, seed, count=40_000):
    """Independent normal scores, of which every tenth row is genuine."""
    genuine = np.arange(count) % 10 == 0
    return np.random.default_rng(seed).normal(size=(count, len(leads))) + np.outer(genuine, leads), genuine


def fitted(scores, genuine, appearance=()):
    blend = Blend()
    blend._appearance, blend.matchers_ = appearance, ("cosine",)
    return blend.fit_scores(scores, genuine)


def fused(blend, scores):
    return blend.fuse(scores, np.arange(len(scores)))


def test_a_comparison_without_pictures_gets_the_score_of_shape_alone():
    scores, genuine = simulated([3, 1, 2, 1], 0)
    scores[::3, 2:] = np.nan
    both, shape = fitted(scores, genuine, [2, 3]), fitted(scores[:, :2], genuine)
    np.testing.assert_allclose(fused(both, scores)[::3], fused(shape, scores[:, :2])[::3], atol=1e-12)


@pytest.mark.parametrize("present", [[0], [0, 1], [0, 2], [0, 1, 2], [1, 2]])
def test_scores_are_on_one_scale_of_evidence_whatever_is_present(present):
    leads = np.array([3.0, 2.0, 1.0])
    blend, (scores, _) = fitted(*simulated(leads, 0), [1, 2]), simulated(leads, 1, 200)
    scores[:, np.setdiff1d(range(3), present)] = np.nan
    log_ratios = np.nansum(leads * (scores - leads / 2), axis=1)
    at_zero, at_three = fused(blend, np.array([[1.5, np.nan, np.nan], [2.5, np.nan, np.nan]]))
    assert 3 * (fused(blend, scores) - at_zero) / (at_three - at_zero) == pytest.approx(log_ratios, abs=0.45)


def test_appearance_that_no_training_scan_had_is_ignored():
    scores, genuine = simulated([3, 2], 0)
    blend = fitted(np.column_stack([scores[:, 0], np.full(len(scores), np.nan)]), genuine, [1])
    np.testing.assert_allclose(fused(blend, scores), fused(fitted(scores[:, :1], genuine), scores[:, :1]), atol=1e-9)
