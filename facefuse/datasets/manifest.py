"""A manifest: a table with a row a scan."""

import re
import unicodedata
from pathlib import Path

import numpy as np

from facefuse.datasets.dataset import Dataset, Point, ScanFile, scan_id
from facefuse.datasets.folders import SYNTHETIC_MARK
from facefuse.datasets.patterns import pattern_columns, subject_of
from facefuse.errors import FacefuseError
from facefuse.io.tables import Table, column_key, is_number

PATH_COLUMNS = ("path", "file", "filename", "scan")
SUBJECT_COLUMNS = ("subject", "subject_id", "label", "class", "identity", "person")
_NOSE_COLUMNS = ("nose_x", "nose_y", "nose_z")
_EXTENSION = re.compile(r"\.[A-Za-z]\w{1,3}$")


def read_manifest(path: Path, pattern: str | None, encoding: str | None) -> Dataset:
    """The dataset that a manifest lists.

    A scan may have two rows only to be both `train` and `gallery`. Its `split` is then `train+gallery`.
    The pattern's named groups add the columns that the manifest lacks.
    """
    table = Table(path, encoding, header_with=PATH_COLUMNS + SUBJECT_COLUMNS)
    path_column, subject_column = table.column(*PATH_COLUMNS), table.column(*SUBJECT_COLUMNS)
    if path_column is None or (subject_column is None and pattern is None):
        raise FacefuseError(
            f"{path} needs a header row with the columns 'path' and 'subject', but it starts with: "
            f"{', '.join(table.header)[:200]}"
        )
    nose_columns = [column for name in _NOSE_COLUMNS if (column := table.column(name)) is not None]
    if len(nose_columns) in (1, 2):
        raise FacefuseError(f"{path} needs all of the columns {', '.join(_NOSE_COLUMNS)}, or none.")
    text = [column for column in range(table.width) if column not in nose_columns]
    frame = table.read(text)
    noses = table.numbers(frame[nose_columns])
    names = {column: column_key(table.header[column]) for column in text if table.header[column]}

    rows: dict[str, tuple[int, dict[str, str], Point | None]] = {}
    for (row, *values), nose in zip(frame[text].itertuples(), noses, strict=True):
        cells = dict(zip(text, values, strict=True))
        scan = scan_id(cells[path_column])
        subject = subject_of(scan, pattern) if subject_column is None else cells[subject_column]
        if not scan or not subject:
            raise table.error(row, f"the {'subject' if scan else 'path'} is empty.")
        if 0 < np.isfinite(nose).sum() < 3:
            raise table.error(row, "a nose tip needs all three of its numbers.")
        columns = {name: cells[column] for column, name in names.items()} | {"subject": subject}
        if scan in rows:
            earlier, known, _ = rows[scan]
            roles = sorted({known.get("split", "").lower(), columns.get("split", "").lower()})
            if roles != ["gallery", "train"] or known["subject"] != subject:
                both = f", as {' and as '.join(roles)}" if len(roles) > 1 else ""
                raise table.error(row, f"{scan} is also on line {table.line(earlier)}{both}. List each scan once.")
            columns["split"] = "train+gallery"
        rows[scan] = row, columns, tuple(nose.tolist()) if np.isfinite(nose).any() else None

    records = [columns for _, columns, _ in rows.values()]
    folder = path.parent
    colours, infrareds = _pictures(records, folder, "colour", "color"), _pictures(records, folder, "ir")
    return Dataset(
        str(path),
        list(rows),
        [record["subject"] for record in records],
        [
            ScanFile(_on_disk(folder / scan), nose, colour, ir, folder)
            for (scan, (_, _, nose)), colour, ir in zip(rows.items(), colours, infrareds, strict=True)
        ],
        pattern_columns(list(rows), pattern)
        | {name: np.array([record[name] for record in records]) for name in records[0]},
        synthetic=(path.parent / SYNTHETIC_MARK).exists(),
    )


def _pictures(records: list[dict[str, str]], folder: Path, *names: str) -> list[Path | None]:
    """Each scan's picture, from the first of these columns that names files. Another may hold the colour of hair."""
    for name in names:
        cells = [scan_id(record.get(name, "")) for record in records]
        if any(map(_EXTENSION.search, cells)):
            # R writes NA for an empty cell.
            return [_on_disk(folder / cell) if cell and not is_number(cell) else None for cell in cells]
    return [None] * len(records)


def _on_disk(path: Path) -> Path:
    """Files copied from a Mac spell their accents in two parts."""
    if str(path).isascii():
        return path
    known = Path(path.anchor)
    for part in path.relative_to(known).parts:
        decomposed = known / unicodedata.normalize("NFD", part)
        known = decomposed if decomposed.exists() and not (known / part).exists() else known / part
    return known
