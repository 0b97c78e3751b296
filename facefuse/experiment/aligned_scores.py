"""Align several systems' score files, comparison by comparison, and split them for training and testing."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.io.comparisons import Comparisons, Identities

log = logging.getLogger(__name__)


class AlignedScores(NamedTuple):
    """Several systems' scores for the same comparisons."""

    scores: Floats  # (comparisons, systems)
    genuine: Bools
    identities: Identities | None
    labelled: bool = True  # if not, none counts as genuine

    @property
    def probe_numbers(self) -> Ints:
        """For each comparison, the number of its probe. Without ids, each comparison is a probe of its own."""
        return self.identities.probe_numbers if self.identities else np.arange(len(self.scores))

    @property
    def can_rank(self) -> bool:
        """Whether each probe has candidates to rank."""
        return self.identities is not None and self.identities.can_rank(self.probe_numbers)

    def among(self, rows: Bools) -> "AlignedScores":
        """These comparisons alone."""
        identities = self.identities.among(rows) if self.identities else None
        return AlignedScores(self.scores[rows], self.genuine[rows], identities, self.labelled)


def align(systems: Sequence[Comparisons]) -> AlignedScores:
    """Match comparisons by id, with NaN where a system lacks one. Files without ids must agree row by row."""
    if not all(system.labelled for system in systems):
        systems = [_without_labels(system) for system in systems]
    identities = [system.identities for system in systems if system.identities]
    if len(identities) < len(systems):
        return _align_by_row(systems)
    name_people = all(each.real is not None for each in identities)
    fields = ("claimed", "real", "probe", "model") if name_people else ("probe", "model")
    ids = {
        field: pd.api.types.union_categoricals([getattr(each, field) for each in identities], sort_categories=True)
        for field in fields
    }
    all_rows = pd.DataFrame(ids).groupby(list(fields), observed=True).ngroup().to_numpy()
    first_seen = np.unique(all_rows, return_index=True)[1]
    aligned = AlignedScores(
        np.full((len(first_seen), len(systems)), np.nan),
        np.concatenate([system.genuine for system in systems])[first_seen],
        Identities(**ids).among(first_seen),
        systems[0].labelled,
    )
    rows_of = np.split(all_rows, np.cumsum([len(system.scores) for system in systems])[:-1])
    for column, (system, rows) in enumerate(zip(systems, rows_of, strict=True)):
        _check_rows(system, identities[column], rows, aligned.genuine)
        if column > 0 and not np.isin(rows, rows_of[0]).any():
            raise FacefuseError(
                f"{system.name} and {systems[0].name} have no comparison in common. They must use the same ids."
            )
        if lacking := len(first_seen) - len(rows):
            log.warning(
                "%s lacks %d of the %d comparisons; they count as failed for it.", system.name, lacking, len(first_seen)
            )
        aligned.scores[rows, column] = system.scores
    return aligned


def halve(aligned: AlignedScores) -> tuple[AlignedScores, AlignedScores]:
    """The first half of the people, with shorter ids first, and the rest. Comparisons between them are left out."""
    ids = aligned.identities
    if ids is None:
        log.warning("Without ids, the halves for training and testing may share people.")
        first = np.zeros(len(aligned.genuine), bool)
        for rows in np.flatnonzero(aligned.genuine), np.flatnonzero(~aligned.genuine):
            first[rows[: len(rows) // 2]] = True
        return aligned.among(first), aligned.among(~first)
    if ids.claimed is None or ids.real is None:
        claimed_first, real_first = _halve_linked_samples(ids, aligned.genuine)
    else:
        people = sorted({*ids.claimed.unique(), *ids.real.unique()}, key=lambda name: (len(name), name))
        first_half = people[: len(people) // 2]
        claimed_first, real_first = ids.claimed.isin(first_half), ids.real.isin(first_half)
    return aligned.among(claimed_first & real_first), aligned.among(~claimed_first & ~real_first)


def _without_labels(system: Comparisons) -> Comparisons:
    ids = system.identities and Identities(system.identities.probe, system.identities.model)
    return Comparisons.unlabelled(system.name, system.scores, ids)


def _align_by_row(systems: Sequence[Comparisons]) -> AlignedScores:
    bare = next(system for system in systems if not system.identities)
    for system in systems:
        if system.identities or not np.array_equal(system.genuine, bare.genuine):
            raise FacefuseError(
                f"{bare.name} has no ids, and cannot be aligned with {system.name}. Give every file ids, "
                "as in 'claimed real probe score', or none, with the same comparisons in the same order."
            )
    if len(systems) > 1:
        log.warning("These files have no ids, so they are aligned by row.")
    return AlignedScores(np.column_stack([system.scores for system in systems]), bare.genuine, None, bare.labelled)


def _check_rows(system: Comparisons, ids: Identities, rows: Ints, genuine: Bools) -> None:
    """`rows` places each of the system's comparisons among the aligned ones, whose labels are `genuine`."""
    faults = {
        "twice, so it cannot be aligned by id": pd.Series(rows).duplicated().to_numpy(),
        "under another label than an earlier file does. Give the files the same labels": genuine[rows]
        != system.genuine,
    }
    for fault, where in faults.items():
        if where.any():
            row = where.argmax()
            raise FacefuseError(f"{system.name} compares probe '{ids.probe[row]}' with '{ids.model[row]}' {fault}.")


def _halve_linked_samples(ids: Identities, genuine: Bools) -> tuple[Bools, Bools]:
    """Whether each model, and each probe, is in the first half. Samples that genuine pairs link are one person."""
    probe_people, model_people = ids.linked_people(genuine)
    count = max(probe_people.max(), model_people.max()) + 1
    # People with genuine pairs are halved apart from the rest, so that both halves get some.
    first = np.zeros(count, bool)
    mated = np.unique(model_people[genuine])
    for people in mated, np.setdiff1d(np.arange(count), mated):
        first[people[: len(people) // 2]] = True
    log.info("These files do not name people, so samples that genuine pairs link are taken for one person.")
    return first[model_people], first[probe_people]
