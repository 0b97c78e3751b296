"""The pictures and materials that go with a scan, and the limit on where a scan file may send us for them."""

import errno
import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from xxhash import xxh3_128

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.appearance import NoPicture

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


class SideFiles:
    """Looks for the files of one scan, and remembers each in `found`, so that they can be hashed or sent along."""

    def __init__(self, scan: Path, folder: Path | None, found: Mapping[str, SideFile] | None = None) -> None:
        self.scan, self._folder = scan, folder
        self.found = dict(found or {})

    def named(self, path: Path) -> SideFile:
        """A file that the user names, which may lie anywhere."""
        key = f"named {path}"
        if key not in self.found:
            self.found[key] = _checked(str(path), path)
        return self.found[key]

    def referred(self, reference: str, by: SideFile | None = None) -> SideFile:
        """A file that the scan names, or that its material file does. It must lie in the dataset's folder."""
        key = f"{by.name if by else ''} refers to {reference}"
        if key not in self.found:
            self.found[key] = self._look_for(reference, by.path.parent if by and by.path else self.scan.parent)
        return self.found[key]

    def _look_for(self, reference: str, start: Path) -> SideFile:
        name = repr(reference[:200])
        if _URL.match(reference):
            return SideFile(name, fault="is a URL, and those are never opened")
        if "\0" in reference:
            return SideFile(name, fault="is no file name")
        here = Path(os.path.realpath(self.scan.parent))
        limit = Path(os.path.realpath(self._folder)) if self._folder else here
        if not here.is_relative_to(limit):
            limit = here
        written = PureWindowsPath(reference)
        # Exporters write paths that hold only on their own machine. The file then travels beside the scan.
        attempts = [written.as_posix(), written.name] if written.anchor else [written.as_posix()]
        files = []
        for attempt in attempts:
            path = Path(os.path.realpath(start / attempt))
            if path.is_relative_to(limit):
                files.append(_checked(name, path))
            else:
                files.append(SideFile(name, fault=f"lies outside {limit}, and so is not opened"))
        return next((file for file in files if file.path), files[0])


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
