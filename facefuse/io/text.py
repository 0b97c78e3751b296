"""Numbers from the text formats."""

import re
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints
from facefuse.errors import FacefuseError

_TO_SPACES = bytes.maketrans(b",\t\r\n", b"    ")
# NumPy needs twenty times the memory of a line to read it, so it is given a block at a time.
_BLOCK = re.compile(rb"(?s).{1,65536}[^ ]*")


class Lists(NamedTuple):
    """Lists of different lengths, end to end."""

    lengths: Ints
    values: np.ndarray

    @property
    def starts(self) -> Ints:
        """The place of each list's first value."""
        return np.cumsum(self.lengths) - self.lengths

    def columns(self, first: int, count: int) -> np.ndarray:
        """(lists, count) values, from the same places in each list. They are NaN where a list is too short."""
        if len(self.lengths) and self.lengths.min() == self.lengths.max() >= first + count:
            return self.values.reshape(len(self.lengths), -1)[:, first : first + count]
        columns = np.full((len(self.lengths), count), np.nan)
        is_long = self.lengths >= first + count
        columns[is_long] = self.values[self.starts[is_long, None] + first + np.arange(count)]
        return columns


def parse_numbers(text: bytes, dtype: type = np.float64) -> np.ndarray:
    """All the numbers in a text, in which commas count as white space."""
    blocks = (block[0].decode("latin-1").strip() for block in _BLOCK.finditer(text.translate(_TO_SPACES)))
    try:
        numbers: list[np.ndarray] = [np.loadtxt([block], dtype, ndmin=1, comments=None) for block in blocks if block]
    except ValueError as error:
        raise FacefuseError("it has text where a number should be") from error
    return np.concatenate([np.empty(0, dtype), *numbers])


def numbers_by_line(text: bytes, most_lines: int | None = None) -> Lists:
    """The numbers on each line that has any. A comma is a decimal mark, since some writers follow their locale."""
    codes = np.frombuffer(text, np.uint8)
    ends = line_ends(codes)
    lengths = np.diff(np.searchsorted(word_starts(codes > ord(" ")), ends), prepend=0)
    filled = np.flatnonzero(lengths)[:most_lines]
    values = parse_numbers(text[: ends[filled].max(initial=0)].replace(b",", b"."))
    if len(values) != lengths[filled].sum():
        raise FacefuseError("it has text where a number should be")
    return Lists(lengths[filled], values)


def word_starts(in_word: np.ndarray) -> Ints:
    """Where each run of true values starts."""
    is_start = in_word.copy()
    is_start[1:] &= ~in_word[:-1]
    return np.flatnonzero(is_start)


def line_ends(codes: np.ndarray) -> Ints:
    """Where each line of these bytes ends, the last one too."""
    return np.append(np.flatnonzero(codes == ord("\n")), len(codes))


def plain_lines(text: bytes) -> bytes:
    """The text with no byte-order mark, spaces for tabs, and the line ends of any system as line feeds."""
    text = text.removeprefix(b"\xef\xbb\xbf").replace(b"\t", b" ")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def without_comments(text: bytes) -> bytes:
    """The text less all from a `#` to the end of its line."""
    return re.sub(rb"#.*", b"", text) if b"#" in text else text


def has_lost_decimals(numbers: list[str]) -> bool:
    """Whether the last of 100 numbers is shorter than those before it, which all have the same number of decimals."""
    *before, last = (len(number.partition(".")[2]) for number in numbers)
    return len(before) == 99 and last < min(before) == max(before)
