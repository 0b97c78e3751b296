"""The pictures and materials that go with a scan, and the limit on where a scan file may send us for them."""

import errno
import hashlib
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from xxhash import xxh3_128

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.appearance import NoPicture
from facefuse.io.journal import FIGURE_MARK
from facefuse.io.pictures_beside import names_beside

_URL = re.compile(r"[A-Za-z][\w+.-]+:")


class SideFile(NamedTuple):
    """A file that was looked for, or a picture that a scan embeds."""

    name: str  # for messages
    path: Path | None = None
    fault: str = ""  # why it cannot be opened, such as "does not exist"
    data: bytes | None = None

    def contents(self) -> bytes:
        """The whole file."""
        if self.data is not None:
            return self.data
        if self.path is None:
            raise NoPicture(f"it refers to {self.name}, which {self.fault}")
        return self.path.read_bytes()

    def digest(self) -> str:
        """Of the contents, or of the reason why there are none."""
        if self.path is None:
            return f"{self.name} {self.fault}"
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, xxh3_128).hexdigest()


# By how each file was asked for. None is a picture beside the scan, where there is none.
Found = Mapping[str, SideFile | None]


class SideFiles:
    """Looks for the files of one scan, and remembers each in `found`, so that they can be hashed or sent along."""

    def __init__(self, scan: Path, folder: Path | None, found: Found | None = None) -> None:
        self.scan, self._folder = scan, folder
        self.found = dict(found or {})

    def named(self, path: Path) -> SideFile:
        """A file that the user names, which may lie anywhere."""
        key = f"named {path}"
        file = self.found[key] = self.found.get(key) or _checked(str(path), path)
        return file

    def referred(self, reference: str, by: SideFile | None = None) -> SideFile:
        """A file that the scan names, or that its material file does. It must lie in the dataset's folder."""
        key = f"{by.name if by else ''} refers to {reference}"
        start = by.path.parent if by and by.path else self.scan.parent
        file = self.found[key] = self.found.get(key) or self._look_for(reference, start)
        return file

    def beside(self) -> SideFile | None:
        """The picture that has the scan's name, or the name that its database gives it."""
        if "beside" not in self.found:
            folder = f"{self.scan.parent}/"
            names = (name for name in names_beside(self.scan) if os.path.lexists(folder + name))
            files = (self._within_limit(repr(name), self.scan.parent / name) for name in names)
            self.found["beside"] = next((file for file in files if not _is_our_figure(file)), None)
        return self.found["beside"]

    def _look_for(self, reference: str, start: Path) -> SideFile:
        name = repr(reference[:200])
        if _URL.match(reference):
            return SideFile(name, fault="is a URL, and those are never opened")
        if "\0" in reference:
            return SideFile(name, fault="is no file name")
        first, *others = _spellings(PureWindowsPath(reference))
        file = self._within_limit(name, start / first)
        if file.path:
            return file
        return next((other for path in others if (other := self._within_limit(name, start / path)).path), file)

    def _within_limit(self, name: str, path: Path) -> SideFile:
        here = self.scan.parent.resolve()
        limit = self._folder.resolve() if self._folder else here
        if not here.is_relative_to(limit):
            limit = here
        if not Path(os.path.realpath(path)).is_relative_to(limit):
            return SideFile(name, fault=f"lies outside {limit}, and so is not opened")
        # `realpath` gives up at a loop of links. A path that has one does not open, so that is tried as it is written.
        return _checked(name, path)


def _is_our_figure(file: SideFile) -> bool:
    """`inspect head.obj --png head.png` leaves a picture with the scan's name that is no texture."""
    if file.path is None:
        return False
    with file.path.open("rb") as opened:
        return FIGURE_MARK.encode() in opened.read(1024)


def _spellings(written: PureWindowsPath) -> list[str]:
    """The path as written, and as it may have become on the way from the exporter's machine."""
    folders = [] if written.drive.startswith("\\") else [written.parent.as_posix()]  # never a network share
    if written.anchor:
        folders.append(".")
    names = [
        written.name,
        written.name.lower(),
        written.stem + written.suffix.lower(),
        written.stem + written.suffix.upper(),
    ]
    names += [unicodedata.normalize("NFC", written.name), unicodedata.normalize("NFD", written.name)]
    return list(dict.fromkeys(f"{folder}/{name}" for folder in folders for name in names))


def _checked(name: str, path: Path) -> SideFile:
    try:
        if not path.is_file():  # a pipe or a device would never end
            return SideFile(name, fault="is not an ordinary file" if path.exists() else "does not exist")
        limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")
        path.open("rb").close()
    except OSError as error:
        return SideFile(name, fault=f"cannot be opened ({cause_of(error)})")
    except FacefuseError as error:
        return SideFile(name, fault=f"is too large ({error})")
    return SideFile(name, path)


def cause_of(error: OSError) -> str:
    """Why a file did not open. The error is raised again if the machine is at fault, and not the file."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        raise error
    return str(error.strerror).lower()
