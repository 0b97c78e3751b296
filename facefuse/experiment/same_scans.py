"""Whether scans that have the same names in two runs are the same scans.

A run keeps no copy or hash of its scans, so this goes by what scans.csv says of each: its size, and where its face is.
"""

import numpy as np
import pandas as pd

from facefuse.arrays import Bools
from facefuse.experiment.finished_runs import Point

_SOURCE = ("dataset.path", "dataset.synthetic.seed")
_READING = ("dataset.depth", "dataset.units")
# Another version, or another copy of a scan, moves its face by less than this: in millimetres, and in radians.
_POSE_TOLERANCES = {"nose": 3.0, "rotvec": 0.05}
_MOST_OF_ONE_SIZE = 3
_MOST_UNLIKE = 0.1


def are_other_scans(point: Point, other: Point) -> bool:
    """Whether names that both runs have stand for different scans. Tables of features cannot show it."""
    sources = [_settings(each, _SOURCE) for each in (point, other)]
    if not all(sources):
        return False
    is_read_otherwise = sources[0] == sources[1] and _settings(point, _READING) != _settings(other, _READING)
    if point.scans is None or other.scans is None or is_read_otherwise:
        return sources[0] != sources[1]
    names = point.scans.index.intersection(other.scans.index)
    return len(names) > 0 and bool((~_are_alike(point.scans.loc[names], other.scans.loc[names])).mean() > _MOST_UNLIKE)


def _settings(point: Point, prefixes: tuple[str, ...]) -> dict[str, object]:
    return {key: value for key, value in point.settings.items() if key.startswith(prefixes)}


def _are_alike(scans: pd.DataFrame, others: pd.DataFrame) -> Bools:
    """For each scan: it has the same number of vertices where that says something, or its face has the same pose."""
    sizes = scans["vertices"].fillna(0)
    same_size = (sizes == others["vertices"].fillna(0)).to_numpy()
    is_telling = (sizes.map(sizes.value_counts()) <= _MOST_OF_ONE_SIZE).to_numpy()
    same_pose, has_pose = np.ones((2, len(scans)), bool)
    for name, tolerance in _POSE_TOLERANCES.items():
        own, other = (each.reindex(columns=[f"{name}_{axis}" for axis in "xyz"]) for each in (scans, others))
        gaps = np.linalg.norm(own - other, axis=1)
        # Where all faces were aligned beforehand, other people's are within the tolerance too.
        spread = pd.Series(np.linalg.norm(own - own.median(), axis=1)).median()
        same_pose &= gaps <= min(tolerance, spread / 2)
        has_pose &= ~np.isnan(gaps)
    return same_pose | (same_size & (is_telling | ~has_pose))
