"""Points as lines of text: `.xyz`, `.txt` and `.csv`."""

import io
import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import HEAD_BYTES, check_counts, count_marks, join
from facefuse.io.paint import CHANNEL_NAMES, PaintedMesh, as_shades, unnamed_colours
from facefuse.io.text import has_lost_decimals

_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[-+]?\d{1,3}([., '\u202f]\d{3})+([.,]\d+)?")
_AXIS = re.compile(
    r"\W*(?:(?:points?|pos|position|vertex|coord)\W*_?)?([xyz])(?:[\W_]+(?:[mc]?m|in)\W*)?", re.IGNORECASE
)
_SAMPLE_LINES = 200
_MOST_COLUMNS = 32


class _Layout(NamedTuple):
    delimiter: str | None  # None is white space
    start: int  # the first line of points, from 0
    axes: list[int]  # the columns of x, y and z
    width: int
    is_plain: bool  # whether the rows hold only numbers, or a header names x, y and z
    names: Sequence[str] = ()  # of the columns, in lower case, if there is such a header


def read_xyz(file: BinaryIO) -> Mesh:
    """A point cloud, from the columns named x, y and z, or else from the first three after any row numbers."""
    return _read(file)[0]


def xyz_paint(file: BinaryIO) -> PaintedMesh | None:
    """The cloud with the columns that are named as colours or, if it has no header, that look like colours."""
    start = _find_layout(_decode(file.read(HEAD_BYTES)).split("\n"))
    if start and start.width < 6:
        return None
    cloud, rows, layout = _read(file)
    if layout.names:
        channels = next((names for names in CHANNEL_NAMES if set(names) <= set(layout.names)), ())
        columns = [layout.names.index(name) for name in channels]
    else:
        cells = _cells(rows[0], layout.delimiter)
        columns = [column for column, cell in enumerate(cells) if cell and column > max(layout.axes)]
    if len(columns) < 3 or not layout.is_plain:
        return None
    levels = np.loadtxt(rows, delimiter=layout.delimiter, usecols=columns, ndmin=2)
    return PaintedMesh(cloud, as_shades(levels) if layout.names else unnamed_colours(levels))


def _read(file: BinaryIO) -> tuple[Mesh, list[str], _Layout]:
    """The cloud, and the line of each point."""
    check_counts(count_marks(file, b"\n"), 0)
    file.seek(0)
    text = _decode(file.read())
    lines = text.split("\n")
    layout = _find_layout(lines)
    if layout is None:
        raise FacefuseError("it has no lines of three numbers, x, y and z" if text.strip() else "the file is empty")
    if layout.width > _MOST_COLUMNS:
        raise FacefuseError(f"its {layout.width} columns are no list of points; save a depth map as PNG or NPY")
    rows = [line for line in lines[layout.start :] if _is_filled(line)]
    _check_whole(rows, layout, ends_in_a_word=not text[-1].isspace())
    rows = _with_decimal_points(rows, layout)
    try:
        points = np.loadtxt(rows, delimiter=layout.delimiter, usecols=layout.axes)
    except ValueError as error:
        raise _bad_line(lines, layout) from error
    return join([(points, None)]), rows, layout


def lists_points(file: BinaryIO, least: int) -> bool:
    """Whether a text file looks like a list of at least so many points, and not like notes or a manifest."""
    data = file.read(HEAD_BYTES)
    lines = _decode(data).split("\n")
    layout = _find_layout(lines)
    return layout is not None and layout.is_plain and (len(data) == HEAD_BYTES or len(lines) >= least)


def _decode(data: bytes) -> str:
    """Only names and comments can be anything but ASCII, and they do not matter."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    if '"' in text:
        text = re.sub(r'"[^"\n]*"', lambda cell: cell[0][1:-1].replace(",", "."), text)
    return text.replace("−", "-").replace("\xa0", " ")


def _is_filled(line: str) -> bool:
    return line.lstrip(" \t,;|")[:1] not in ("", "#", "/")


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip() for cell in line.partition("#")[0].rstrip(" \t,;|").split(delimiter)]


def _find_layout(lines: list[str]) -> _Layout | None:
    """In order of trust, since a comma may be a decimal mark: the first delimiter that cuts most lines into points."""
    filled = [number for number, line in enumerate(lines[:_SAMPLE_LINES]) if _is_filled(line)]
    for delimiter in ";", "|", "\t", None, ",":
        if delimiter and not any(delimiter in line for line in lines[:_SAMPLE_LINES]):
            continue
        rows = {number: _cells(lines[number], delimiter) for number in filled}
        counts = {number: sum(map(_looks_like_a_number, row)) for number, row in rows.items()}
        numeric = [number for number in filled if counts[number] >= 3]
        if not numeric or (delimiter is None and any(cell.endswith(",") for cell in rows[numeric[-1]])):
            continue
        if len(numeric) < sum(number >= numeric[0] for number in filled) / 2:
            continue
        usual = Counter(counts[number] for number in numeric).most_common(1)[0][0]
        typical = rows[next(number for number in numeric if counts[number] == usual)]
        width = len(typical)
        start = next(number for number in filled if len(rows[number]) == width and counts[number] >= usual - 1)
        if names := _column_names(lines[:start], delimiter, width):
            return _Layout(delimiter, start, [*map(names.index, "xyz")], width, is_plain=True, names=names)
        columns = [column for column, cell in enumerate(typical) if cell]
        first = int(usual > 3 and _are_numbered(lines[start:], delimiter))
        return _Layout(delimiter, start, columns[first : first + 3], width, is_plain=usual == len(columns))
    return None


def _looks_like_a_number(cell: str) -> bool:
    """Grouped thousands count too, so that they are refused and not cut into several numbers."""
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell))


def _column_names(above: list[str], delimiter: str | None, width: int) -> list[str] | None:
    for line in reversed(above):
        cells = _cells(line.lstrip("#/ "), delimiter)
        names = [(found[1] if (found := _AXIS.fullmatch(cell)) else cell).lower() for cell in cells]
        if set(names) >= set("xyz") and len(names) in (width, width - 1):
            return [""] * (width - len(names)) + names  # R gives its row numbers no name
    return None


def _are_numbered(lines: list[str], delimiter: str | None) -> bool:
    """Whether the first column counts upwards through the whole file, which the x of a grid does not."""
    previous = -1
    for line in filter(_is_filled, lines):
        cell = line.split(delimiter, 1)[0].strip()
        if not cell.isdecimal() or int(cell) <= previous:
            return False
        previous = int(cell)
    return previous > 8


def _check_whole(rows: list[str], layout: _Layout, ends_in_a_word: bool) -> None:
    last_rows = [_cells(row, layout.delimiter) for row in rows[-100:]]
    is_short = len(last_rows[-1]) < min(map(len, last_rows[:-1]), default=0)
    if is_short or (ends_in_a_word and has_lost_decimals([row[-1].replace(",", ".") for row in last_rows])):
        raise FacefuseError("its last line is cut short; copy it again")


def _with_decimal_points(rows: list[str], layout: _Layout) -> list[str]:
    """The rows with points for decimal commas. A comma that could mean two things is an error."""
    text = "\n".join(rows)
    if layout.delimiter == ",":
        if layout.width >= 5 and "." not in text and _has_split_numbers(rows[:_SAMPLE_LINES]):
            raise FacefuseError("its commas are both decimal marks and delimiters; save it with semicolons between")
    elif "," in text:
        if "." in text:
            raise FacefuseError("its numbers have both commas and points; save them with no grouping of thousands")
        return text.replace(",", ".").split("\n")
    return rows


def _has_split_numbers(rows: list[str]) -> bool:
    """Decimals that have become a column of their own start with zeros, or are absent from some rows."""
    return len({row.count(",") for row in rows}) > 1 or any(re.search(r",0\d", row) for row in rows)


def _bad_line(lines: list[str], layout: _Layout) -> FacefuseError:
    for number, line in enumerate(lines[layout.start :], layout.start + 1):
        cells = _cells(line, layout.delimiter)
        if _is_filled(line) and not all(axis < len(cells) and _NUMBER.fullmatch(cells[axis]) for axis in layout.axes):
            return FacefuseError(
                f"line {number} has {line.strip()[:60]!r} where x, y and z should be, as plain numbers"
            )
    return FacefuseError("it has text where a number should be")
