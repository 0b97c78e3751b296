"""Numbers from the text formats."""

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError

_TO_SPACES = bytes.maketrans(b",\t\r\n", b"    ")


def parse_numbers(text: bytes) -> Floats:
    """All the numbers in a text, in which commas count as white space."""
    line = text.translate(_TO_SPACES).decode("latin-1").strip()
    try:
        return np.loadtxt([line], ndmin=1, comments=None) if line else np.empty(0)
    except ValueError as error:
        raise FacefuseError("it has text where a number should be") from error


def has_lost_decimals(numbers: list[str]) -> bool:
    """Whether the last of 100 numbers is shorter than those before it, which all have the same number of decimals."""
    *before, last = (len(number.partition(".")[2]) for number in numbers)
    return len(before) == 99 and last < min(before) == max(before)
