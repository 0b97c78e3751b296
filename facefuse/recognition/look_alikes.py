"""How alike a gallery's own people are, which tells how often strangers from the same population will match them.

The built-in face model expects faces to vary as its simulated people do. Among people who are more alike than that,
its threshold would accept too many strangers, so the enrolled people's scores against one another can raise it.
"""

import numpy as np

from facefuse.arrays import Floats
from facefuse.recognition.channels import Encoded
from facefuse.recognition.recognizer import Recognizer
from facefuse.recognition.system import Templates

_LEAST_PEOPLE = 8  # with fewer, one person who is enrolled under two names would decide the result
_MOST_PEOPLE = 200  # enough for two quantiles, however large the gallery is


def impostor_scores(recognizer: Recognizer, templates: Templates, scans: Encoded) -> Floats:
    """The sorted scores of each person's first scan against the other people; none among too few people."""
    if templates.people < _LEAST_PEOPLE:
        return np.empty(0)
    people = np.linspace(0, templates.people - 1, min(templates.people, _MOST_PEOPLE)).astype(np.int64)
    first_scans = np.unique(templates.labels, return_index=True)[1]
    scores = recognizer.scores(templates.among(people), scans.among(first_scans[people]))
    return np.sort(scores[~np.eye(len(people), dtype=bool) & ~np.isnan(scores)])
