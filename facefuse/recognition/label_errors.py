"""Find the scans that have another person's label, and the people who have two labels."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.extractors import PcaLda
from facefuse.features.face_model_extractor import FaceModelExtractor
from facefuse.features.folds import scans_by_person
from facefuse.fusion.matchers import cosine
from facefuse.fusion.sensor import Standardizer
from facefuse.fusion.specification import TrainingSettings
from facefuse.metrics.calibration import Calibration
from facefuse.recognition.rivals import LabelledScans, Rivals
from facefuse.runtime.workers import Workers

# These are natural-log likelihood ratios, set on real Kinect scans (RAP3DF) and synthetic faces.
_LEAD = 8.0  # of another person over the scan's own, for the label to be called wrong
_ABSENT = -6.0  # stands for the scan's true person, who may not be in the dataset
_SAME_PERSON = 2.5  # the scores of one label's scans against another must add up to this
_ABOVE_RUNNERS_UP = 4.0  # and stand out by this, which matters among many people, or people who are alike
_QUARTILES_APART = 1.35  # standard deviations

LEAST_REPEATED_PEOPLE = 5  # with two rows or more, for feature tables to show how one person varies


class Suspicion(NamedTuple):
    """A scan that seems to be of another person."""

    scan: int
    other: int  # a scan of that person
    score: float  # the higher, the surer


class LabelErrors(NamedTuple):
    """For a wrong label, the score is the other person's lead. Two labels of one person are given by a scan of each."""

    wrong_labels: list[Suspicion]
    same_people: list[Suspicion]


def errors_among_faces(observations: Floats, labels: Ints, workers: Workers) -> LabelErrors:
    """By the face model, adapted to these scans. Each must have a face."""
    scans = LabelledScans(observations, _without_gaps(labels), FaceModelExtractor)
    return _errors(scans.labels, lambda trusted: scans.rivals(trusted, workers))


def errors_among_features(tables: Mapping[str, Floats], labels: Ints, workers: Workers) -> LabelErrors:
    """By PCA+LDA of the tables side by side. `LEAST_REPEATED_PEOPLE` must have two rows or more."""
    data = np.hstack([Standardizer.fit(table)(table) / np.sqrt(table.shape[1]) for table in tables.values()])
    scans = LabelledScans(data, _without_gaps(labels), _CosineOfLda)
    return _errors(scans.labels, lambda trusted: _calibrated(scans.rivals(trusted, workers)))


class _CosineOfLda(PcaLda):
    def __init__(self) -> None:
        usual = TrainingSettings()
        super().__init__(usual.components, usual.shrinkage, for_new_people=True)

    def statistics(self, data: Floats) -> Floats:
        return self.transform(data)

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        return cosine(probes, templates)


def _errors(labels: Ints, rivals_among: Callable[[Bools], Rivals]) -> LabelErrors:
    """`rivals_among` gives likelihood ratios against templates of the scans that are trusted."""
    if not labels.any():
        return LabelErrors([], [])
    rivals = rivals_among(np.ones(len(labels), bool))
    # A scan under the wrong label spoils that template, and puts the right scans under suspicion too.
    trusted = ~((_leads(rivals) > _LEAD) & (rivals.scores > 0))
    if not trusted.all() and trusted.mean() > 0.5:
        rivals = rivals_among(trusted)

    scans_of, leads = scans_by_person(labels), _leads(rivals)
    # Each person is represented by the scan that is most like their others.
    typical = [int(own[np.nan_to_num(rivals.own[own], nan=-np.inf).argmax()]) for own in scans_of]
    same = {(min(pair), max(pair)): score for score, *pair in sorted(_same_people(rivals, labels))}
    wrong = [
        Suspicion(scan, typical[rivals.people[scan]], float(leads[scan]))
        for scan in np.flatnonzero(leads > _LEAD).tolist()
        if tuple(sorted((labels[scan], rivals.people[scan]))) not in same
    ]
    return LabelErrors(wrong, [Suspicion(typical[a], typical[b], score) for (a, b), score in same.items()])


def _calibrated(rivals: Rivals) -> Rivals:
    """As if both kinds of score were normal. Wrong labels would flatten a regression, and hardly move quartiles."""
    (own_low, own, own_high), (low, impostor, high) = (
        np.nanquantile(scores, [0.25, 0.5, 0.75]) for scores in (rivals.own, rivals.impostor)
    )
    own_spread, spread = (max(width / _QUARTILES_APART, 1e-3) for width in (own_high - own_low, high - low))
    even_odds = (own * spread + impostor * own_spread) / (spread + own_spread)
    slope = max(own - impostor, 0) / ((spread + own_spread) / 2) ** 2
    calibration = Calibration(slope, -slope * even_odds)
    return Rivals(rivals.people, *(calibration(scores) for scores in rivals[1:]))


def _leads(rivals: Rivals) -> Floats:
    """By how much each scan is likelier to be of someone else; NaN unless another person matches it better."""
    return np.where(rivals.scores > rivals.own, np.maximum(rivals.scores, _ABSENT) - rivals.own, np.nan)


def _same_people(rivals: Rivals, labels: Ints) -> Iterator[tuple[float, int, int]]:
    """Where most of a person's scans match one other person best, and well: their mean score, and the two people."""
    runners_up = rivals.runners_up[~np.isnan(rivals.runners_up)]
    usual = np.quantile(runners_up, 0.9) if len(runners_up) else -np.inf
    for person, scans in enumerate(scans_by_person(labels)):
        other = int(np.bincount(rivals.people[scans]).argmax())
        scores = rivals.scores[scans[rivals.people[scans] == other]]
        if len(scores) > len(scans) / 2 and scores.sum() > _SAME_PERSON and scores.mean() > usual + _ABOVE_RUNNERS_UP:
            yield float(scores.mean()), person, other


def _without_gaps(labels: Ints) -> Ints:
    return np.unique(labels, return_inverse=True)[1]
