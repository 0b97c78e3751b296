"""Find the comparisons that two systems have in common, on which alone a paired difference means something."""

from dataclasses import replace

import numpy as np
import pandas as pd

from facefuse.arrays import Ints
from facefuse.io.comparisons import Comparisons, Identities, same_id


class NotSharedError(Exception):
    """Two lists of scores cannot be paired. The text says why, to follow the names of both."""


def shared_comparisons(first: Comparisons, second: Comparisons) -> tuple[Comparisons, Comparisons]:
    """The scores of both for the comparisons that they share, row for row and with the same ids.

    Lists without ids go by row, if they have the same labels in the same order.
    """
    if first.identities is None or second.identities is None:
        if first.identities or second.identities or not np.array_equal(first.genuine, second.genuine):
            raise NotSharedError("cannot be matched without ids in both, or the same labels in the same order")
        return first, second
    rows, other_rows = _matching_rows(first.identities, second.identities)
    genuine = first.genuine[rows]
    if not len(genuine):
        raise NotSharedError(
            "share no probes" if _share_no_probe(first.identities, second.identities) else "share no comparisons"
        )
    if not np.array_equal(genuine, second.genuine[other_rows]):
        raise NotSharedError("give the same pairs of ids different labels")
    if genuine.all() or not genuine.any():
        raise NotSharedError("do not share both genuine and impostor comparisons")
    shared = replace(first, scores=first.scores[rows], genuine=genuine, identities=first.identities.among(rows))
    return shared, replace(shared, name=second.name, scores=second.scores[other_rows])


def _share_no_probe(first: Identities, second: Identities) -> bool:
    return set(first.probe.unique()).isdisjoint(second.probe.unique())


def _matching_rows(first: Identities, second: Identities) -> tuple[Ints, Ints]:
    """The rows of each list that have the same ids. Ids that a list repeats are matched in order."""
    columns = [(one, other) for one, other in zip(first, second, strict=True) if one is not None and other is not None]
    size = len(first.probe)
    if size == len(second.probe) and all(same_id(one, other).all() for one, other in columns):
        return np.arange(size), np.arange(size)
    keys = np.zeros(size + len(second.probe), np.int64)
    for pair in columns:
        joined = pd.api.types.union_categoricals(pair)
        keys = pd.factorize(keys * len(joined.categories) + joined.codes)[0]
    own, other = (_numbered(part, len(keys)) for part in np.split(keys, [size]))
    found = pd.Index(other).get_indexer(own)
    return np.flatnonzero(found >= 0), found[found >= 0]


def _numbered(keys: Ints, limit: int) -> Ints:
    """Keys below `limit`, made to differ where they are repeated."""
    if np.bincount(keys).max() == 1:
        return keys
    return keys + limit * pd.Series(keys).groupby(keys).cumcount().to_numpy()
