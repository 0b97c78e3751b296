"""A system trained on a whole gallery, which gives likelihood ratios for scans of anyone."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.features.folds import Scenario, deal_sessions
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.metrics.calibration import calibrate
from facefuse.metrics.rates import Scores
from facefuse.recognition.development import DevelopmentComparisons
from facefuse.recognition.scans import Scans, Sets
from facefuse.recognition.system import System
from facefuse.recognition.training import Training, TrainingScans

LEAST_PEOPLE = 5
# People whom the extractors know score lower as impostors than others do, so only the others count.
_OPEN_SET = Scenario(gallery_trains=True, new_people=False, non_mated_share=1.0)


class TooFewPeopleError(FacefuseError):
    """The gallery cannot set a threshold yet."""


class Recognizer:
    """The enrolled people's templates, and the system that compares scans with them."""

    def __init__(self, sets: Sets, labels: Ints, spec: SystemSpec, settings: TrainingSettings) -> None:
        if (enough := int((np.bincount(labels) > 1).sum())) < LEAST_PEOPLE:
            raise TooFewPeopleError(
                f"The gallery has {enough} people with two or more scans, "
                f"and needs {LEAST_PEOPLE} to set a threshold. Enrol more."
            )
        self._system = System(spec)
        if not spec.fuses_components or self._system.method.decides:
            raise FacefuseError(
                f"A gallery needs a method that fuses features or scores, and {spec.name} does not. Change methods."
            )
        sessions = np.arange(len(labels))
        fold = deal_sessions(labels, sessions, settings.folds, np.random.default_rng(0))
        training = Training(sets, TrainingScans(labels, sessions, fold), _OPEN_SET, settings)
        self._comparisons = DevelopmentComparisons(training)
        scores = self._system.train(training).development_scores()
        self._calibration = calibrate(Scores(scores[self._comparisons.genuine], scores[self._comparisons.impostor]))
        self._development = self._calibration(scores)
        self._templates = self._system.enrol(training.scans, labels, int(labels.max()) + 1)

    def scores(self, sets: Sets) -> Floats:
        """(scans, people) log-likelihood ratios."""
        return self._calibration(self._system.score(self._templates, self._system.probe(Scans(sets))))

    def threshold(self, far: float, candidates: int) -> float:
        """The score above which this share of other people's scans matches any of so many candidates."""
        return self._comparisons.identification_threshold(self._development, far, candidates)

    def expected_misses(self, threshold: float) -> float:
        """The share of held-out scans of the enrolled that do not pass."""
        return float((self._development[self._comparisons.genuine] <= threshold).mean())
