import numpy as np
import pytest
from scipy.stats import norm

from facefuse.config.loading import load_config
from facefuse.config.systems import recommended_system
from facefuse.features.face_model import FaceModel
from facefuse.geometry.head_fit import FEATURES, MEANS, OBSERVATION_SIZE, VARIANCES
from facefuse.recognition.confirmation import confirmed
from facefuse.recognition.thresholds import threshold_at_far

IMAGES, WITH_FACE_MODEL = (recommended_system(load_config(preset)) for preset in ("paper", "best"))
NORMAL = norm.ppf((np.arange(2000) + 0.5) / 2000, 5, 2)


@pytest.mark.parametrize(("far", "candidates"), [(0.1, 1), (0.01, 1), (0.01, 30), (0.001, 10_000)])
def test_the_threshold_holds_the_rate_for_normal_scores(far, candidates):
    threshold = threshold_at_far(IMAGES, NORMAL, far, candidates)
    assert far * 0.8 < candidates * norm.sf(threshold, 5, 2) < far * 3


def test_one_person_under_two_names_does_not_raise_it():
    spoilt = np.r_[NORMAL, [40] * 6]
    assert threshold_at_far(IMAGES, spoilt, 0.01, 30) == pytest.approx(threshold_at_far(IMAGES, NORMAL, 0.01, 30), 0.01)


@pytest.mark.parametrize("impostor", [NORMAL - 50, NORMAL[:0], np.zeros(4)])
def test_it_is_never_below_the_face_models(impostor):
    assert threshold_at_far(IMAGES, impostor, 0.01, 100) == pytest.approx(np.log(12.5))
    assert threshold_at_far(WITH_FACE_MODEL, impostor, 0.01, 100) == pytest.approx(np.log(1250))


def test_the_face_model_overrules_only_the_matches_that_it_doubts():
    observations = np.zeros((3, OBSERVATION_SIZE), np.float32)
    observations[:, MEANS], observations[:, VARIANCES] = np.random.default_rng(0).normal(size=(3, FEATURES)), 0.2
    templates = np.vstack([FaceModel.built_in().encode(observations), np.full(2 * FEATURES, np.nan)])
    scores, threshold = confirmed(np.array([5.0, 9.0, 1.0, 6.0]), 3.0, 0.01, observations[:1], templates)
    assert scores[[0, 2, 3]].tolist() == [5, 1, 6] and scores[1] < 0
    assert threshold == pytest.approx(np.log(25))
