"""The conditions under which a system is tested: intact, with missing features as in the paper, or under occlusion."""

from typing import Literal, NamedTuple

import numpy as np

from facefuse.arrays import Bools


class Condition(NamedTuple):
    """What the scans lack. The default is nothing."""

    fraction: float = 0.0  # of the target set's components removed
    samples: float = 0.0  # the share of scans that lose them
    baselines: Literal["fill", "present"] = "fill"
    occlusion: str = ""  # a region of the face cut out of each probe


INTACT = Condition()


def draw_missing(condition: Condition, scans: int, components: int, seed: tuple[int, ...]) -> Bools:
    """(scans, components): what is removed. With one seed, a heavier condition removes all that a lighter one does."""
    rng = np.random.default_rng(seed)
    affected = rng.permutation(scans) < max(round(condition.samples * scans), condition.samples > 0)
    order = rng.permuted(np.tile(np.arange(components), (scans, 1)), axis=1)
    return affected[:, None] & (order < max(round(condition.fraction * components), condition.fraction > 0))
