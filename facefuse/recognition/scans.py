"""Scans as a system takes them: their raw feature sets, and the features that have been extracted so far."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.features.lda import has_a_value

Sets = Mapping[str, Floats]


class MissingFeatures(NamedTuple):
    """Components of one set that some scans are to lack, to test how a system copes."""

    target: str
    removed: Bools  # (scans, components)
    replacement: float  # NaN, or 0 for the training mean

    def apply(self, features: Floats) -> Floats:
        """The target's (..., scans, components) features without them."""
        return np.where(self.removed, np.float32(self.replacement), features)


@dataclass
class Scans:
    """Each set is (scans, columns), with a row of NaN where a scan lacks it. Systems share what they extract."""

    sets: Sets
    missing: MissingFeatures | None = None
    extracted: dict[object, tuple[Floats, Floats | None]] = field(default_factory=dict)


def has_values(sets: Sets) -> Bools:
    """Which scans have a value in any set."""
    return np.any([has_a_value(data) for data in sets.values()], axis=0)
