"""Write a file whole or not at all."""

import os
import secrets
from pathlib import Path

from facefuse.errors import FacefuseError

TEMPORARY = ".facefuse-partial"


def write_atomic(path: Path, *parts: bytes | memoryview, private: bool = False) -> None:
    """With `private`, only the owner can read the file, and it is on the disk before it replaces the old one."""
    partial = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(
                partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)
            ) as file:
                file.writelines(parts)
                if private:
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
