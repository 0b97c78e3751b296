"""Files that fix a protocol: roles, assignments and pairs."""

from pathlib import Path

import numpy as np
import pandas as pd

from facefuse.arrays import Ints, Strings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.io.bee import read_bee
from facefuse.io.packed import read_packed
from facefuse.io.scores import read_matrix
from facefuse.io.tables import Table
from facefuse.protocols.bee_masks import masked_pairs
from facefuse.protocols.split import Roles

ROLES = ("train", "gallery", "probe")
_PROBE_COLUMNS, _GALLERY_COLUMNS = ("probe", "query"), ("gallery", "target", "reference")


def parse_roles(cells: Strings, scans: Ints, dataset: Dataset, origin: str) -> Roles:
    """From a cell for each of `scans` that holds its role, or two joined by a plus sign."""
    roles = [cell.lower().split("+") for cell in cells]
    wrong = [
        f"{dataset.ids[scan]} ('{cell}')"
        for scan, cell, each in zip(scans, cells, roles, strict=True)
        if set(each) - set(ROLES)
    ]
    if wrong:
        raise FacefuseError(
            f"{origin}: a role must be {', '.join(ROLES[:2])} or {ROLES[2]}, but these have another: {some(wrong)}."
        )
    train, gallery, probes = (np.unique(scans[[role in each for each in roles]]) for role in ROLES)
    return Roles(train, gallery, probes)


def read_assignments(path: Path, dataset: Dataset, encoding: str | None) -> list[Roles]:
    """The roles in each repeat of an earlier run's assignments.csv."""
    table = Table(path, encoding, header_with=("role",))
    repeat, scan, role, fold = map(table.column, ("repeat", "scan", "role", "fold"))
    if repeat is None or scan is None or role is None:
        raise FacefuseError(
            f"{path} needs the columns repeat, scan and role, as in the assignments.csv of an earlier run."
        )
    frame = table.read({*range(table.width)} - {fold})
    scans = _positions(table, frame[scan], dataset)
    folds = np.full(len(frame), np.nan) if fold is None else table.numbers(frame[[fold]])[:, 0]
    repeats = []
    for value in frame[repeat].unique():
        rows = (frame[repeat] == value).to_numpy()
        roles = parse_roles(frame[role].to_numpy(str)[rows], scans[rows], dataset, str(path))
        by_scan = np.full(len(dataset.ids), np.nan)
        np.fmax.at(by_scan, scans[rows], folds[rows])
        given = by_scan[roles.train]
        repeats.append(roles if np.isnan(given).any() else roles._replace(fold=given.astype(np.int64)))
    return repeats


def read_pairs(path: Path, dataset: Dataset, encoding: str | None) -> tuple[Ints, Ints]:
    """The probe and the gallery scan of each comparison, from a list of pairs or from a mask in CSV or BEE."""
    data = read_packed(path)
    if mask := read_bee(path, data):
        return masked_pairs(path, mask, dataset)
    table = Table(path, encoding, header_with=_PROBE_COLUMNS + _GALLERY_COLUMNS, data=data)
    first, second = table.column(*_PROBE_COLUMNS), table.column(*_GALLERY_COLUMNS)
    if None in (first, second) and table.width > 2 and (table.width > 3 or dataset.find(table.header[0]) is None):
        row_ids, column_ids, cells, lines = read_matrix(table, table.filled_width)
        rows = _positions(table, pd.Series(row_ids, lines, "category"), dataset)
        if unknown := [name for name in column_ids if dataset.find(name) is None]:
            raise FacefuseError(f"{path}: its first row names no scan of {dataset.origin} with {some(unknown)}.")
        columns = np.array([dataset.find(name) for name in column_ids])
        if len(set(rows)) < len(rows) or len(set(columns)) < len(columns):
            raise FacefuseError(f"{path} names a scan in two rows or in two columns. Keep one.")
        in_row, in_column = np.nonzero((cells != 0) & ~np.isnan(cells))
        return rows[in_row], columns[in_column]
    if table.width < 2:
        raise FacefuseError(
            f"{path} needs the columns 'probe' and 'gallery', or a matrix with scan ids in its first row and column."
        )
    frame = table.read(range(table.width), header=all(dataset.find(cell) is None for cell in table.header))
    sides = (first, second) if first is not None and second is not None else (0, 1)
    return _positions(table, frame[sides[0]], dataset), _positions(table, frame[sides[1]], dataset)


def _positions(table: Table, names: pd.Series, dataset: Dataset) -> Ints:
    found = [dataset.find(name) for name in names.cat.categories]
    positions = np.array([-1 if position is None else position for position in found], np.int64)[names.cat.codes]
    if len(unknown := names[positions < 0]):
        more = f", nor do {len(unknown) - 1} more rows" if len(unknown) > 1 else ""
        raise table.error(
            unknown.index[0],
            f"'{unknown.iloc[0]}' names no one scan of {dataset.origin}{more}. Use ids such as {dataset.ids[0]}.",
        )
    return positions
