"""Ready feature tables, as CSV or NPZ: alone as a dataset, or joined to scans."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Strings
from facefuse.datasets.dataset import Dataset, scan_id
from facefuse.datasets.manifest import PATH_COLUMNS, SUBJECT_COLUMNS
from facefuse.errors import FacefuseError, some
from facefuse.io.cells import clean_text
from facefuse.io.npz import read_npz
from facefuse.io.tables import Table, column_key, is_number

log = logging.getLogger(__name__)


class _Features(NamedTuple):
    path: Path
    values: Floats
    columns: dict[str, Strings]  # `scan`, `subject` and any others that are not features
    table: Table | None = None
    rows: Collection[int] = ()

    def place(self, index: int) -> str:
        return f"line {self.table.line(list(self.rows)[index])}" if self.table else f"row {index + 1}"


def read_features(
    paths: Mapping[str, Path],
    scans: Dataset | None,
    label: int | str | None,
    other: Collection[str],
    encoding: str | None,
) -> Dataset:
    """Add the tables to `scans`, or make a dataset of them. `other` names further columns that are not features."""
    tables = {}
    for name, path in paths.items():
        is_npz = path.suffix.lower() == ".npz"
        tables[name] = (
            _read_npz(path, other) if is_npz else _read_csv(path, label, other, encoding, alone=scans is None)
        )
        infinite = np.flatnonzero(np.isinf(tables[name].values).any(axis=1))
        if len(infinite):
            raise FacefuseError(
                f"{path}, {tables[name].place(infinite[0])}: a value is infinite. Leave the cell empty instead."
            )
        if np.isnan(tables[name].values).all():
            raise FacefuseError(f"{path} holds no features.")
    first = next(iter(tables.values()))
    dataset = scans or _dataset_of(first)
    for name, table in tables.items():
        by_id = "scan" in table.columns and (scans is not None or "scan" in first.columns)
        if scans is not None and not by_id:
            raise FacefuseError(
                f"{table.path} needs a 'scan' column, to say which scan of {scans.origin} each row is of."
            )
        dataset.tables[name] = _lined_up(table, dataset, by_id)
    return dataset


def _dataset_of(table: _Features) -> Dataset:
    if "subject" not in table.columns:
        raise FacefuseError(f"{table.path} has no labels. Add an array named 'labels'.")
    ids = table.columns.get("scan", np.arange(1, len(table.values) + 1).astype(str))
    return Dataset(
        str(table.path), [*map(scan_id, ids.tolist())], table.columns["subject"].tolist(), columns=table.columns
    )


def _lined_up(table: _Features, dataset: Dataset, by_id: bool) -> Floats:
    """The table's rows in the dataset's order."""
    positions: list[int | None] = list(range(len(table.values)))
    if by_id:
        scans = table.columns["scan"].tolist()
        seen: dict[object, int] = {}
        positions = [dataset.find(scan) for scan in scans]
        for index, (scan, position) in enumerate(zip(scans, positions, strict=True)):
            if (earlier := seen.setdefault(scan if position is None else position, index)) != index:
                raise FacefuseError(f"{table.path}, {table.place(index)}: {scan} is also on {table.place(earlier)}.")
        if unknown := [index for index, position in enumerate(positions) if position is None]:
            rows = some([f"{table.place(index)} ({scans[index]})" for index in unknown[:5]] + unknown[5:], 5)
            raise FacefuseError(
                f"{table.path}: these rows name no one scan of {dataset.origin}: {rows}. "
                f"Use ids such as {dataset.ids[0]}."
            )
        if len(positions) < len(dataset.ids):
            log.warning(
                "%s has no row for %d scans; that set is missing for them.",
                table.path,
                len(dataset.ids) - len(positions),
            )
    elif len(positions) != len(dataset.ids):
        raise FacefuseError(
            f"{table.path} has {len(positions)} rows, ending on {table.place(len(positions) - 1)}, "
            f"but {dataset.origin} has {len(dataset.ids)}. Give the tables the same rows in the same order, "
            "or a 'scan' column."
        )
    order = np.array(positions)
    if "subject" in table.columns:
        expected = np.array(dataset.subjects)[order]
        for index in np.flatnonzero(table.columns["subject"] != expected)[:1]:
            raise FacefuseError(
                f"{table.path}, {table.place(index)}: the label is '{table.columns['subject'][index]}', "
                f"but {dataset.origin} has '{expected[index]}' for the same sample."
            )
    values = np.full((len(dataset.ids), table.values.shape[1]), np.nan)
    values[order] = table.values
    return values


def _read_csv(
    path: Path, label: int | str | None, other: Collection[str], encoding: str | None, alone: bool
) -> _Features:
    named = (column_key(label),) if isinstance(label, str) else SUBJECT_COLUMNS
    table = Table(path, encoding, header_with=named + PATH_COLUMNS)
    found = {"scan": table.column(*reversed(PATH_COLUMNS))} | {
        column_key(name): table.column(name) for name in (*other, "split")
    }
    found["subject"] = table.column(*named)
    has_names = any(column is not None for column in found.values())
    if isinstance(label, str) and found["subject"] is None:
        raise FacefuseError(f"{path} has no column '{label}', which dataset.label names.")
    if isinstance(label, int) and not -table.width <= label < table.width:
        raise FacefuseError(f"dataset.label is {label}, but {path} has {table.width} columns, counted from 0.")
    width = table.filled_width
    if isinstance(label, int) or (found["subject"] is None and alone):
        found["subject"] = (label if isinstance(label, int) else -1) % width
    text = {name: column for name, column in found.items() if column is not None}
    features = [column for column in range(width) if column not in text.values()]

    names = [table.header[column] for column in features]
    counting = [name for name in names if name] in (
        [*map(str, range(first, first + sum(map(bool, names))))] for first in (0, 1)
    )
    has_header = has_names or (counting and len(names) > 1) or not all(is_number(name) for name in names if name)
    if has_header and features and table.header[features[0]] in ("", "Unnamed: 0"):
        features = features[1:]  # the row numbers that pandas and R write would give away the labels' order
    for column in list(features) if has_header else ():
        cells = [row[column] for row in table.head[1:] if column < len(row) and row[column]]
        # A column of words, such as a pose or a remark, is no feature.
        if cells and all(cell[0].isalpha() and not is_number(cell) for cell in cells):
            features.remove(column)
            text[column_key(table.header[column])] = column
    frame = table.read(text.values(), header=has_header)
    columns = {name: frame[column].to_numpy(str) for name, column in text.items()}
    for name in columns.keys() & {"scan", "subject"}:
        for row in frame.index[columns[name] == ""][:1]:
            raise table.error(row, f"the {'label' if name == 'subject' else name} is empty.")
    return _Features(path, table.numbers(frame[features]), columns, table, frame.index)


def _read_npz(path: Path, other: Collection[str]) -> _Features:
    arrays = {name.lower(): array for name, array in read_npz(path).items()}
    values = arrays.get("features", arrays.get("x"))
    if values is None or values.ndim != 2 or values.dtype.kind not in "biuf":
        raise FacefuseError(
            f"{path} needs an array of numbers named 'features', with a row a sample. It has: {some([*arrays])}."
        )
    aliases = {"scan": ("scan", "scans"), "subject": ("labels", "y", "subjects", *SUBJECT_COLUMNS)}
    columns = {}
    for name, keys in (aliases | {column_key(name): (name.lower(),) for name in (*other, "split")}).items():
        for key in [key for key in keys if key in arrays][:1]:
            if arrays[key].size != len(values):
                raise FacefuseError(f"{path} has {len(values)} rows of features, but {arrays[key].size} of '{key}'.")
            columns[name] = np.array([clean_text(cell) for cell in arrays[key].ravel().astype(str)])
    return _Features(path, values.astype(np.float64), columns)
