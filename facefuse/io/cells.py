"""A user's text in a cell of a table."""

import re
import unicodedata

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Spaces of every width, line breaks, controls, and format characters such as the zero-width space and direction marks.
_INVISIBLE_CATEGORIES = ("Zs", "Zl", "Zp", "Cc", "Cf")
# These count as letters or marks, yet draw nothing: the grapheme joiner, the Hangul fillers and the blank Braille cell.
_BLANK_LETTERS = "\u034f\u115f\u1160\u3164\uffa0\u2800"


def clean_text(cell: str) -> str:
    """A cell with nothing invisible at its ends, its accents in one form, and without the guard that `as_text` adds."""
    cell = cell.strip()
    if not (cell.isascii() and cell.isprintable()):
        invisible = "".join(filter(_is_invisible, set(cell)))
        cell = unicodedata.normalize("NFC", cell.strip(invisible))
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def as_text(cell: str) -> str:
    """Guard a user's text, so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _is_invisible(character: str) -> bool:
    return character in _BLANK_LETTERS or unicodedata.category(character) in _INVISIBLE_CATEGORIES
