"""The output folder. A journal in it says which files are ours, and which settings made each."""

import json
import logging
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from filelock import FileLock, Timeout

from facefuse.datasets.folders import OUTPUT_MARK
from facefuse.errors import FacefuseError
from facefuse.io.atomic import TEMPORARY, write_atomic

log = logging.getLogger(__name__)


class _Written(NamedTuple):
    stage: str
    key: str
    size: int
    crc: int


class Output:
    """A line goes into the journal before its file is written, so a killed run leaves no file that is nobody's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._journal = folder / OUTPUT_MARK / "journal"
        self._lock = FileLock(folder / OUTPUT_MARK / "lock")
        self._files: dict[str, list[_Written]] = {}  # the latest version last
        self._notes: dict[str, Any] = {}
        self._keys: Mapping[str, str] = {}

    def __enter__(self) -> Self:
        try:
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=0)
            except Timeout:
                log.warning("Waiting for another facefuse run that is writing to %s.", self.folder)
                self._lock.acquire()
            lines = self._journal.read_bytes().splitlines() if self._journal.exists() else []
        except OSError as error:
            raise FacefuseError(
                f"Cannot write to {self.folder}: {error.strerror}. Choose another folder with -o."
            ) from error
        for line in lines:
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                name, value = json.loads(line)
                if isinstance(value, dict):
                    self._notes[name] = value
                elif self._is_inside(name):
                    self._files.setdefault(name, []).append(_Written(*value))
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if someone else's file has one of these names."""
        for name in names:
            if name not in self._files and os.path.lexists(self.folder / name):
                raise FacefuseError(
                    f"{self.folder / name} is in the way, and facefuse did not write it. Move it, "
                    "or choose another folder with -o."
                )

    def adopt(self, keys: Mapping[str, str]) -> None:
        """From now on each stage has this key. Remove the files that were made under another."""
        self._keys = keys
        self.remove(
            [name for name, versions in self._files.items() if versions[-1].key != keys.get(versions[-1].stage)]
        )

    def remove(self, names: Iterable[str]) -> None:
        folders = set()
        for name in names:
            self._set_aside_if_edited(name)
            (self.folder / name).unlink(missing_ok=True)
            del self._files[name]
            folders |= {self.folder / parent for parent in PurePosixPath(name).parents}
        for folder in sorted(folders | {self.folder}, reverse=True):
            for partial in folder.glob(f".*{TEMPORARY}"):
                partial.unlink()
            with suppress(OSError):
                folder.rmdir()  # only if it is empty
        entries = [(name, version) for name, versions in self._files.items() for version in versions[-2:]]
        write_atomic(self._journal, b"".join(_line(*entry) for entry in (*entries, *self._notes.items())))

    def write(self, stage: str, name: str, data: bytes | memoryview) -> None:
        self.check_free([name])
        if not self._is_inside(name):
            raise FacefuseError(
                f"{self.folder / name} leads out of the output folder. Remove the link on the way to it."
            )
        written = _Written(stage, self._keys[stage], len(data), zlib.crc32(data))
        if _summary(self.folder / name) != written[2:]:
            self._set_aside_if_edited(name)
        elif self._files[name][-1] == written:
            return
        self._append(name, written)
        self._files.setdefault(name, []).append(written)
        write_atomic(self.folder / name, data)

    def names(self, stage: str) -> list[str]:
        return [name for name, versions in self._files.items() if versions[-1].stage == stage]

    def is_intact(self, name: str, key: str) -> bool:
        """Whether the file is as we wrote it under this key."""
        return name in self._files and self._files[name][-1][1:] == (key, *(_summary(self.folder / name) or ()))

    def recall(self, stage: str, stamp: str) -> Any:
        """What `finish` noted for this stamp, if all the stage's files are still as they were; else None."""
        note = self._notes.get(stage, {})
        fresh = note.get("stamp") == stamp and all(self.is_intact(name, note["key"]) for name in note["files"])
        return note["result"] if fresh else None

    def finish(self, stage: str, stamp: str | None, result: Any = None) -> None:
        """Note a stage's result. With no stamp, forget it."""
        self._notes[stage] = {"stamp": stamp, "key": self._keys[stage], "files": self.names(stage), "result": result}
        self._append(stage, self._notes[stage])

    def _append(self, name: str, value: object) -> None:
        try:
            with self._journal.open("ab") as file:
                file.write(_line(name, value))
        except OSError as error:
            raise FacefuseError(f"Cannot write {self._journal}: {error.strerror}. Fix that and run again.") from error

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.folder / name
        if path.exists() and _summary(path) not in [version[2:] for version in self._files[name]]:
            spare = next(p for n in count(1) if not (p := path.with_stem(f"{path.stem}.edited-{n}")).exists())
            path.rename(spare)
            log.warning("%s was changed after facefuse wrote it, and is kept as %s.", path, spare.name)

    def _is_inside(self, name: str) -> bool:
        parent = (self.folder / name).parent.resolve()
        return parent.is_relative_to(self.folder.resolve()) and ".." not in Path(name).parts


def file_name(text: str) -> str:
    """A user's text as one part of a path, on any system. Different texts give different names."""
    name = "".join(letter if letter.isalnum() else quote(letter, safe=" @+") for letter in text)
    if name[:1] in ". " or name[-1:] in ". ":
        name = name.replace(".", "%2E").replace(" ", "%20")
    return name if 0 < len(name.encode()) <= 150 else f"{name[:30]}~{zlib.crc32(text.encode()):08x}"


def _summary(path: Path) -> tuple[int, int] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return len(data), zlib.crc32(data)


def _line(name: str, value: object) -> bytes:
    # The line break comes first, so that a line cut short does not spoil the next.
    return b"\n" + json.dumps([name, value]).encode()
