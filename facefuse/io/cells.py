"""A user's text in a cell of a table."""

import re
import unicodedata

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def clean_text(cell: str) -> str:
    """A cell without stray spaces, with its accents in one form, and without the guard that `as_text` adds."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def as_text(cell: str) -> str:
    """Guard a user's text, so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
