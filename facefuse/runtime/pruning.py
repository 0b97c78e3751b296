"""What a cache folder holds, and which of it to delete. Only files that a `Cache` wrote count."""

import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from facefuse.io.atomic import TEMPORARY

SECONDS_PER_DAY = 86_400
_SUBFOLDERS = "0123456789abcdef"
_LEFTOVER = rf"\.([0-9a-f]{{8}}-)?[0-9a-f]{{16}}{re.escape(TEMPORARY)}"


class CachedFile(NamedTuple):
    """An entry, or what is left of one whose writing was not finished."""

    last_used: float  # seconds since the epoch
    size: int
    path: str
    is_leftover: bool


def cached_files(folder: Path) -> list[CachedFile]:
    """The cache's own files, least recently used first. A link, or a file of another name or place, is not one."""
    subfolders = [folder / digit for digit in _SUBFOLDERS]
    return sorted(file for each in subfolders if each.is_dir() and not each.is_symlink() for file in _files_in(each))


def surplus(files: Sequence[CachedFile], most_days: float = math.inf, most_bytes: float = math.inf) -> list[CachedFile]:
    """Of `cached_files`: the leftovers, the entries unused so long, and the least recently used beyond this size."""
    now, total, chosen = time.time(), 0, []
    for file in reversed(files):
        if not file.is_leftover:
            total += file.size
        if file.is_leftover or total > most_bytes or now - file.last_used > most_days * SECONDS_PER_DAY:
            chosen.append(file)
    return chosen


def delete(files: Sequence[CachedFile]) -> None:
    """Delete these files. Their folders stay, since a run may be about to write to one."""
    for file in files:
        Path(file.path).unlink(missing_ok=True)


def _files_in(subfolder: Path) -> Iterator[CachedFile]:
    own_name = re.compile(rf"{subfolder.name}[0-9a-f]{{39}}\.entry|{_LEFTOVER}")
    with os.scandir(subfolder) as items:
        for item in items:
            if own_name.fullmatch(item.name) and item.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):  # a run has just renamed it
                    status = item.stat(follow_symlinks=False)
                    last_used = max(status.st_atime, status.st_mtime)
                    yield CachedFile(last_used, status.st_size, item.path, item.name.endswith(TEMPORARY))
