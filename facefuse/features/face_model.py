"""Compare faces with no training: a Gaussian model of identity that allows for each scan's noise and coverage.

A scan measures each component of its person's identity, with a noise of its own. Its statistics are the measurements
times their precisions, followed by the precisions, so a person's template is the sum of their scans' statistics.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.adaptation import Population, adapt
from facefuse.features.beliefs import Beliefs, log_ratios
from facefuse.geometry.head_fit import FACE, FEATURES, HEAD

# These settings were tuned on real Kinect scans (RAP3DF).
# The share of a component's variance that no number of scans removes, since their errors are partly the same.
_SHARED_ERROR = 0.003
# How far a scan is pulled to the usual distance from the mean: 0 is not at all, and 1 is all the way.
_LENGTH_NORMALIZATION = 0.8
# Calibration. The evidence of the head and of the face overlaps, and beyond the knee it grows only as its logarithm.
_WEIGHT, _KNEE = 0.35, 8.0
# One person's real scans differ more than the model expects, in hair above all. Scans of the whole head get this back.
_ALLOWANCE, _ALLOWANCE_NATS = 2.8, 5.0
# Strangers pass a calibrated ratio of r at most once in r times. In practice it is about this many times rarer.
_RARITY = 8.0
_BLOCK = 512  # templates at a time, which stay in the processor's cache


@dataclass(frozen=True, eq=False)
class FaceModel:
    """Turns observations (`geometry.head_fit.observe`) into statistics, and compares them. NaN rows give NaN."""

    population: Population

    @classmethod
    def built_in(cls) -> "FaceModel":
        """The model that has seen only simulated people."""
        return cls(Population.simulated())

    def adapted(self, observations: Floats, labels: Ints) -> "FaceModel":
        """The built-in model, moved towards these people as far as their number warrants.

        Statistics from different models cannot be compared or added: encode the observations again.
        """
        return FaceModel(adapt(observations, labels))

    def encode(self, observations: Floats) -> Floats:
        """(scans, 2 * FEATURES) statistics. Add up a person's rows to make their template."""
        values, noise = self.population.measure(observations)
        for part in HEAD, FACE:
            reliability = 1 / (1 + noise[:, part])
            excess = (np.square(values[:, part] * reliability).sum(axis=1) + 1) / (reliability.sum(axis=1) + 1)
            values[:, part] /= excess[:, None] ** (_LENGTH_NORMALIZATION / 2)
        return np.hstack([values / noise, 1 / noise], dtype=np.float32)

    def compare(self, probes: Floats, templates: Floats) -> Floats:
        """(probes, templates) natural logarithms of the likelihood ratio of one person against two."""
        if len(probes) > len(templates):
            return self.compare(templates, probes).T
        scores = np.empty((len(probes), len(templates)), np.float32)
        kinship = float(self.population.kinship)
        head, face = _beliefs(probes, HEAD), _beliefs(probes, FACE)
        for start in range(0, len(templates), _BLOCK):
            block = slice(start, start + _BLOCK)
            other_head, other_face = _beliefs(templates[block], HEAD), _beliefs(templates[block], FACE)
            coverage = (-np.expm1(-each.nats() / _ALLOWANCE_NATS) for each in (head, other_head))
            scores[:, block] = _evidence(head, other_head, kinship) + _evidence(face, other_face, kinship)
            scores[:, block] += _ALLOWANCE * np.outer(*coverage)
        return scores

    def identity(self, statistics: Floats) -> Floats:
        """(scans, components) posterior means, for fusion at the level of features."""
        return _beliefs(statistics, HEAD).means

    def threshold(self, far: float, candidates: int = 1) -> float:
        """The score that a stranger's best match among so many templates passes about this often, or less."""
        return float(np.log(max(candidates, 1) / (_RARITY * far)))

    def to_arrays(self) -> dict[str, Floats]:
        """Plain arrays, for saving."""
        return {field.name: getattr(self.population, field.name) for field in fields(Population)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "FaceModel":
        """The model that gave these arrays."""
        return cls(Population(*(np.asarray(arrays[field.name], np.float32) for field in fields(Population))))


def _beliefs(statistics: Floats, part: slice) -> Beliefs:
    statistics = np.asarray(statistics, np.float32)
    weighted, precisions = statistics[:, :FEATURES][:, part], statistics[:, FEATURES:][:, part]
    gains = 1 / (1 + (1 + _SHARED_ERROR) * precisions)
    return Beliefs(weighted * gains, precisions * gains)


def _evidence(first: Beliefs, second: Beliefs, kinship: float) -> Floats:
    """One part's share of the scores: one person, against two people of one population."""
    return _WEIGHT * _KNEE * np.arcsinh(log_ratios(first, second, kinship) / _KNEE)
