"""The journal of an output folder: which files in it are ours, and which settings made each."""

import json
import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

JOURNAL = Path(".facefuse", "journal")
# A figure that is written outside an output folder has this among its metadata instead.
FIGURE_MARK = "Drawn by facefuse"


class Written(NamedTuple):
    """One version of one file."""

    stage: str
    key: str
    size: int
    crc: int


class Journal(NamedTuple):
    """All that a journal says."""

    files: dict[str, list[Written]]  # by their names under the output folder; the latest version last
    notes: dict[str, Any]  # by stage


def read_journal(folder: Path) -> Journal:
    """The journal of this folder, which is empty if facefuse has never written there."""
    journal, path = Journal({}, {}), folder / JOURNAL
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, TypeError):  # a line that a crash cut short
            name, value = json.loads(line)
            if isinstance(value, dict):
                journal.notes[name] = value
            else:
                written = Written(*value)
                journal.files.setdefault(name, []).append(written)
    return journal


def journal_line(name: str, value: object) -> bytes:
    """One entry. The line break comes first, so that a line cut short does not spoil the next."""
    return b"\n" + json.dumps([name, value]).encode()


def name_for_edited(path: Path) -> Path:
    """A free name under which to keep a file of ours that the user has changed."""
    names = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def without_results(paths: list[Path], folder: Path) -> list[Path]:
    """These files, less those that facefuse wrote with `folder` as its output, and their edited versions."""
    ours = {folder / name for name in read_journal(folder).files}
    return [
        path
        for path in paths
        if path not in ours and not (re.search(r"\.edited-\d+$", path.stem) and path.is_relative_to(folder))
    ]
