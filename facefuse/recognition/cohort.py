"""A system whose scores are normalized by a cohort, which is the training people who are not tested."""

from dataclasses import replace
from itertools import product
from typing import Self

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.folds import scans_by_person
from facefuse.fusion.cohort import Moments, normalized
from facefuse.fusion.trials import Development, Method, Trial
from facefuse.recognition.channels import Encoded
from facefuse.recognition.system import System, Templates
from facefuse.recognition.training import Training

_MOST_PEOPLE = 500  # more would cost time, and hardly change a mean or a spread


class CohortSystem(System):
    """The method's scores are normalized. A method that fuses decisions has its voters' scores normalized instead.

    In each fold of the cross-validation, the cohort is of the people whom that fold's extractors learnt from. So the
    threshold is set on scores that are normalized as the probes' will be.
    """

    def train(self, training: Training) -> Self:
        self._training, self._channels = training, training.channels(self.spec)
        self._rule, self._has_voters = training.settings.cohort, self.spec.entry.level == "decision"
        self._voters = list(product(range(len(self._channels)), training.settings.matchers))
        people = np.unique(training.known.labels[training.untested])
        self._rows = np.flatnonzero(np.isin(training.known.labels, people[:: len(people) // _MOST_PEOPLE + 1]))
        super().train(training)

        enrolled = self._enrolled(self._rows)
        labels = np.unique(training.known.labels[enrolled], return_inverse=True)[1]
        self._cohort_probes = training.encoded(self._channels, self._rows)
        self._cohort_templates = super().enrol(training.encoded(self._channels, enrolled), labels, labels.max() + 1)
        return self

    def enrol(self, scans: Encoded, labels: Ints, people: int) -> Templates:
        templates = super().enrol(scans, labels, people)
        if self._rule == "t" or not len(labels):
            return templates
        scores = self._raw(self.method, self.trial(templates, self._cohort_probes))
        return templates._replace(cohort_moments=Moments.of(scores, axis=0))

    def score(self, templates: Templates, probes: Encoded) -> Floats:
        trial, of_probes = self.trial(templates, probes), None
        if self._rule != "z":
            of_probes = Moments.of(self._raw(self.method, self.trial(self._cohort_templates, probes)), axis=1)
        scores = normalized(self._raw(self.method, trial), templates.cohort_moments, of_probes)
        return self.score_trial(self._with_voters(trial, scores)) if self._has_voters else scores[..., 0]

    def development_scores(self, training: Training) -> Floats:
        if self._has_voters:
            return super().development_scores(training)
        development = self.development(training)
        fits = self.method.fits_by_fold(development)
        return np.concatenate([self._in_fold(fit, development, number)[..., 0] for number, fit in enumerate(fits)])

    def development(self, training: Training) -> Development:
        development = super().development(training)
        if not self._has_voters:
            return development
        scores = (self._in_fold(self.method, development, number) for number in range(len(development.folds)))
        return replace(development, folds=list(map(self._with_voters, development.folds, scores)))

    def _in_fold(self, method: Method, development: Development, number: int) -> Floats:
        """The normalized scores of a fold. Nobody is part of the cohort for their own scans."""
        training, labels = self._training, self._training.known.labels
        fold = training.development_folds[number]
        rows = np.intersect1d(self._rows, fold.fit)
        if not training.scenario.gallery_trains:
            rows = rows[fold.sessions[labels[rows]] == 0]
        of_templates = of_probes = None
        if self._rule != "t":
            trial = training.fold_trial(self._channels, number, probes=rows)
            # As in the test, the cohort is not enrolled: some methods' scores depend on who is.
            kept = ~np.isin(labels[fold.gallery], labels[rows])
            trial = replace(trial, gallery=trial.gallery[kept], gallery_labels=trial.gallery_labels[kept])
            of_templates = Moments.of(self._raw(method, trial), axis=0)
        if self._rule != "z":
            trial = training.fold_trial(self._channels, number, gallery=self._enrolled(rows))
            scores = self._raw(method, trial)
            scores[labels[fold.probes, None] == trial.people] = np.nan
            of_probes = Moments.of(scores, axis=1)
        return normalized(self._raw(method, development.folds[number]), of_templates, of_probes)

    def _raw(self, method: Method, trial: Trial) -> Floats:
        """(probes, people, systems): the scores to normalize, which are the voters' or else the method's."""
        if self._has_voters:
            return np.dstack([trial.only_enrolled(trial.match(*voter)) for voter in self._voters])
        return np.dstack([trial.only_enrolled(method.score(trial))])

    def _with_voters(self, trial: Trial, scores: Floats) -> Trial:
        return trial.with_matches(dict(zip(self._voters, scores.transpose(2, 0, 1), strict=True)))

    def _enrolled(self, rows: Ints) -> Ints:
        """Each cohort person's first scans: as many as a tested person usually enrols."""
        count = int(np.median([enrolment.gallery for enrolment in self._training.scenario.enrolments]))
        return np.concatenate([rows[own[:count]] for own in scans_by_person(self._training.known.labels[rows])])
