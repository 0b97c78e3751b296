"""All that systems learn from the training scans before they fuse: the extractors, and their cross-validation."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.cross_fitting import CrossFit, cross_fit, with_planned_galleries
from facefuse.features.extractors import Centring, Extractor, Pca, PcaLda, TrainingSet
from facefuse.features.folds import Scenario, make_folds
from facefuse.features.lda import class_means
from facefuse.fusion.registry import METHODS
from facefuse.fusion.sensor import Standardizer
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.fusion.trials import Development, Fit, Trial, stack_sets
from facefuse.recognition.scans import MissingFeatures, Scans, Sets, has_values

EXTRACTORS: dict[str, Callable[[TrainingSettings, Scenario], Extractor]] = {
    "pca+lda": lambda settings, scenario: PcaLda(settings.components, settings.shrinkage, scenario.new_people),
    "pca": lambda settings, _: Pca(settings.components),
    "none": lambda *_: Centring(),
}


class Channel(NamedTuple):
    """One input of a fusion method: a raw set through an extractor, or several that a sensor-level method merges."""

    sets: tuple[str, ...]
    extractor: str
    merged_by: str = ""


class TrainingScans(NamedTuple):
    """What is known of each training scan, apart from its values."""

    labels: Ints  # its person, counted from 0
    sessions: Ints
    fold_numbers: Ints


class Prepared(NamedTuple):
    """Some channels, ready to be fused."""

    development: Development
    signs: Floats  # (levels, channels): what makes new scans' features agree in sign, as the development's do
    cohort: Floats | None  # as in `Trial`


class Training:
    """Training scans for a scenario. Each channel is fitted when a system first asks for it, and then shared."""

    def __init__(self, sets: Sets, known: TrainingScans, scenario: Scenario, settings: TrainingSettings) -> None:
        self.scans, self.known, self.scenario, self.settings = Scans(sets), known, scenario, settings
        self.folds = make_folds(*known, scenario)
        self.cross_fits: dict[Channel, CrossFit] = {}
        self.standardizers: dict[str, Standardizer] = {}
        self._training_sets: dict[Channel, TrainingSet] = {}
        self._fold_features: dict[Channel, Floats] = {}
        self._prepared: dict[tuple[Channel, ...], Prepared] = {}

    def with_missing(self, missing: MissingFeatures | None) -> "Training":
        """The same extractors, with training scans that lack some of their features."""
        other = copy.copy(self)
        other.scans, other._prepared = replace(self.scans, missing=missing), {}
        return other

    def forget_scans(self) -> None:
        """Keep what has been learnt, and let go of the raw sets. No further channel can be fitted."""
        for fit in self.cross_fits.values():
            fit.extractor.keep_only_learnt()
        self.scans.sets, self._training_sets = {}, {}

    def channels(self, spec: SystemSpec) -> tuple[Channel, ...]:
        """What a system fuses."""
        if spec.entry.merge:
            merged_by = next(name for name, entry in METHODS.items() if entry.merge is spec.entry.merge)
            return (Channel(spec.sets, spec.extractor, merged_by),)
        return tuple(self.channel(name, spec.extractor) for name in spec.sets)

    def channel(self, name: str, extractor: str = "pca+lda") -> Channel:
        """One set through an extractor, unless it is of ready features."""
        return Channel((name,), "none" if name in self.settings.skip else extractor)

    def cross_fit(self, channel: Channel) -> CrossFit:
        """The channel's extractor, with its features of the training scans."""
        if channel not in self.cross_fits:
            raw = channel._replace(extractor="")
            if raw not in self._training_sets:
                self._training_sets[raw] = TrainingSet(self._raw(channel, self.scans.sets), self.known.labels)
            make = partial(EXTRACTORS[channel.extractor], self.settings, self.scenario)
            self.cross_fits[channel] = cross_fit(make, self._training_sets[raw], self.folds)
            self.scans.extracted[channel] = self.cross_fits[channel].final
        return self.cross_fits[channel]

    def extract(self, channels: Sequence[Channel], scans: Scans) -> Floats:
        """(scans, levels, channels) features of any scans."""
        for channel in channels:
            fit = self.cross_fit(channel)
            if channel not in scans.extracted:
                scans.extracted[channel] = fit.transform(self._raw(channel, scans.sets))
        return _stacked({channel: scans.extracted[channel] for channel in channels}, scans.missing)

    def prepare(self, channels: tuple[Channel, ...]) -> Prepared:
        """The cross-validation of these channels together."""
        if channels not in self._prepared:
            self._prepared[channels] = self._prepare(channels)
        return self._prepared[channels]

    def _prepare(self, channels: tuple[Channel, ...]) -> Prepared:
        labels, people = self.known.labels, int(self.known.labels.max()) + 1
        fits = {channel: self.cross_fit(channel) for channel in channels}
        strengths = np.array([fit.strength for fit in fits.values()])
        for channel in fits.keys() - self._fold_features.keys():
            self._fold_features[channel] = with_planned_galleries(fits[channel], labels, self.folds)
        by_fold = _stacked({channel: self._fold_features[channel] for channel in channels}, self.scans.missing)
        final = _stacked({channel: fit.final for channel, fit in fits.items()}, self.scans.missing)

        def align(features: Floats, rows: Ints) -> tuple[Floats, Floats | None]:
            """Give the features their signs, and return these and the cohort."""
            if len(channels) == 1 and self.scenario.gallery_trains:
                return np.ones(features.shape[1:], np.float32), None
            means = class_means(features[rows], labels[rows], people)[np.unique(labels[rows])]
            signs = _agreeing_signs(means, strengths)
            features *= signs
            return signs, None if self.scenario.gallery_trains else np.nan_to_num(means) * signs

        trials = []
        for fold, features in zip(self.folds, by_fold, strict=True):
            _, cohort = align(features, fold.fit)
            trials.append(Trial(features[fold.gallery], labels[fold.gallery], people, features[fold.probes], cohort))
        everyone = np.arange(len(labels))
        signs, cohort = align(final, everyone)
        development = Development(
            trials,
            np.concatenate([fold.probes for fold in self.folds]),
            labels,
            np.unique(self.known.fold_numbers, return_inverse=True)[1],
            [Fit(features, fold.fit) for fold, features in zip(self.folds, by_fold, strict=True)],
            Fit(final, everyone),
            self.settings.matchers,
        )
        return Prepared(development, signs, cohort)

    def _raw(self, channel: Channel, sets: Sets) -> Floats:
        """The columns that the channel's extractor takes."""
        merge = METHODS[channel.merged_by].merge if channel.merged_by else None
        if merge is None:
            return sets[channel.sets[0]]
        for name in set(channel.sets) - self.standardizers.keys():
            self.standardizers[name] = Standardizer.fit(self.scans.sets[name])
        merged = merge([self.standardizers[name](sets[name]) for name in channel.sets])
        merged[~has_values({name: sets[name] for name in channel.sets})] = np.nan
        return merged


def _stacked(features: dict[Channel, Floats], missing: MissingFeatures | None) -> Floats:
    return stack_sets(
        [
            missing.apply(values) if missing and channel.sets == (missing.target,) else values
            for channel, values in features.items()
        ]
    )


def _agreeing_signs(means: Floats, strengths: Floats) -> Floats:
    """(levels, channels): ±1, so that on each level the people's means correlate positively with the strongest's."""
    present = np.nan_to_num(means).any(axis=0)
    means = np.nan_to_num(means)
    strongest = np.argmax(present * (1 + strengths), axis=1)
    reference = means[:, np.arange(len(strongest)), strongest]
    agreement = np.einsum("plc,pl->lc", means - means.mean(axis=0), reference)
    return np.where(agreement < 0, -1, 1).astype(np.float32)
