"""A trained system whose scores are likelihood ratios, with the thresholds that keep other people out."""

from dataclasses import dataclass

import numpy as np

from facefuse.arrays import Floats
from facefuse.features.face_model import FaceModel
from facefuse.fusion.specification import FACE_MODEL, SystemSpec, TrainingSettings
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.io.archives import Stored
from facefuse.metrics.calibration import Calibration, calibrate
from facefuse.metrics.open_set import identification_threshold, normal_threshold
from facefuse.metrics.rates import Scores
from facefuse.recognition.channels import Encoded
from facefuse.recognition.development import DevelopmentComparisons
from facefuse.recognition.system import System, Templates
from facefuse.recognition.training import Training

_MOST_GAIN = 1.0


@dataclass(frozen=True)
class Recognizer:
    """`genuine` and `impostor` are its calibrated development scores, sorted; without training they are empty."""

    system: System
    calibration: Calibration
    genuine: Floats
    impostor: Floats
    stored: Stored  # what a model file holds of it

    @classmethod
    def train(cls, spec: SystemSpec, training: Training) -> "Recognizer":
        """Train the system, and calibrate it on its development scores."""
        system, calibration, scores = System(spec).train(training), Calibration(), Scores([], [])
        if training.people:
            comparisons, development = DevelopmentComparisons(training), system.development_scores(training)
            scores = Scores(development[comparisons.genuine], development[comparisons.impostor])
            calibration = calibrate(scores)
        genuine, impostor = (calibration(side).astype(np.float32) for side in (scores.genuine, scores.impostor))
        stored = {
            "system": system.stored(training),
            "calibration": calibration,
            "genuine": genuine,
            "impostor": impostor,
        }
        return cls(system, calibration, genuine, impostor, stored)

    @classmethod
    def restored(cls, spec: SystemSpec, stored: Stored, settings: TrainingSettings) -> "Recognizer":
        """From a model file."""
        system = System(spec).restore(stored["system"], settings)
        return cls(system, Calibration(*stored["calibration"]), stored["genuine"], stored["impostor"], stored)

    def scores(self, templates: Templates, probes: Encoded) -> Floats:
        """(probes, people) natural-log likelihood ratios.

        A calibration holds only for the sensor that it was learnt on, and the face model's holds for any. Our images
        show the same shape as it does, so together they may say little more than it does alone.
        """
        trial = self.system.trial(templates, probes)
        scores = self.calibration(self.system.score_trial(trial))
        if all(name in (FACE_MODEL, *IMAGE_KINDS) for name in self.system.spec.sets):
            for own in trial.own_scores.values():
                scores = np.where(scores > own + _MOST_GAIN, own + _MOST_GAIN, scores)
        return scores

    def threshold(self, far: float, candidates: int = 1) -> float:
        """The score above which at most this share of other people's scans matches any of so many candidates.

        Clean training scans put their impostors far below zero, where those of a noisier sensor are not. So the
        threshold is never below the face model's: for so many candidates if it is among the sets, or else for one.
        """
        least = FaceModel.built_in().threshold(far, candidates if FACE_MODEL in self.system.spec.sets else 1)
        if not len(self.impostor):
            return least
        threshold = identification_threshold(self.impostor, far, candidates)
        # Far beyond the scores, an exponential tail lets nobody in. Those of a fixed rule are close to normal.
        normal = normal_threshold(self.impostor, far / candidates)
        if not self.system.method.flexible and self.impostor[-1] < normal:
            threshold = min(threshold, normal)
        return max(threshold, least)
