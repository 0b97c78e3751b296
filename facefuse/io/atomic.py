"""Write a file whole or not at all, and for its owner alone."""

import os
import secrets
import zlib
from pathlib import Path

from facefuse.errors import FacefuseError

TEMPORARY = ".facefuse-partial"


def write_atomic(path: Path, *parts: bytes | memoryview, public: bool = False, durable: bool = False) -> None:
    """Write a temporary file beside `path`, and rename it.

    Most of what we write shows faces, so only the owner can read the file, or enter a folder that is made for it,
    unless it is `public`. A `durable` file is on the disk before it replaces the old one.
    """
    partial = path.with_name(f"{_prefix(path)}{secrets.token_hex(8)}{TEMPORARY}")
    mode = 0o666 if public else 0o600
    try:
        make_folder(path.parent, public)
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.writelines(parts)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise FacefuseError(
            f"Cannot write {path}: {error.strerror}. Fix that and run again; finished work is kept."
        ) from error


def make_folder(folder: Path, public: bool = False) -> None:
    """Create a folder, and those on the way to it, for the owner alone. One that exists keeps its permissions."""
    if not folder.is_dir():
        if folder.parent != folder:
            make_folder(folder.parent, public)
        folder.mkdir(0o777 if public else 0o700, exist_ok=True)


def partial_copies(path: Path) -> list[Path]:
    """The temporary files of writes to `path` that were killed, or are still going on."""
    return list(path.parent.glob(f"{_prefix(path)}*{TEMPORARY}"))


def _prefix(path: Path) -> str:
    # The name itself could be too long to add to.
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-"
