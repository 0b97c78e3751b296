"""Ready feature tables, as CSV or NPZ: alone as a dataset, or joined to scans."""

import logging
from collections.abc import Collection, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.datasets.dataset import Dataset, scan_id
from facefuse.datasets.id_columns import id_columns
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
    headers: dict[int, str]  # of the features, by their position in the file; empty where there is no header
    table: Table | None = None
    rows: Collection[int] = ()

    def place(self, index: int) -> str:
        """Where a sample is in the file, for messages."""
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
        if path.suffix.lower() == ".npz":
            tables[name] = _read_npz(path, other)
        else:
            tables[name] = _read_csv(path, label, other, encoding, alone=scans is None)
        infinite = np.flatnonzero(np.isinf(tables[name].values).any(axis=1))
        if len(infinite):
            raise FacefuseError(
                f"{path}, {tables[name].place(infinite[0])}: a value is infinite. Leave the cell empty instead."
            )
    first = next(iter(tables.values()))
    dataset = scans or _dataset_of(first)
    for name in paths:
        table = tables.pop(name)  # so that only one is held twice
        by_id = "scan" in table.columns and (scans is not None or "scan" in first.columns)
        if scans is not None and not by_id:
            raise FacefuseError(
                f"{table.path} needs a 'scan' column, to say which scan of {scans.origin} each row is of."
            )
        positions = _positions(table, dataset, by_id)
        values = _without_id_columns(table, [dataset.subjects[position] for position in positions])
        if np.isnan(values).all():
            raise FacefuseError(f"{table.path} holds no features.")
        if np.array_equal(positions, np.arange(len(dataset.ids))):
            dataset.tables[name] = np.require(values, requirements=["C_CONTIGUOUS", "WRITEABLE"])
        else:
            dataset.tables[name] = np.full((len(dataset.ids), values.shape[1]), np.nan)
            dataset.tables[name][positions] = values
    return dataset


def _dataset_of(table: _Features) -> Dataset:
    if "subject" not in table.columns:
        raise FacefuseError(f"{table.path} has no labels. Add an array named 'labels'.")
    ids = table.columns.get("scan", np.arange(1, len(table.values) + 1).astype(str))
    return Dataset(
        str(table.path), [*map(scan_id, ids.tolist())], table.columns["subject"].tolist(), columns=table.columns
    )


def _without_id_columns(table: _Features, subjects: list[str]) -> Floats:
    headers = list(table.headers.items())
    found = id_columns(table.values, list(table.headers.values()), subjects)
    for column, holds in found.items():
        position, name = headers[column]
        shown = f"'{name}'" if name and not is_number(name) else position + 1
        log.warning("%s: column %s holds %s, so it is left out of the features.", table.path, shown, holds)
    return np.delete(table.values, list(found), axis=1) if found else table.values


def _positions(table: _Features, dataset: Dataset, by_id: bool) -> Ints:
    """Where each of the table's rows is in the dataset."""
    positions: list[int | None] = list(range(len(table.values)))
    if by_id:
        scans = table.columns["scan"].tolist()
        seen: dict[object, int] = {}
        positions = [dataset.find(scan) for scan in scans]
        for index, (scan, position) in enumerate(zip(scans, positions, strict=True)):
            if (earlier := seen.setdefault(scan if position is None else position, index)) != index:
                raise FacefuseError(f"{table.path}, {table.place(index)}: {scan} is also on {table.place(earlier)}.")
        if unknown := [index for index, position in enumerate(positions) if position is None]:
            rows = ", ".join(f"{table.place(index)} ({scans[index]})" for index in unknown[:5])
            if len(unknown) > 5:
                rows += f" and {len(unknown) - 5} more"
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
        differs = table.columns["subject"] != expected
        if differs.any():
            index = int(differs.argmax())
            raise FacefuseError(
                f"{table.path}, {table.place(index)}: the label is '{table.columns['subject'][index]}', "
                f"but {dataset.origin} has '{expected[index]}' for the same sample."
            )
    return order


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

    # A column of words, such as a pose or a remark, is no feature.
    words = [column for column in features if _holds_words(table, column)]
    features = [column for column in features if column not in words]
    has_header = has_names or _are_names([table.header[column] for column in features])
    headers = {column: table.header[column] if has_header else "" for column in features}
    if has_header and features and headers[features[0]] in ("", "Unnamed: 0"):
        log.warning("%s: column %d has no name, so it is left out as row numbers.", path, features[0] + 1)
        del headers[features.pop(0)]
    text |= {column_key(table.header[column]) if has_header else f"column_{column + 1}": column for column in words}
    frame = table.read(text.values(), header=has_header)
    columns = {name: frame[column].to_numpy(str) for name, column in text.items()}
    for name, called in ("scan", "scan"), ("subject", "label"):
        if name in columns and (empty := columns[name] == "").any():
            raise table.error(frame.index[empty][0], f"the {called} is empty.")
    return _Features(path, table.numbers(frame[features]), columns, headers, table, frame.index)


def _holds_words(table: Table, column: int) -> bool:
    cells = (row[column] for row in table.head[1:] if column < len(row) and row[column])
    first = next(cells, "")
    return all(cell[:1].isalpha() and not is_number(cell) for cell in chain([first], cells))


def _are_names(cells: list[str]) -> bool:
    """Whether the first cells of the features are a header: not all numbers, or a count from 0 or 1."""
    names = [cell for cell in cells if cell]
    counts = [[str(number) for number in range(first, first + len(names))] for first in (0, 1)]
    return (len(cells) > 1 and names in counts) or not all(map(is_number, names))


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
        key = next((key for key in keys if key in arrays), None)
        if key is not None:
            if arrays[key].size != len(values):
                raise FacefuseError(f"{path} has {len(values)} rows of features, but {arrays[key].size} of '{key}'.")
            columns[name] = np.array([clean_text(cell) for cell in arrays[key].ravel().astype(str)])
    return _Features(path, values.astype(np.float64, copy=False), columns, dict.fromkeys(range(values.shape[1]), ""))
