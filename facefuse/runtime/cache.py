"""Results by the hash of all that they depend on. An entry that is damaged counts as absent."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from facefuse.errors import FacefuseError
from facefuse.io.atomic import write_atomic
from facefuse.runtime.fingerprints import exact_fingerprint, is_built_in
from facefuse.versions import library_versions, source_files, source_hash


class Record(NamedTuple):
    """What one entry of the cache holds."""

    facts: Any  # anything that JSON holds
    arrays: Mapping[str, np.ndarray] = {}


class Cache:
    """An entry is an 8-byte checksum, a line of JSON and raw arrays: thousands of small NPZ files would be slow.

    A file's access time says when the entry was last used. Any entry may be pruned at any moment.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, key: str) -> bool:
        """Whether there is an entry, without reading it. It may still prove to be damaged."""
        return _mark_used(self._path(key))

    def get(self, key: str) -> Record | None:
        """The entry, or None if it is absent or damaged. Its arrays are read-only."""
        if (data := self._read(key)) is None:
            return None
        offset = data.index(b"\n", 8) + 1
        facts, layout = json.loads(data[8:offset])
        arrays = {}
        for name, dtype, shape, size in layout:
            arrays[name] = np.frombuffer(data, dtype, size, offset).reshape(shape)
            offset += arrays[name].nbytes
        return Record(facts, arrays)

    def put(self, key: str, record: Record) -> None:
        """Store an entry, whole or not at all."""
        layout = [(name, array.dtype.str, array.shape, array.size) for name, array in record.arrays.items()]
        header = json.dumps([record.facts, layout], default=lambda value: value.tolist()).encode()
        parts: list[bytes | memoryview] = [
            header,
            b"\n",
            *(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in record.arrays.values()),
        ]
        self.put_bytes(key, *parts)

    def get_bytes(self, key: str) -> memoryview | None:
        """What `put_bytes` stored, or None if it is absent or damaged."""
        data = self._read(key)
        return None if data is None else memoryview(data)[8:]

    def put_bytes(self, key: str, *parts: bytes | memoryview) -> None:
        """Store the contents of a file as an entry."""
        try:
            write_atomic(self._path(key), _checksum(key, *parts), *parts)
        except FacefuseError as error:
            # Only a rename names two files. Its first is gone if the entry was pruned while it was being written.
            if not (isinstance(error.__cause__, FileNotFoundError) and error.__cause__.filename2):
                raise

    def _read(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            data = path.read_bytes()
        except OSError:
            return None
        _mark_used(path)
        return data if data[:8] == _checksum(key, memoryview(data)[8:]) else None

    def _path(self, key: str) -> Path:
        return self.folder / key[0] / f"{key}.entry"


class MemoryCache:
    """The same, for results that must not reach the disk."""

    def __init__(self) -> None:
        records: dict[str, Record] = {}
        self.has, self.get, self.put = records.__contains__, records.get, records.__setitem__


def key_of(*parts: Any) -> str:
    """A short hash of values that JSON can hold, to name an entry by."""
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:40]


@cache
def code_version(*modules: str, without: tuple[str, ...] = ()) -> str:
    """The part of a key that changes with the code that makes the entry: our source, and the libraries' versions.

    It covers these modules and all that they import, as `source_files` finds them; with no names, all of facefuse.
    """
    files = source_files(*modules or ("",), without=without)
    return key_of(source_hash(files), library_versions(files))


def fingerprint(function: Any) -> str:
    """The part of a key that changes with a plug-in. It is empty for a built-in, which `code_version` covers."""
    return "" if is_built_in(function) else exact_fingerprint(function)


def _mark_used(path: Path) -> bool:
    """Set the file's access time, which a read does not do on most systems; and say whether there is such a file."""
    try:
        written_ns = path.stat().st_mtime_ns
    except OSError:
        return False
    with suppress(OSError):  # a read-only cache still serves
        os.utime(path, ns=(time.time_ns(), written_ns))
    return True


def _checksum(key: str, *parts: bytes | memoryview) -> bytes:
    digest = xxh3_64(key.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()
