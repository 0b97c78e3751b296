"""The one reader and writer of delimited text: manifests, feature tables, scores and results."""

import csv
import io
import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import numpy as np
import pandas as pd

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.cells import as_text, clean_text

# In order of trust: a semicolon or a tab is a delimiter wherever it is regular, while a comma may be a decimal mark.
_DELIMITERS = "\t;,| "
_NOT_A_NUMBER = ["nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL"]
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
GROUPED = re.compile(r"[-−]?[1-9]\d{0,2},\d{3}")  # its comma may group thousands, or be a decimal mark


class Table:
    """A table as people save it. Opening one looks only at its first rows, which `head` holds, without any title."""

    def __init__(
        self, path: Path, encoding: str | None = None, header_with: Collection[str] = (), data: bytes | None = None
    ) -> None:
        """`header_with` are column names, any of which marks the header row. `data` is a packed file's contents."""
        self.path, self._data = path, data
        with self._errors():
            limits.check(path.stat().st_size, limits.TABLE_BYTES, "bytes")
            with self._bytes() as file:
                self.encoding = encoding or json.detect_encoding(file.read(4))
            lines = list(islice(self._lines(), 60))
            if any("\0" in text for _, text in lines):
                raise FacefuseError("it is not a text table; save it as CSV")
            lines = [(number, text) for number, text in lines if text.strip(_DELIMITERS) and text[:2] != "# "]
            if not lines:
                raise FacefuseError("the file is empty")
            self.delimiter, rows, self.width = _split([text for _, text in lines], header_with)
        named = [i for i, row in enumerate(rows) if any(column_key(cell) in header_with for cell in row)]
        start = named[0] if named else _first_full_row(rows, self.width)
        self.head, self._start = rows[start:], lines[start][0]
        self.width = max(self.width, len(self.head[0]))
        self._skipped = self._start - 1

    @property
    def header(self) -> list[str]:
        """The first row, padded to the table's width. In a table with no header it is data."""
        return self.head[0] + [""] * (self.width - len(self.head[0]))

    @property
    def filled_width(self) -> int:
        """The width without the empty last column that a delimiter at the end of every row makes."""
        return max(column + 1 for row in self.head for column, cell in enumerate(row[: self.width]) if cell)

    def column(self, *names: str) -> int | None:
        """The position of the first of these columns that the header has, whatever its case and spacing."""
        keys = [column_key(cell) for cell in self.header]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                raise FacefuseError(f"{self.path} has two columns named '{key}'. Rename or remove one.")
            if key in keys:
                return keys.index(key)
        return None

    def read(self, text: Iterable[int], header: bool = True, gaps: bool = True) -> pd.DataFrame:
        """The rows, with columns by position. `text` columns are categories; pass the others to `numbers`.

        With `gaps`, an empty cell among numbers is NaN, and otherwise an error.
        """
        text = set(text)
        self._skipped = self._start if header else self._start - 1
        self._blank = [*_NOT_A_NUMBER, ""] if gaps else _NOT_A_NUMBER
        decimal = "," if self._has_decimal_commas(text) else "."
        frame = self._parse(text, decimal)
        if decimal == "," and any(kind.kind not in "iuf" for kind in frame.dtypes.drop(list(text))):
            frame = self._parse(text, ".")  # `numbers` looks at each cell, and says what is wrong
        for column in text:
            cells, spellings = pd.factorize(frame[column].to_numpy())
            codes, names = pd.factorize(np.array([*map(clean_text, spellings), ""], object))
            frame[column] = pd.Categorical.from_codes(codes.astype(np.int32)[cells], names)
        # In a lone column, a row that says `nan` is a value like any other.
        empty = np.ones(len(frame), bool) if gaps or self.filled_width > 1 else frame[0].notna().to_numpy(copy=True)
        for column in frame:
            if empty.any():
                empty &= (frame[column].isna() | (frame[column] == "")).to_numpy()
        if empty.all():
            raise FacefuseError(f"{self.path} has a header, but no rows.")
        return frame[~empty] if empty.any() else frame

    def numbers(self, frame: pd.DataFrame) -> Floats:
        """These columns of `read` as (rows, columns) numbers. Text among them is an error that names its line."""
        unparsed = [column for column, kind in frame.dtypes.items() if kind.kind not in "iuf"]
        if not unparsed:
            return frame.to_numpy(np.float64)
        cells = frame[unparsed].astype(object).fillna("nan").astype(str).stack().str.strip().str.replace("−", "-")
        cells = cells.mask(cells.isin(self._blank), "nan")
        commas = cells[cells.str.contains(",")]
        if len(commas):
            grouped = commas.str.fullmatch(GROUPED.pattern).all() and self.delimiter != ";"
            points = frame.drop(columns=unparsed).to_numpy(np.float64) % 1 > 0
            if grouped or points.any() or cells.str.contains(".", regex=False).any():
                raise self.error(
                    commas.index[0][0],
                    f"the comma in '{commas.iloc[0]}' could be a decimal mark or could group thousands. "
                    "Save all numbers with one decimal mark and no grouping.",
                )
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        wrong = cells[values.isna() & (cells != "nan")]
        if len(wrong):
            (row, column), cell = wrong.index[0], wrong.iloc[0]
            raise self.error(
                row, f"column {column + 1} has {repr(cell) if cell else 'nothing'} where a number should be."
            )
        parsed = frame.drop(columns=unparsed).join(values.unstack())
        return parsed[frame.columns].to_numpy(np.float64)

    def line(self, row: int) -> int:
        """The line of the file that holds this row of `read`."""
        blank = " " if self.delimiter == "\t" else " \t"
        filled = (number for number, text in self._lines() if number > self._skipped and text.strip(blank))
        return next(islice(filled, row, None), self._skipped + row + 1)

    def error(self, row: int, message: str) -> FacefuseError:
        """An error that names the file, and the line of this row of `read`."""
        return FacefuseError(f"{self.path}, line {self.line(row)}: {message}")

    def _has_decimal_commas(self, text: set[int]) -> bool:
        """Whether a number in the first rows has a comma that cannot be grouping thousands."""
        cells = (cell for row in self.head[1:] for column, cell in enumerate(row) if "," in cell and column not in text)
        return self.delimiter != "," and any(
            _NUMBER.fullmatch(cell) and (self.delimiter == ";" or not GROUPED.fullmatch(cell)) for cell in cells
        )

    def _parse(self, text: set[int], decimal: str) -> pd.DataFrame:
        with self._errors(), warnings.catch_warnings(), self._text() as file:
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            for _ in range(self._skipped):
                file.readline()
            return pd.read_csv(
                file,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                decimal=decimal,
                names=range(self.width),
                index_col=False,
                skipinitialspace=True,
                dtype=dict.fromkeys(text, object),
                keep_default_na=False,
                na_values={column: self._blank for column in range(self.width) if column not in text},
                low_memory=self.width < 50,
            )

    def _bytes(self) -> BinaryIO:
        return self.path.open("rb") if self._data is None else io.BytesIO(self._data)

    def _text(self) -> TextIO:
        if self._data is None:
            return self.path.open(encoding=self.encoding)
        return io.TextIOWrapper(self._bytes(), self.encoding)

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._text() as file:
            yield from enumerate((text.rstrip("\n") for text in iter(lambda: file.readline(1 << 24), "")), 1)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise FacefuseError(
                f"{self.path} is not {self.encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, "
                "or name its encoding, such as cp1252, "
                "with the dataset.encoding setting (--encoding for score files)."
            ) from error
        except pd.errors.ParserError as error:
            cause = re.sub(r"line (\d+)", lambda found: f"line {int(found[1]) + self._skipped}", str(error))
            raise FacefuseError(f"{self.path}: {cause.rpartition('error: ')[2].strip()}.") from error
        except pd.errors.ParserWarning as error:
            raise self.error(0, f"it has more than the {self.width} columns of the other rows.") from error
        except (OSError, LookupError, csv.Error, FacefuseError) as error:
            raise FacefuseError(f"Cannot read {self.path}: {getattr(error, 'strerror', None) or error}.") from error


def _split(lines: list[str], header_with: Collection[str]) -> tuple[str, list[list[str]], int]:
    """The most trusted of the delimiters that cut the most lines evenly, with the cells and their number."""
    found = []
    for delimiter in _DELIMITERS:
        source = (" ".join(line.split()) for line in lines) if delimiter == " " else iter(lines)
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in source]
        width, count = Counter(len(row) for row in reversed(rows)).most_common(1)[0]
        # In '1 0,5' the comma is a decimal mark.
        spaced = delimiter == "," and all(re.fullmatch(r"[^,]*\s[-+]?\d+,\d+\s*", line) for line in lines[-3:])
        if width > 1 and not spaced:
            named = any(
                len(row) == width and any(column_key(cell) in header_with for cell in row[:50]) for row in rows[:10]
            )
            found.append((2 * count if named else count, delimiter, rows, width))
    for count, delimiter, rows, width in found:
        if count > 0.6 * max(each[0] for each in found):
            return delimiter, [[clean_text(cell) for cell in row] for row in rows], width
    return "\t", [[clean_text(line)] for line in lines], 1


def _first_full_row(rows: list[list[str]], width: int) -> int:
    """Titles and notes above a table fill fewer cells than its rows do."""
    filled = [sum(map(bool, row)) for row in rows]
    least = max(min(width, 2), (sorted(filled)[len(filled) // 2] + 1) // 2)
    full = (
        i for i, row in enumerate(rows) if len(row) >= width - 1 and (filled[i] >= least or any(map(is_number, row)))
    )
    return next(full, 0)


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark, or a usual spelling of NaN."""
    return cell in _NOT_A_NUMBER or bool(_NUMBER.fullmatch(cell))


def number_in(cell: str) -> float | None:
    """The value of a cell, or None if it is not a number."""
    if cell in _NOT_A_NUMBER:
        return math.nan
    return float(cell.replace("−", "-").replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def column_key(name: str) -> str:
    """A column's name in the form in which names are compared: lower case, with underscores between words."""
    return re.sub(r"[\s_-]+", "_", name.strip("# ").casefold())


def csv_bytes(frame: pd.DataFrame, exact: bool = False) -> bytes:
    """Numbers get ten digits and NaN an empty cell; with `exact`, all their digits and `nan`."""

    def guard(cell: object) -> object:
        return as_text(cell) if isinstance(cell, str) else cell

    guarded = frame.assign(
        **{name: column.map(guard) for name, column in frame.items() if column.dtype.kind not in "biuf"}
    )
    style = {"na_rep": "nan"} if exact else {"float_format": "%.10g"}
    return str(guarded.rename(columns=guard).to_csv(index=False, lineterminator="\n", **style)).encode(
        errors="backslashreplace"
    )
