"""A trained system whose scores are likelihood ratios, with the development scores that its thresholds are set on."""

from dataclasses import dataclass

import numpy as np

from facefuse.arrays import Floats
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS
from facefuse.fusion.specification import FACE_MODEL, SystemSpec, TrainingSettings
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.io.archives import Stored
from facefuse.metrics.calibration import Calibration, calibrate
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
        show the same shape as it does, and pictures of one room make strangers alike. So together they may lower its
        score freely, but raise it only a little.
        """
        trial, sets = self.system.trial(templates, probes), self.system.spec.sets
        scores = self.calibration(self.system.score_trial(trial))
        channels = [fitted.channel.sets for fitted in self.system.extraction_.channels]
        if (FACE_MODEL,) not in channels or not {*IMAGE_KINDS, *BUILT_IN_DESCRIPTORS}.issuperset(sets):
            return scores
        most = trial.own_scores[channels.index((FACE_MODEL,))] + _MOST_GAIN
        return np.where(scores > most, most, scores)
