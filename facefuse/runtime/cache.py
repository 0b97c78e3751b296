"""Results by the hash of all that they depend on. An entry that is damaged counts as absent."""

import hashlib
import inspect
import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64

from facefuse.io.atomic import write_atomic

_PACKAGE = Path(__file__).resolve().parent.parent


class Record(NamedTuple):
    facts: Any  # anything that JSON holds
    arrays: Mapping[str, np.ndarray] = {}


class Cache:
    """An entry is an 8-byte checksum, a line of JSON and raw arrays: thousands of small NPZ files would be slow."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def get(self, key: str) -> Record | None:
        try:
            data = self._path(key).read_bytes()
        except OSError:
            return None
        if data[:8] != _checksum(key, memoryview(data)[8:]):
            return None
        offset = data.index(b"\n", 8) + 1
        facts, layout = json.loads(data[8:offset])
        arrays = {}
        for name, dtype, shape, size in layout:
            arrays[name] = np.frombuffer(data, dtype, size, offset).reshape(shape)
            offset += arrays[name].nbytes
        return Record(facts, arrays)

    def put(self, key: str, record: Record) -> None:
        layout = [(name, array.dtype.str, array.shape, array.size) for name, array in record.arrays.items()]
        header = json.dumps([record.facts, layout], default=lambda value: value.tolist()).encode()
        parts: list[bytes | memoryview] = [
            header,
            b"\n",
            *(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in record.arrays.values()),
        ]
        write_atomic(self._path(key), _checksum(key, *parts), *parts)

    def _path(self, key: str) -> Path:
        return self.folder / key[0] / f"{key}.entry"


class MemoryCache:
    """The same, for results that must not reach the disk."""

    def __init__(self) -> None:
        records: dict[str, Record] = {}
        self.has, self.get, self.put = records.__contains__, records.get, records.__setitem__


def key_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:40]


@cache
def code_version(*packages: str) -> str:
    """The version of an algorithm is the hash of its source, so that nobody can forget to raise it."""
    paths = sorted(
        path
        for package in packages or ("",)
        for path in (_PACKAGE / package).rglob("*.*")
        if path.suffix in (".py", ".html", ".css")
    )
    return key_of([zlib.crc32(path.read_bytes().replace(b"\r\n", b"\n")) for path in paths])


def fingerprint(function: Any) -> str:
    """What identifies a user's own function or class; empty for ours, which `code_version` covers."""
    inner = getattr(function, "func", function)
    if getattr(inner, "__module__", "").startswith("facefuse."):
        return ""
    import cloudpickle

    source = Path(getattr(inspect.getmodule(inner), "__file__", None) or "")
    return hashlib.sha256(cloudpickle.dumps(function) + (source.read_bytes() if source.is_file() else b"")).hexdigest()


def _checksum(key: str, *parts: bytes | memoryview) -> bytes:
    digest = xxh3_64(key.encode())
    for part in parts:
        digest.update(part)
    return digest.digest()
