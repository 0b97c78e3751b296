"""All that systems learn from the training scans before they fuse: the extractors, and their cross-validation."""

import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.features.cross_fitting import CrossFit, cross_fit, scaled_to_unit_spread, with_planned_galleries
from facefuse.features.extractors import TrainingSet
from facefuse.features.folds import (
    Enrolment,
    Fold,
    Scenario,
    make_folds,
    people_by_class,
    session_counts,
    with_fewer_probes,
)
from facefuse.features.lda import class_means
from facefuse.fusion.registry import METHODS
from facefuse.fusion.sensor import Standardizer
from facefuse.fusion.specification import FACE_MODEL, SystemSpec, TrainingSettings
from facefuse.fusion.trials import MOST_SCORES_KEPT, Development, Fit, FoldFit, Trial
from facefuse.geometry import hog
from facefuse.io.archives import Stored
from facefuse.recognition.channels import (
    EXTRACTORS,
    Channel,
    Encoded,
    Extraction,
    FittedChannel,
    stack_channels,
    summed_by_person,
)
from facefuse.recognition.scans import MissingFeatures, Scans, Sets

Channels = tuple[Channel, ...]
# On the components beyond their span, the people's means are zero but for rounding, which must decide nothing.
_ROUNDING = 1e-3


class TrainingScans(NamedTuple):
    """What is known of each training scan, apart from its values."""

    labels: Ints  # its person, counted from 0
    sessions: Ints
    fold_numbers: Ints


class Training:
    """Training scans for a scenario; there may be none. A channel is fitted when a system first asks for it."""

    def __init__(self, sets: Sets, known: TrainingScans, scenario: Scenario, settings: TrainingSettings) -> None:
        self.scans, self.known, self.scenario, self.settings = Scans(sets), known, scenario, settings
        self.people = len(np.unique(known.labels))
        self.folds = make_folds(*known, scenario) if self.people else []
        self.class_people = people_by_class(self.folds, scenario)
        self.development_folds = with_fewer_probes(self.folds, known.labels, self.class_people.shape[-1])
        self.untested: Bools = np.ones(len(known.labels), bool)  # the scans that may serve as a cohort
        self._cross_fits: dict[Channel, CrossFit] = {}
        self._standardizers: dict[Channel, tuple[Standardizer, ...]] = {}
        self._training_sets: dict[Channel, TrainingSet] = {}
        self._fold_features: dict[Channel, Floats] = {}
        # Shared with the copies that `with_missing` makes, each of which has a token of its own.
        self._developments: dict[tuple[object, Channels], Development] = {}
        self._token = object()
        self._extractions: dict[Channels, Extraction] = {}

    @classmethod
    def on_nothing(cls, sets: Sets, settings: TrainingSettings) -> "Training":
        """With no training scans. Only the widths of `sets` matter."""
        nobody = np.empty(0, np.int64)
        empty = {name: data[:0] for name, data in sets.items()}
        return cls(empty, TrainingScans(nobody, nobody, nobody), Scenario(), settings)

    def with_missing(self, missing: MissingFeatures | None) -> "Training":
        """The same extractors, with training scans that lack some of their features."""
        other = copy.copy(self)
        other.scans, other._token, other._extractions = replace(self.scans, missing=missing), object(), {}
        return other

    def for_use(self, scenario: Scenario, settings: TrainingSettings) -> "Training":
        """The same fits, for another gallery. Its scenario must hold out the same scans as this one."""
        other = Training({}, self.known, scenario, settings)
        other._standardizers = self._standardizers
        other._cross_fits = {
            channel: scaled_to_unit_spread(fit, self.known.labels, other.folds)
            for channel, fit in self._cross_fits.items()
        }
        return other

    def check_widths(self, sets: Sets) -> None:
        """Refuse feature sets with other numbers of columns than those that were learnt from."""
        for channel, fit in self._cross_fits.items():
            name = channel.sets[0]
            if not channel.merged_by and sets[name].shape[1] != fit.columns:
                raise FacefuseError(
                    f"The model learnt from {fit.columns:,} columns of '{name}', and this dataset has "
                    f"{sets[name].shape[1]:,}. Give it the same features."
                )

    def channels(self, spec: SystemSpec) -> Channels:
        """What a system fuses."""
        if spec.entry.merge:
            merged_by = next(name for name, entry in METHODS.items() if entry.merge is spec.entry.merge)
            return (Channel(spec.sets, spec.extractor, merged_by),)
        return tuple(self.channel(name, spec.extractor) for name in spec.sets)

    def channel(self, name: str, extractor: str = "pca+lda") -> Channel:
        """One set through an extractor, unless it is of ready features or has an extractor of its own."""
        if name == FACE_MODEL:
            return Channel((name,), FACE_MODEL)
        if name in hog.SETS and extractor == "pca+lda" and name not in self.settings.skip:
            return Channel((name,), "hog")
        return Channel((name,), "none" if name in self.settings.skip else extractor)

    def cross_fit(self, channel: Channel) -> CrossFit:
        """The channel's extractor, with its features of the training scans."""
        if channel not in self._cross_fits:
            sets, raw = self.scans.sets, channel._replace(extractor="")
            if not sets:
                raise FacefuseError(
                    f"The model was trained without {channel.merged_by or channel.extractor} on "
                    f"{'+'.join(channel.sets)}. Train it again with that method among its methods."
                )
            merged = channel.sets if channel.merged_by else ()
            self._standardizers[channel] = tuple(Standardizer.fit(sets[name]) for name in merged)
            if raw not in self._training_sets:
                columns = channel.columns(sets, self._standardizers[channel])
                self._training_sets[raw] = TrainingSet(columns, self.known.labels)
            make = partial(EXTRACTORS[channel.extractor], self.settings, self.scenario)
            self._cross_fits[channel] = cross_fit(make, self._training_sets[raw], self.folds)
        fit = self._cross_fits[channel]
        self.scans.extracted[channel] = fit.final, None if fit.statistics is None else fit.statistics[-1]
        return fit

    def extraction(self, channels: Channels) -> Extraction:
        """The final fits of these channels, ready for any scans."""
        if channels not in self._extractions:
            signs, cohort = self._signs_and_cohort(channels, self._final(channels), np.arange(len(self.known.labels)))
            self._extractions[channels] = Extraction(tuple(map(self._fitted, channels)), signs, cohort)
        return self._extractions[channels]

    def development(self, channels: Channels) -> Development:
        """The cross-validation of these channels together."""
        key = self._token, channels
        if key not in self._developments:
            self._make_room(channels)
            labels = self.known.labels
            for channel in set(channels) - self._fold_features.keys():
                self._fold_features[channel] = with_planned_galleries(self.cross_fit(channel), labels, self.folds)
            trials, fits, missing = [], [], self.scans.missing
            for number, fold in enumerate(self.development_folds):
                by_channel = [self._fold_features[channel][number] for channel in channels]
                features = stack_channels(channels, by_channel, missing)
                signs, cohort = self._signs_and_cohort(channels, features, fold.fit)
                features *= signs
                fits.append(FoldFit(partial(_signed, channels, by_channel, missing, signs), fold.fit))
                trials.append(self._trial(channels, number, fold, features, cohort, self.class_people[number]))
            self._developments[key] = Development(
                trials,
                np.concatenate([fold.probes for fold in self.development_folds]),
                labels,
                np.unique(self.known.fold_numbers, return_inverse=True)[1],
                fits,
                Fit(self._final(channels) * self.extraction(channels).signs, np.arange(len(labels))),
                self.settings.matchers,
            )
        return self._developments[key]

    def fold_trial(
        self, channels: Channels, number: int, gallery: Ints | None = None, probes: Ints | None = None
    ) -> Trial:
        """A fold of `development`, with other training scans in place of its gallery or of its probes."""
        development, fold = self.development(channels), self.development_folds[number]
        people = self.class_people[number]
        if gallery is not None:
            sessions = session_counts(self.known.labels, self.known.sessions, gallery)
            fold = fold._replace(gallery=gallery, sessions=sessions, planned_sessions=sessions)
            people = np.r_[np.flatnonzero(sessions), -1]  # with an empty class, in case there is nobody
        if probes is not None:
            fold = fold._replace(probes=probes)
        features, cohort = development.fold_fits[number].features, development.folds[number].cohort
        return self._trial(channels, number, fold, features, cohort, people)

    def encoded(self, channels: Channels, rows: Ints) -> Encoded:
        """The templates of some of the training scans."""
        fits = enumerate(map(self.cross_fit, channels))
        statistics = {index: fit.statistics[-1, rows] for index, fit in fits if fit.statistics is not None}
        return Encoded(self.development(channels).target.features[rows], statistics)

    def stored(self, channels: Channels | None = None) -> Stored:
        """For a model file: these channels, or all that have been fitted. The raw sets stay out of it."""
        return {
            "known": self.known._asdict(),
            "scenario": self.scenario._asdict(),
            "fits": [
                {"channel": self._fitted(channel).stored(), **self.cross_fit(channel).training_arrays()}
                for channel in channels or self._cross_fits
            ],
        }

    @classmethod
    def restored(cls, stored: Stored, settings: TrainingSettings) -> "Training":
        """From a model file. No further channel can be fitted."""
        enrolments = tuple(Enrolment(*each) for each in stored["scenario"]["enrolments"])
        scenario = Scenario(**stored["scenario"] | {"enrolments": enrolments})
        training = cls({}, TrainingScans(**stored["known"]), scenario, settings)
        for fit in stored["fits"]:
            channel, standardizers, extractor, scale = FittedChannel.restored(fit["channel"])
            arrays = {name: value for name, value in fit.items() if name != "channel"}
            training._cross_fits[channel] = CrossFit(extractor, scale, **arrays)
            training._standardizers[channel] = standardizers
            if training._cross_fits[channel].by_fold.shape[:2] != (len(training.folds), len(training.known.labels)):
                raise ValueError("the folds differ from the stored features")
        return training

    def _make_room(self, channels: Channels) -> None:
        """Before a large cross-validation is made, drop the last, and the fits that only its one system needed."""
        if sum(len(fold.probes) for fold in self.development_folds) * self.class_people.shape[1] <= MOST_SCORES_KEPT:
            return
        self._developments.clear()
        self._fold_features.clear()
        if len(channels) > 1:  # the single sets come first, and only they share a PCA
            self._training_sets.clear()
        for channel in set(self._cross_fits) - set(channels) if self.scans.sets else ():
            if channel.merged_by or channel.extractor == "pca":
                del self._cross_fits[channel]

    def _fitted(self, channel: Channel) -> FittedChannel:
        fit = self.cross_fit(channel)
        return FittedChannel(channel, self._standardizers[channel], fit.extractor, fit.scale)

    def _final(self, channels: Channels) -> Floats:
        return stack_channels(channels, [self.cross_fit(channel).final for channel in channels], self.scans.missing)

    def _trial(
        self, channels: Channels, number: int, fold: Fold, features: Floats, cohort: Floats | None, people: Ints
    ) -> Trial:
        """A fold as a trial, from all the training scans' features under its fit. `people` are its classes."""
        labels, own_scores = people[people >= 0].searchsorted(self.known.labels[fold.gallery]), {}
        for index, fit in enumerate(map(self.cross_fit, channels)):
            if fit.statistics is not None:
                statistics, enrolled = fit.statistics[number], np.unique(labels)
                templates = summed_by_person(statistics[fold.gallery], labels, len(people))[enrolled]
                owners = people[enrolled]
                templates *= np.maximum(fold.planned_sessions[owners] / fold.sessions[owners], 1)[:, None]
                own_scores[index] = np.full((len(fold.probes), len(people)), np.nan, np.float32)
                own_scores[index][:, enrolled] = fit.extractor.compare(statistics[fold.probes], templates)
        return Trial(features[fold.gallery], labels, len(people), features[fold.probes], cohort, own_scores, people)

    def _signs_and_cohort(self, channels: Channels, features: Floats, rows: Ints) -> tuple[Floats, Floats | None]:
        """For one fit, from the scans that it learnt from."""
        labels = self.known.labels[rows]
        if not len(rows) or (len(channels) == 1 and self.scenario.gallery_trains):
            return np.ones(features.shape[1:], np.float32), None
        means = np.nan_to_num(class_means(features[rows], labels, self.people)[np.unique(labels)])
        signs = _agreeing_signs(means, np.array([self.cross_fit(channel).strength for channel in channels]))
        return signs, None if self.scenario.gallery_trains else means * signs


def _signed(channels: Channels, features: list[Floats], missing: MissingFeatures | None, signs: Floats) -> Floats:
    return stack_channels(channels, features, missing) * signs


def _agreeing_signs(means: Floats, strengths: Floats) -> Floats:
    """(levels, channels): ±1, so that on each level the people's means correlate positively with the strongest's."""
    strongest = np.argmax((np.abs(means) > _ROUNDING).any(axis=0) * (1 + strengths), axis=1)
    reference = means[:, np.arange(len(strongest)), strongest]
    agreement = np.einsum("plc,pl->lc", means - means.mean(axis=0), reference)
    return np.where(agreement < -_ROUNDING, -1, 1).astype(np.float32)
