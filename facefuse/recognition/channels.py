"""From scans' raw sets to what a fusion method takes. Each of its inputs is a channel."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.extractors import Centring, Extractor, Pca, PcaLda
from facefuse.features.face_model_extractor import FaceModelExtractor
from facefuse.features.folds import Scenario
from facefuse.features.hog_extractor import HogExtractor
from facefuse.features.lda import class_means
from facefuse.fusion.registry import METHODS
from facefuse.fusion.sensor import Standardizer
from facefuse.fusion.specification import TrainingSettings
from facefuse.fusion.trials import stack_sets
from facefuse.io.archives import Stored
from facefuse.recognition.scans import MissingFeatures, Scans, Sets, has_values

EXTRACTORS: dict[str, Callable[[TrainingSettings, Scenario], Extractor]] = {
    "pca+lda": lambda settings, scenario: PcaLda(settings.components, settings.shrinkage, scenario.new_people),
    "pca": lambda settings, _: Pca(settings.components),
    "none": lambda *_: Centring(),
    "hog": lambda settings, scenario: HogExtractor(settings.components, settings.shrinkage, scenario.new_people),
    "face-model": lambda *_: FaceModelExtractor(),
}


class Channel(NamedTuple):
    """A raw set through an extractor, or several sets that a sensor-level method merges first."""

    sets: tuple[str, ...]
    extractor: str
    merged_by: str = ""

    def columns(self, sets: Sets, standardizers: Sequence[Standardizer]) -> Floats:
        """What the extractor takes. There is a standardizer for each set that is merged."""
        merge = METHODS[self.merged_by].merge if self.merged_by else None
        if merge is None:
            return sets[self.sets[0]]
        merged = merge([standardize(sets[name]) for name, standardize in zip(self.sets, standardizers, strict=True)])
        merged[~has_values({name: sets[name] for name in self.sets})] = np.nan
        return merged


class FittedChannel(NamedTuple):
    """A channel with all that it has learnt."""

    channel: Channel
    standardizers: tuple[Standardizer, ...]
    extractor: Extractor
    scale: float  # brings the features to unit spread within a person

    def extract(self, scans: Scans) -> tuple[Floats, Floats | None]:
        """The scans' features, and their statistics if the extractor compares scans in its own way."""
        if self.channel not in scans.extracted:
            data = self.channel.columns(scans.sets, self.standardizers)
            features = (self.extractor.transform(data) * self.scale).astype(np.float32)
            scans.extracted[self.channel] = features, self.extractor.statistics(data)
        return scans.extracted[self.channel]

    def stored(self) -> Stored:
        """For a model file."""
        return {
            **self.channel._asdict(),
            "standardizers": self.standardizers,
            "learnt": self.extractor.to_arrays(),
            "scale": self.scale,
        }

    @classmethod
    def restored(cls, stored: Stored) -> "FittedChannel":
        """From a model file."""
        channel = Channel(tuple(stored["sets"]), stored["extractor"], stored["merged_by"])
        extractor = EXTRACTORS[channel.extractor](TrainingSettings(), Scenario()).restore(stored["learnt"])
        standardizers = tuple(Standardizer(*each) for each in stored["standardizers"])
        return cls(channel, standardizers, extractor, float(stored["scale"]))


class Encoded(NamedTuple):
    """The templates of single scans."""

    features: Floats  # (scans, levels, channels)
    statistics: Mapping[int, Floats]  # (scans, size), for each channel that compares scans in its own way

    def among(self, scans: np.ndarray | slice) -> "Encoded":
        """Those of some of the scans."""
        return Encoded(self.features[scans], {index: rows[scans] for index, rows in self.statistics.items()})

    def joined(self, other: "Encoded") -> "Encoded":
        """These and then the other's."""
        statistics = {index: np.concatenate([rows, other.statistics[index]]) for index, rows in self.statistics.items()}
        return Encoded(np.concatenate([self.features, other.features]), statistics)


class Extraction(NamedTuple):
    """The channels of one system."""

    channels: tuple[FittedChannel, ...]
    signs: Floats  # (levels, channels): they make the channels agree
    cohort: Floats | None  # as in `Trial`

    def encode(self, scans: Scans) -> Encoded:
        """A template for each scan."""
        features, statistics = zip(*(channel.extract(scans) for channel in self.channels), strict=True)
        stacked = stack_channels([fitted.channel for fitted in self.channels], features, scans.missing) * self.signs
        return Encoded(stacked, {index: rows for index, rows in enumerate(statistics) if rows is not None})

    def stored(self) -> Stored:
        """For a model file."""
        return {"channels": [each.stored() for each in self.channels], "signs": self.signs, "cohort": self.cohort}

    @classmethod
    def restored(cls, stored: Stored) -> "Extraction":
        """From a model file."""
        return cls(tuple(map(FittedChannel.restored, stored["channels"])), stored["signs"], stored["cohort"])


def stack_channels(channels: Sequence[Channel], features: Sequence[Floats], missing: MissingFeatures | None) -> Floats:
    """(..., scans, levels, channels) from each channel's (..., scans, components), without those that are missing."""
    return stack_sets(
        [
            missing.apply(values) if missing and channel.sets == (missing.target,) else values
            for channel, values in zip(channels, features, strict=True)
        ]
    )


def summed_by_person(statistics: Floats, labels: Ints, people: int) -> Floats:
    """(people, size): each one's template is the sum of their scans' statistics, and NaN if they have none."""
    counts = np.bincount(labels, ~np.isnan(statistics[:, 0]), people).astype(statistics.dtype)
    sums = class_means(statistics, labels, people)
    sums *= counts[:, None]
    return sums
