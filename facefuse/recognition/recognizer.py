"""A trained system whose scores are likelihood ratios, with the thresholds that keep other people out."""

from dataclasses import dataclass

import numpy as np

from facefuse.arrays import Floats
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.io.archives import Stored
from facefuse.metrics.calibration import Calibration, Policy, calibrate
from facefuse.metrics.open_set import identification_threshold
from facefuse.metrics.rates import Scores
from facefuse.recognition.channels import Encoded
from facefuse.recognition.development import DevelopmentComparisons
from facefuse.recognition.system import System, Templates
from facefuse.recognition.thresholds import untrained_threshold
from facefuse.recognition.training import Training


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
        """(probes, people) natural-log likelihood ratios."""
        return self.calibration(self.system.score(templates, probes))

    def threshold(self, far: float, candidates: int = 1) -> float:
        """The score above which this share of other people's scans matches any of so many candidates."""
        if not len(self.impostor):
            return untrained_threshold(self.system.spec, Policy(far), candidates)
        return identification_threshold(self.impostor, far, candidates)
