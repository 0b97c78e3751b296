"""The built-in face model confirms the matches of a pipeline that lacks it.

A pipeline that is learnt on one sensor takes another sensor's traits for identity, so that everyone scanned with that
sensor looks like one person to it. The face model's ratios hold for any sensor, and it seldom doubts a true match.
"""

from dataclasses import replace

import numpy as np

from facefuse.arrays import Floats
from facefuse.config.schema import Config
from facefuse.faces.descriptors import FACE_MODEL_DESCRIPTOR
from facefuse.faces.face import Face
from facefuse.faces.options import RenderOptions
from facefuse.features.face_model import FaceModel
from facefuse.fusion.specification import FACE_MODEL, SystemSpec

_WHOLE_HEAD_MM = 170.0


def needs_confirmation(config: Config, spec: SystemSpec) -> bool:
    """Whether the system sees only images of shape. Colour, or a user's descriptor, may know more than the model."""
    is_of_shape = all(name in config.images and name not in spec.appearance for name in spec.sets)
    return is_of_shape and config.preprocess.find_face


def with_face_model(options: RenderOptions) -> RenderOptions:
    """The options, making the face model's set too. It sees the whole head, whatever the pipeline's crop and ratio."""
    whole_head = FACE_MODEL_DESCRIPTOR._replace(function=_observation_of_whole_head)
    return options._replace(descriptors={FACE_MODEL: whole_head, **options.descriptors})


def confirmed(
    scores: Floats, threshold: float, far: float, observation: Floats, templates: Floats
) -> tuple[Floats, float]:
    """One probe's scores and threshold, once the face model has had to hold `far` among the people who match.

    A match that it doubts gets its score. It has no doubt where the probe's observation or a template is NaN.
    """
    model, matching = FaceModel.built_in(), np.flatnonzero(scores > threshold)
    own = model.compare(model.encode(observation), templates[matching])[0]
    least = model.threshold(far, int(np.count_nonzero(~np.isnan(own))))
    scores = scores.copy()
    scores[matching] = np.where(own <= least, own, scores[matching])
    return scores, max(threshold, least)


def _observation_of_whole_head(face: Face) -> Floats:
    whole = replace(face, options=face.options._replace(crop_mm=_WHOLE_HEAD_MM), ratio=100.0)
    return np.asarray(FACE_MODEL_DESCRIPTOR.function(whole))
