"""The output folder. A journal in it says which files are ours, and which settings made each."""

import logging
import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import quote

from facefuse.errors import FacefuseError
from facefuse.io.atomic import TEMPORARY, make_folder, write_atomic
from facefuse.io.journal import JOURNAL, Written, journal_line, name_for_edited, read_journal
from facefuse.runtime.locks import wait_for_lock

log = logging.getLogger(__name__)
ASIDE = "aside"  # the stage of files that are no part of a run's results, and that no run removes


class Output:
    """An output folder, which one run at a time uses inside a `with` block.

    Only files that the journal lists are ever replaced or removed, and none of them may be among the run's `inputs`.
    A line goes into the journal before its file is written, so a killed run leaves no file that is nobody's.
    """

    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._inputs = list(inputs)
        self._journal = folder / JOURNAL
        self._files: dict[str, list[Written]] = {}  # the latest version last
        self._notes: dict[str, Any] = {}
        self._keys = {ASIDE: ""}

    def __enter__(self) -> Self:
        with ExitStack() as held:
            try:
                make_folder(self._journal.parent)
                held.callback(wait_for_lock(self._journal.with_name("lock"), self.folder).release)
                files, self._notes = read_journal(self.folder)
            except OSError as error:
                raise FacefuseError(
                    f"Cannot write to {self.folder}: {error.strerror}. Choose another folder with -o."
                ) from error
            self._files = {name: versions for name, versions in files.items() if self._is_inside(name)}
            check_not_input(
                [self.folder / name for name in self._files],
                self._inputs,
                f"Choose another folder than {self.folder} with -o, or copy the input out of it.",
            )
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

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
        self._keys = keys = {ASIDE: "", **keys}
        self.remove(
            [name for name, versions in self._files.items() if versions[-1].key != keys.get(versions[-1].stage)]
        )

    def remove(self, names: Iterable[str]) -> None:
        """Remove these files of ours, and the folders that they leave empty. An edited file is kept."""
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
        write_atomic(self._journal, b"".join(journal_line(*entry) for entry in (*entries, *self._notes.items())))

    def write(self, stage: str, name: str, data: bytes | memoryview) -> None:
        """Write one of a stage's files, under the key that `adopt` gave the stage."""
        self.check_free([name])
        if not self._is_inside(name):
            raise FacefuseError(
                f"{self.folder / name} leads out of the output folder. Remove the link on the way to it."
            )
        written = Written(stage, self._keys[stage], len(data), zlib.crc32(data))
        if _summary(self.folder / name) != (written.size, written.crc):
            self._set_aside_if_edited(name)
        elif self._files[name][-1] == written:
            return
        self._append(name, written)
        self._files.setdefault(name, []).append(written)
        write_atomic(self.folder / name, data)

    def names(self, stage: str) -> list[str]:
        """The files that this stage has written."""
        return [name for name, versions in self._files.items() if versions[-1].stage == stage]

    def is_intact(self, name: str, key: str) -> bool:
        """Whether the file is as we wrote it under this key."""
        if name not in self._files:
            return False
        latest = self._files[name][-1]
        return latest.key == key and _summary(self.folder / name) == (latest.size, latest.crc)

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
                file.write(journal_line(name, value))
        except OSError as error:
            raise FacefuseError(f"Cannot write {self._journal}: {error.strerror}. Fix that and run again.") from error

    def _set_aside_if_edited(self, name: str) -> None:
        path = self.folder / name
        if path.exists() and _summary(path) not in [(version.size, version.crc) for version in self._files[name]]:
            spare = name_for_edited(path)
            path.rename(spare)
            log.warning("%s was changed after facefuse wrote it, and is kept as %s.", path, spare.name)

    def _is_inside(self, name: str) -> bool:
        parent = (self.folder / name).parent.resolve()
        return parent.is_relative_to(self.folder.resolve()) and ".." not in Path(name).parts


def check_not_input(targets: Iterable[Path], inputs: Iterable[Path], remedy: str) -> None:
    """Refuse to go on if a file that may be replaced or removed is an input, by whatever name or link."""
    at_risk = set(map(_identity, targets)) - {None}
    if not at_risk:
        return
    for path in inputs:
        if _identity(path) in at_risk:
            raise FacefuseError(
                f"{path} is an input of this command, whose output would replace or remove it. {remedy}"
            )


def file_name(text: str) -> str:
    """A user's text as one part of a path, on any system. Different texts give different names."""
    name = "".join(letter if letter.isalnum() else quote(letter, safe=" @+") for letter in text)
    if name[:1] in ". " or name[-1:] in ". ":
        name = name.replace(".", "%2E").replace(" ", "%20")
    return name if 0 < len(name.encode()) <= 150 else f"{name[:30]}~{zlib.crc32(text.encode()):08x}"


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _summary(path: Path) -> tuple[int, int] | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    return len(data), zlib.crc32(data)
