"""One writer at a time."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from facefuse.errors import FacefuseError
from facefuse.io.atomic import make_folder, partial_copies

log = logging.getLogger(__name__)
_HELD: set[tuple[int, Path]] = set()  # each thread, and a file that it is changing


def wait_for_lock(lock_file: Path, guarded: Path) -> BaseFileLock:
    """Take the lock on a file or folder, saying so if another command has it. A killed command lets go of it."""
    lock = FileLock(lock_file, mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.warning("Waiting for another facefuse run that is writing to %s.", guarded)
        lock.acquire()
    return lock


@contextmanager
def changing(path: Path) -> Iterator[None]:
    """Keep other writers from a file while it is read, changed and saved. It may be nested.

    The temporary copies that killed writers left are removed first, since they hold what may be about to be erased.
    """
    path = path.resolve()
    claim = threading.get_ident(), path
    with ExitStack() as held:
        if claim not in _HELD:
            try:
                make_folder(path.parent)
                held.enter_context(_passing_lock(path))
                for leftover in partial_copies(path):
                    leftover.unlink(missing_ok=True)
            except OSError as error:
                raise FacefuseError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from error
            _HELD.add(claim)
            held.callback(_HELD.remove, claim)
        yield


@contextmanager
def _passing_lock(path: Path) -> Iterator[None]:
    """A lock that leaves no file behind in the user's folder."""
    lock_file = path.with_name(f".{path.name}.lock")
    while True:
        with ExitStack() as held:
            opened = os.open(lock_file, os.O_CREAT | os.O_RDWR, 0o600)
            held.callback(os.close, opened)
            held.callback(wait_for_lock(lock_file, path).release)
            # If the last holder removed the file while we waited, ours may be a lock that nobody else can see.
            if _is_still_named(opened, lock_file):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock_file.unlink()
                return


def _is_still_named(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
