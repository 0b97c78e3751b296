"""The data of a PLY file: a table for each element, in which a cell may be a list.

trimesh takes all the lists of a binary element to be as long as the first, miniply accepts a cut file, and plyfile is
under the GPL.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints
from facefuse.errors import FacefuseError
from facefuse.io.text import Lists, numbers_by_line, plain_lines

# Writers leave a line break or some padding after the data. Much more means that the header counts too little.
_MOST_TRAILING_BYTES = 4096


class Property(NamedTuple):
    """A column of an element. It holds lists if it has a `length_type`."""

    name: str
    dtype: np.dtype
    length_type: np.dtype | None = None


class Element(NamedTuple):
    """A table that the header announces, such as `vertex` or `face`."""

    name: str
    rows: int
    properties: list[Property]


# Lists of one length are a (rows, length) array.
Columns = dict[str, np.ndarray | Lists]


def read_binary(elements: list[Element], data: bytes) -> dict[str, Columns]:
    """The columns of each element, from the bytes after the header."""

    def values_at(places: Ints, dtype: np.dtype) -> np.ndarray:
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))[places]

    tables: dict[str, Columns] = {}
    start = 0
    for element in elements:
        if (rows := _equal_rows(element, data, start)) is not None:
            tables[element.name] = {each.name: rows[f"value {n}"] for n, each in enumerate(element.properties)}
            start += rows.nbytes
        else:
            starts = _row_starts(element, data, start)
            tables[element.name] = _columns(element, starts, values_at, lambda dtype: dtype.itemsize)
            start = int(starts[-1])
    if len(data[start:].strip(b"\0 \r\n")) > _MOST_TRAILING_BYTES:
        raise FacefuseError(f"it holds {len(data) - start:,} bytes more than its header counts")
    return tables


def read_text(elements: list[Element], data: bytes) -> dict[str, Columns]:
    """The columns of each element, from the lines after the header."""
    promised = sum(element.rows for element in elements)
    rows = numbers_by_line(plain_lines(data), promised)
    if len(rows.lengths) < promised:
        raise FacefuseError(f"its header promises {promised:,} lines of data, but it holds {len(rows.lengths):,}")
    starts = np.append(rows.starts, len(rows.values))
    tables: dict[str, Columns] = {}
    for element in elements:
        tables[element.name] = _columns(
            element, starts[: element.rows + 1], lambda places, dtype: rows.values[places].astype(dtype), lambda _: 1
        )
        starts = starts[element.rows :]
    return tables


def _equal_rows(element: Element, data: bytes, start: int) -> np.ndarray | None:
    """The element as an array of records, if all its rows have the size of the first."""
    fields: list[tuple] = []
    lengths = {}
    place = start
    for n, each in enumerate(element.properties):
        if each.length_type is None:
            fields.append((f"value {n}", each.dtype))
            place += each.dtype.itemsize
        else:
            length = lengths[f"length {n}"] = _length_at(data, place, each.length_type)
            fields += [(f"length {n}", each.length_type), (f"value {n}", each.dtype, (length,))]
            place += each.length_type.itemsize + length * each.dtype.itemsize
    if start + element.rows * (place - start) > len(data):
        if not lengths:
            raise _cut_short(element)
        return None
    rows = np.frombuffer(data, np.dtype(fields), element.rows, start)
    return rows if all((rows[name] == length).all() for name, length in lengths.items()) else None


def _row_starts(element: Element, data: bytes, place: int) -> Ints:
    """Where each row starts, and where the last one ends."""
    starts = [place]
    for _ in range(element.rows):
        for each in element.properties:
            if each.length_type is None:
                place += each.dtype.itemsize
            else:
                place += each.length_type.itemsize + _length_at(data, place, each.length_type) * each.dtype.itemsize
        if place > len(data):
            raise _cut_short(element)
        starts.append(place)
    return np.array(starts)


def _length_at(data: bytes, place: int, dtype: np.dtype) -> int:
    return int.from_bytes(data[place : place + dtype.itemsize], "big" if dtype.byteorder == ">" else "little")


def _columns(
    element: Element,
    starts: Ints,
    values_at: Callable[[Ints, np.dtype], np.ndarray],
    size_of: Callable[[np.dtype], int],
) -> Columns:
    """Step through the properties in all rows at once. A place counts bytes in binary data, and numbers in text."""
    places, ends = starts[:-1], starts[1:]
    columns: Columns = {}
    for each in element.properties:
        if (places >= ends).any():
            if columns.keys() >= set("xyz"):  # some writers announce colours that they leave out
                break
            raise _cut_short(element)
        size = size_of(each.dtype)
        if each.length_type is None:
            columns[each.name] = values_at(places, each.dtype)
            places = places + size
            continue
        lengths = values_at(places, each.length_type).astype(np.int64)
        first = places + size_of(each.length_type)
        places = first + size * lengths
        if (lengths < 0).any() or (places > ends).any():
            raise _cut_short(element)
        before = np.cumsum(lengths) - lengths
        values = values_at(np.repeat(first - size * before, lengths) + size * np.arange(lengths.sum()), each.dtype)
        is_regular = (lengths == lengths[0]).all()
        columns[each.name] = values.reshape(element.rows, lengths[0]) if is_regular else Lists(lengths, values)
    return columns


def _cut_short(element: Element) -> FacefuseError:
    return FacefuseError(f"it is damaged or cut short: its header promises more '{element.name}' data than it holds")
