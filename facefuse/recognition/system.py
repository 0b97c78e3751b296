"""The one recognition system, which experiments, models, galleries and the scikit-learn estimators all use."""

import copy
from typing import NamedTuple, Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.specification import SystemSpec
from facefuse.fusion.trials import Trial
from facefuse.recognition.scans import Scans
from facefuse.recognition.training import Training


class Templates(NamedTuple):
    """The enrolled: the features of their scans, and whose each scan is."""

    features: Floats
    labels: Ints
    people: int  # of whom one may have no scan

    def among(self, people: Ints) -> "Templates":
        """Those of these people alone, who are given in rising order and numbered anew."""
        kept = np.isin(self.labels, people)
        return Templates(self.features[kept], people.searchsorted(self.labels[kept]), len(people))


class System:
    """Extractors and a fusion method, used in four steps: `train`, `enrol`, `probe` and `score`."""

    def __init__(self, spec: SystemSpec) -> None:
        self.spec, self.method = spec, spec.entry.make()

    def train(self, training: Training) -> Self:
        """Learn the extractors, and then the fusion from their cross-validation."""
        self._training, self._channels = training, training.channels(self.spec)
        self.development_, self._signs, self._cohort = training.prepare(self._channels)
        if isinstance(self.method, ScoreFuser):
            self.method.normalization = training.settings.normalization
        self.method = self.method.fit(self.development_)
        return self

    def enrol(self, scans: Scans, labels: Ints, people: int) -> Templates:
        """Make each person's template from their scans. `labels` count the people from 0."""
        return Templates(self.probe(scans), labels, people)

    def probe(self, scans: Scans) -> Floats:
        """Make each probe's template: (scans, levels, sets) features."""
        return self._training.extract(self._channels, scans) * self._signs

    def score(self, templates: Templates, probes: Floats) -> Floats:
        """(probes, people). Higher is more alike, and NaN is a comparison that could not be made."""
        trial = Trial(templates.features, templates.labels, templates.people, probes, self._cohort)
        return trial.only_enrolled(self.method.score(trial))

    def refits(self) -> list["System"]:
        """After `development_scores`: this system with each of its method's fits to less of the data."""
        systems = [copy.copy(self) for _ in self.method.refits_]
        for system, method in zip(systems, self.method.refits_, strict=True):
            system.method = method
        return systems

    def development_scores(self) -> Floats:
        """(held-out probes, training people): the cross-validated scores on which a threshold is set."""
        return self.method.development_scores(self.development_)
