"""The one recognition system, which experiments, models, galleries and the scikit-learn estimators all use."""

import copy
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.fusion.cohort import Moments
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.fusion.trials import Development, Trial, gallery_means
from facefuse.io.archives import Stored
from facefuse.recognition.channels import Encoded, Extraction, summed_by_person
from facefuse.recognition.scans import Scans
from facefuse.recognition.training import Training


class Templates(NamedTuple):
    """The enrolled people. One of them may have no scan."""

    features: Floats  # of their scans
    labels: Ints  # whose each scan is
    people: int
    means: Floats  # as in `Trial`
    statistics: Mapping[int, Floats]  # (people, size), for each channel that compares scans in its own way
    cohort_moments: Moments | None = None  # for z-norm

    def among(self, people: Ints) -> "Templates":
        """Those of these people alone, who are given in rising order and numbered anew."""
        kept = np.isin(self.labels, people)
        statistics = {index: rows[people] for index, rows in self.statistics.items()}
        moments = self.cohort_moments and Moments(*(part[:, people] for part in self.cohort_moments))
        labels = people.searchsorted(self.labels[kept])
        return Templates(self.features[kept], labels, len(people), self.means[people], statistics, moments)


class System:
    """Extractors and a fusion method, used in four steps: `train`, `encode`, `enrol` and `score`."""

    def __init__(self, spec: SystemSpec) -> None:
        self.spec, self.method = spec, spec.make()

    def train(self, training: Training) -> Self:
        """Learn the extractors, and then the fusion from their cross-validation, if there are training scans."""
        self.extraction_ = training.extraction(training.channels(self.spec))
        if isinstance(self.method, ScoreFuser):
            self.method.normalization = training.settings.normalization
        if training.people:
            self.method = self.method.fit(self.development(training))
        return self

    def encode(self, scans: Scans) -> Encoded:
        """Make each scan's template, which is what probes or is enrolled."""
        return self.extraction_.encode(scans)

    def enrol(self, scans: Encoded, labels: Ints, people: int) -> Templates:
        """Make each person's template from their scans'. `labels` count the people from 0."""
        statistics = {index: summed_by_person(rows, labels, people) for index, rows in scans.statistics.items()}
        return Templates(scans.features, labels, people, gallery_means(scans.features, labels, people), statistics)

    def score(self, templates: Templates, probes: Encoded) -> Floats:
        """(probes, people). Higher is more alike, and NaN is a comparison that could not be made."""
        return self.score_trial(self.trial(templates, probes))

    def trial(self, templates: Templates, probes: Encoded) -> Trial:
        """The templates as a fusion method takes them."""
        own_scores = {
            index: self.extraction_.channels[index].extractor.compare(probes.statistics[index], enrolled)
            for index, enrolled in templates.statistics.items()
        }
        cohort = self.extraction_.cohort
        trial = Trial(templates.features, templates.labels, templates.people, probes.features, cohort, own_scores)
        trial.means = templates.means
        return trial

    def score_trial(self, trial: Trial) -> Floats:
        """The second half of `score`."""
        return trial.only_enrolled(self.method.score(trial))

    def development_scores(self, training: Training) -> Floats:
        """(held-out probes, classes of their fold): the cross-validated scores on which a threshold is set."""
        return self.method.development_scores(self.development(training))

    def development(self, training: Training) -> Development:
        """The cross-validation that the method learns from."""
        return training.development(training.channels(self.spec))

    def refits(self) -> list["System"]:
        """After `development_scores`: this system with each of its method's fits to less of the data."""
        systems = [copy.copy(self) for _ in self.method.refits_]
        for system, method in zip(systems, self.method.refits_, strict=True):
            system.method = method
        return systems

    def stored(self, training: Training) -> Stored:
        """For a model file. A method that is not plain arrays keeps what it learnt from, and is fitted again."""
        learnt = self.method.stored()
        if learnt is None:
            return {"training": training.stored(training.channels(self.spec))}
        return {"extraction": self.extraction_.stored(), "method": learnt}

    def restore(self, stored: Stored, settings: TrainingSettings) -> Self:
        """Take what a model file holds, in place of training."""
        if "training" in stored:
            return self.train(Training.restored(stored["training"], settings))
        self.extraction_ = Extraction.restored(stored["extraction"])
        self.method.restore(stored["method"])
        return self
