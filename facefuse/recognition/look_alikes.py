"""How alike a gallery's own people are, which tells how often strangers from the same population will match them.

The built-in face model expects faces to vary as its simulated people do. Among people who are more alike than that,
its threshold would accept too many strangers, so the enrolled people's scores against one another can raise it.
"""

import numpy as np
from scipy.special import ndtri

from facefuse.arrays import Floats
from facefuse.recognition.channels import Encoded
from facefuse.recognition.recognizer import Recognizer
from facefuse.recognition.system import Templates

_LEAST_PEOPLE = 8  # with fewer, one person who is enrolled under two names would decide the result
_MOST_PEOPLE = 200  # enough for two quantiles, however large the gallery is
_UPPER_QUANTILE = 0.95
_LIGHTER_TAIL = 2.0  # impostor scores thin out faster than a normal curve; tuned on RAP3DF and synthetic faces
_LEAST_FALSE_MATCHES = 0.75  # with so many expected, the scores themselves show where the curve is too cautious


def impostor_scores(recognizer: Recognizer, templates: Templates, scans: Encoded) -> Floats:
    """The scores of each person's first scan against the other people; none if there are too few people."""
    if templates.people < _LEAST_PEOPLE:
        return np.empty(0)
    people = np.linspace(0, templates.people - 1, min(templates.people, _MOST_PEOPLE)).astype(np.int64)
    first_scans = np.unique(templates.labels, return_index=True)[1]
    scores = recognizer.scores(templates.among(people), scans.among(first_scans[people]))
    return scores[~np.eye(len(people), dtype=bool) & ~np.isnan(scores)]


def extrapolated_threshold(impostor: Floats, fmr: float) -> float:
    """The score that about this share of impostors pass, from a normal curve through two quantiles of their scores."""
    if not len(impostor):
        return -np.inf
    median, upper = np.quantile(impostor, [0.5, _UPPER_QUANTILE])
    spread = (upper - median) / ndtri(_UPPER_QUANTILE)
    threshold = median - spread * ndtri(min(_LIGHTER_TAIL * fmr, 1.0))
    if len(impostor) * fmr >= _LEAST_FALSE_MATCHES:
        threshold = min(threshold, np.quantile(impostor, 1 - fmr))
    return float(threshold)
