"""Line up several systems' score files, comparison by comparison."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.io.scores import CSV_COLUMNS, Comparisons, Identities

log = logging.getLogger(__name__)


class Lined(NamedTuple):
    """Several systems' scores for the same comparisons."""

    scores: Floats  # (comparisons, systems)
    genuine: Bools
    ids: pd.DataFrame | None  # `CSV_COLUMNS`

    @property
    def attempts(self) -> Ints:
        if self.ids is None:
            return np.arange(len(self.scores))
        return Identities(*(self.ids[column].array for column in CSV_COLUMNS)).attempts

    def among(self, rows: Bools) -> "Lined":
        return Lined(self.scores[rows], self.genuine[rows], None if self.ids is None else self.ids[rows])


def line_up(systems: Sequence[Comparisons]) -> Lined:
    """By id, with NaN where a system lacks a comparison. Files without ids must agree row by row."""
    first = systems[0]
    identities = [system.identities for system in systems if system.identities]
    if len(identities) < len(systems):
        for system in systems:
            if system.identities or not np.array_equal(system.genuine, first.genuine):
                bare = next(each for each in systems if not each.identities)
                other = system if system is not bare else first
                raise FacefuseError(
                    f"{bare.name} has no ids, and cannot be lined up with {other.name}. Give every file ids, "
                    "as in 'claimed real probe score', or none, with the same labels in the same order."
                )
        log.warning("These files have no ids, so they are lined up by row, and the halves may share people.")
        return Lined(np.column_stack([system.scores for system in systems]), first.genuine, None)

    ids = pd.DataFrame(
        {
            name: pd.api.types.union_categoricals(sides, sort_categories=True)
            for name, *sides in zip(CSV_COLUMNS, *identities, strict=True)
        }
    )
    row = ids.groupby([*CSV_COLUMNS], observed=True).ngroup().to_numpy()
    scores, start = np.full((row.max() + 1, len(systems)), np.nan), 0
    for column, system in enumerate(systems):
        rows = row[start : start + len(system.scores)]
        for twice in np.flatnonzero(pd.Series(rows).duplicated())[:1]:
            _, _, probe, model = ids.iloc[start + twice]
            raise FacefuseError(
                f"{system.name} compares probe '{probe}' with '{model}' twice, so it cannot be lined up by id."
            )
        if column and not np.isin(rows, row[: len(first.scores)]).any():
            raise FacefuseError(
                f"{system.name} and {first.name} have no comparison in common. They must use the same ids."
            )
        if len(rows) < len(scores):
            log.warning(
                "%s lacks %d of the %d comparisons; they count as failed for it.",
                system.name,
                len(scores) - len(rows),
                len(scores),
            )
        scores[rows, column], start = system.scores, start + len(rows)
    genuine = np.zeros(len(scores), bool)
    genuine[row] = np.concatenate([system.genuine for system in systems])
    return Lined(scores, genuine, ids.iloc[np.unique(row, return_index=True)[1]].reset_index(drop=True))


def halve(lined: Lined) -> tuple[Lined, Lined]:
    """The first half of the people, with shorter ids first, and the rest. Comparisons between them are left out."""
    if lined.ids is None:
        first = np.zeros(len(lined.genuine), bool)
        for rows in map(np.flatnonzero, (lined.genuine, ~lined.genuine)):
            first[rows[: len(rows) // 2]] = True
        return lined.among(first), lined.among(~first)
    claimed, real = (lined.ids[column] for column in CSV_COLUMNS[:2])
    people = sorted({*claimed.unique(), *real.unique()}, key=lambda name: (len(name), name))
    sides = [ids.isin(people[: len(people) // 2]).to_numpy() for ids in (claimed, real)]
    return lined.among(sides[0] & sides[1]), lined.among(~sides[0] & ~sides[1])
