"""The threshold of a system that had no training scans to set one on."""

import numpy as np

from facefuse.features.face_model import FaceModel
from facefuse.fusion.specification import FACE_MODEL, SystemSpec
from facefuse.metrics.calibration import Policy, bayes_threshold


def untrained_threshold(spec: SystemSpec, policy: Policy, candidates: int = 1) -> float:
    """Without training, only the face model's scores have a known meaning. For any other system it is NaN."""
    if spec.sets != (FACE_MODEL,):
        return np.nan
    if policy.far:
        return FaceModel.built_in().threshold(policy.far, candidates)
    return bayes_threshold(*policy.costs)
