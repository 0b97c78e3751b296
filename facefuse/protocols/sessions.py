"""Which scans must stay on one side of every split and fold: those of one session, and the copies of a table's row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.datasets.dataset import Dataset
from facefuse.features.folds import scans_by_person
from facefuse.features.lda import mean_present

# Rows with fewer different values, such as class indicators or a single grade, can be equal without being copies.
_LEAST_VALUES = 5
# A rounded copy lies this near its original, as a share of the usual squared distance between a person's rows.
_NEAR = 1e-3


class Sessions(NamedTuple):
    """For each scan, the first scan of its kind."""

    numbers: Ints  # the scans that stay together, for either reason
    copies: Ints  # the scans whose rows are copies of each other

    @property
    def copied_rows(self) -> int:
        """How many rows repeat an earlier one."""
        return int((self.copies != np.arange(len(self.copies))).sum())


def sessions_of(dataset: Dataset, groups: Strings | None) -> Sessions:
    """`groups` is the column that `protocol.group` names. Two people may have sessions of the same name."""
    links = list(_copied_rows(dataset))
    copies = _joined(len(dataset.ids), links)
    if groups is None:
        return Sessions(copies, copies)
    names, group = np.unique(groups, return_inverse=True)
    _, first, session = np.unique(dataset.labels * len(names) + group, return_index=True, return_inverse=True)
    return Sessions(_joined(len(dataset.ids), [*links, *enumerate(first[session].tolist())]), copies)


def _copied_rows(dataset: Dataset) -> Iterator[tuple[int, int]]:
    """Rows that are equal in one table with many different values, or in all the tables of a dataset without scans."""
    if dataset.tables and not dataset.sources:
        whole = np.hstack(list(dataset.tables.values()))
        if whole.shape[1] >= _LEAST_VALUES:
            yield from _equal(whole, np.flatnonzero(~np.isnan(whole).all(axis=1)))
    for table in dataset.tables.values():
        rich = np.flatnonzero((np.diff(np.sort(table[:, :200]), axis=1) > 0).sum(axis=1) >= _LEAST_VALUES - 1)
        yield from _equal(table, rich)
        if len(rich):
            yield from _nearly_equal(table, [rich[rows] for rows in scans_by_person(dataset.labels[rich])])


def _equal(table: Floats, rows: Ints) -> Iterator[tuple[int, int]]:
    """Each of these rows, with the first of them that has the same values."""
    seen: dict[bytes, int] = {}
    return ((row, seen.setdefault(table[row].tobytes(), row)) for row in rows.tolist())


def _nearly_equal(table: Floats, rows_by_person: list[Ints]) -> Iterator[tuple[int, int]]:
    """Pairs of one person's rows that differ by no more than rounding."""
    deviations = [np.nan_to_num(table[rows] - mean_present(table[rows])) for rows in rows_by_person]
    variance = np.concatenate(deviations).var(axis=0)
    # Each column counts alike, or one of large values would decide alone.
    weights = 1 / np.sqrt(np.where(variance > 0, variance, 1) * max(np.count_nonzero(variance), 1))
    for rows, values in zip(rows_by_person, deviations, strict=True):
        values = values * weights
        squares = np.square(values).sum(axis=1)
        for start in range(0, len(rows), 1000):
            block = slice(start, start + 1000)
            first, second = np.nonzero(squares[block, None] + squares - 2 * values[block] @ values.T < _NEAR)
            yield from zip(rows[block][first].tolist(), rows[second].tolist(), strict=True)


def _joined(count: int, links: list[tuple[int, int]]) -> Ints:
    """For each of so many scans, the first that a chain of links joins it to."""
    first = np.arange(count)
    one, other = np.array(links, np.int64).reshape(-1, 2).T
    while (first[one] != first[other]).any():
        least = np.minimum(first[one], first[other])
        np.minimum.at(first, np.r_[one, other], np.r_[least, least])
    return first
