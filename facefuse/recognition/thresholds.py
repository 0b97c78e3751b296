"""The thresholds of models and galleries, and of an experiment's system that had no training scans to set one on."""

from statistics import NormalDist

import numpy as np

from facefuse.arrays import Floats
from facefuse.features.face_model import FaceModel
from facefuse.fusion.specification import FACE_MODEL, SystemSpec
from facefuse.metrics.calibration import Policy, bayes_threshold

# These settings were tuned on real Kinect scans (RAP3DF) and synthetic faces.
_FEWEST_ABOVE = 3  # a quantile needs so many scores above it
_LIGHTER_TAIL = 1.5  # impostor scores thin out faster than the normal curve through their middle


def threshold_at_far(spec: SystemSpec, impostor: Floats, far: float, candidates: int) -> float:
    """The ratio above which this share of other people's scans matches any of so many candidates.

    It is read from the sorted impostor scores, if there are any. Clean scans put those far below zero, where a noisier
    sensor's are not. So it is never below the face model's: for so many candidates if the system has it, or for one.
    """
    least = FaceModel.built_in().threshold(far, candidates if FACE_MODEL in spec.sets else 1)
    if len(impostor) < 2:
        return least
    fmr = far / max(candidates, 1)
    rarest = min(max(_FEWEST_ABOVE / len(impostor), min(fmr, 0.01)), 0.1)
    of_tail = _on_normal_curve(impostor, min(10 * rarest, 0.2), rarest, fmr)
    # One person who is enrolled under two names would decide the tail, but not this.
    of_middle = _on_normal_curve(impostor, 0.5, 0.05, min(_LIGHTER_TAIL * fmr, 0.5))
    return max(min(of_tail, of_middle), least)


def untrained_threshold(spec: SystemSpec, policy: Policy, candidates: int = 1) -> float:
    """Without training, only the face model's scores have a known meaning. For any other system it is NaN."""
    if spec.sets != (FACE_MODEL,):
        return np.nan
    if policy.far:
        return FaceModel.built_in().threshold(policy.far, candidates)
    return bayes_threshold(*policy.costs)


def _on_normal_curve(scores: Floats, common: float, rare: float, wanted: float) -> float:
    """The score with the `wanted` share above it, on the normal curve through those with these two shares above."""
    low, high = _exceeded_by(scores, common), _exceeded_by(scores, rare)
    z_common, z_rare, z_wanted = (-NormalDist().inv_cdf(share) for share in (common, rare, wanted))
    return high + (high - low) * (z_wanted - z_rare) / (z_rare - z_common)


def _exceeded_by(scores: Floats, share: float) -> float:
    """A quantile of sorted scores, in constant time."""
    index, fraction = divmod((1 - share) * (len(scores) - 1), 1)
    below, above = scores[int(index)], scores[min(int(index) + 1, len(scores) - 1)]
    return float(below + fraction * (above - below))
