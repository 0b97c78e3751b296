"""What `dataset.pattern` reads in a scan's path: its subject, and a column for each other named group."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from facefuse.arrays import Strings
from facefuse.io.cells import clean_text
from facefuse.io.tables import column_key


def subject_of(scan: str, pattern: str | None) -> str:
    """Whose a scan is, by its path under the dataset's folder. Empty where the path does not say."""
    if pattern is None:
        folder, slash, _ = scan.partition("/")
        return clean_text(folder) if slash else ""
    return next(map(_subject_in, _matches(scan, pattern)), "")


def pattern_columns(scans: Sequence[str], pattern: str | None) -> dict[str, Strings]:
    """A column for each named group but `subject`. A cell is empty where its group does not match."""
    if pattern is None:
        return {}
    groups = [group for group in re.compile(pattern).groupindex if group != "subject"]
    rows = [_named_parts(scan, pattern) for scan in scans] if groups else []
    return {column_key(group): np.array([clean_text(row.get(group, "")) for row in rows], str) for group in groups}


def matched_text(scan: str, pattern: str) -> str:
    """The part of a scan's name, or else of its path, that the pattern matches."""
    return next((found[0] for found in _matches(scan, pattern)), "")


def _matches(scan: str, pattern: str) -> Iterator[re.Match[str]]:
    """In the file's name, and then in its path."""
    *folders, name = scan.split("/")
    for text in name, "/".join([*map(clean_text, folders), name]), scan:
        if found := re.search(pattern, text, re.IGNORECASE):
            yield found


def _subject_in(found: re.Match[str]) -> str:
    return clean_text(found.groupdict().get("subject") or found[1] or "")


def _named_parts(scan: str, pattern: str) -> dict[str, str]:
    """The name alone may match, while an optional group for a folder matches only in the path."""
    matches = list(_matches(scan, pattern))
    agreeing = [found for found in matches if _subject_in(found) == _subject_in(matches[0])]
    return {group: text for found in reversed(agreeing) for group, text in found.groupdict().items() if text}
