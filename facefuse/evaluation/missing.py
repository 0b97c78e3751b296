"""The conditions under which a method is tested, and the paper's missing features."""

from typing import Literal, NamedTuple

import numpy as np

from facefuse.arrays import Bools


class Condition(NamedTuple):
    fraction: float = 0.0  # of the target set's axes removed
    samples: float = 0.0  # the share of scans that lose them
    baselines: Literal["fill", "present"] = "fill"
    hidden: str = ""  # a region of the face cut out of each probe


def draw_missing(condition: Condition, scans: int, axes: int, seed: tuple[int, ...]) -> Bools:
    """(scans, axes): what is removed. With one seed, a heavier condition removes all that a lighter one does."""
    rng = np.random.default_rng(seed)
    damaged = rng.permutation(scans) < max(round(condition.samples * scans), condition.samples > 0)
    order = rng.permuted(np.tile(np.arange(axes), (scans, 1)), axis=1)
    return damaged[:, None] & (order < max(round(condition.fraction * axes), condition.fraction > 0))
