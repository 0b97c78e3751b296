"""The file of a model, a gallery or a fuser: an NPZ archive without pickle, whose JSON member refers to the rest."""

import json
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from facefuse.errors import FacefuseError
from facefuse.io.atomic import write_atomic
from facefuse.io.npz import npz_bytes, read_npz

_REFERENCE = "$array"
Stored = dict[str, Any]  # what JSON holds, and arrays


class Archive(NamedTuple):
    """A kind of file, and the newest version of its format."""

    kind: str
    format: int
    used_by: str  # the commands that take such a file

    def to_bytes(self, contents: Mapping[str, Any]) -> bytes:
        """The file that holds these contents. Equal arrays are stored once, and are one object when read."""
        arrays: dict[str, np.ndarray] = {}
        names: dict[object, str] = {}

        def refer(value: np.ndarray) -> dict[str, str]:
            array = np.asarray(value)
            # The order in memory is part of the key, since it can change how a product is rounded.
            key = array.dtype.str, array.shape, np.isfortran(array), xxh3_128_digest(array.ravel().view(np.uint8).data)
            arrays[name := names.setdefault(key, str(len(names)))] = array
            return {_REFERENCE: name}

        text = json.dumps({"format": self.format, **contents}, default=refer)
        return npz_bytes({self._header: np.frombuffer(text.encode(), np.uint8), **arrays})

    def save(self, path: Path, contents: Mapping[str, Any]) -> None:
        """Write the file whole or not at all, for its owner alone. It replaces no file of another kind."""
        self.check_target(path)
        write_atomic(path.resolve(), self.to_bytes(contents), durable=True)

    def check_target(self, path: Path) -> None:
        """Refuse a place that holds some other kind of file."""
        if path.exists() and not self.is_kind_of(path):
            raise FacefuseError(f"{path} exists, and is not a facefuse {self.kind}. Choose another name.")

    @contextmanager
    def reading(
        self, path: Path, with_arrays: bool = True, skipped: Collection[str] = ()
    ) -> Iterator[tuple[Stored, dict[str, np.ndarray]]]:
        """The contents, and the arrays by name. If they turn out not to fit together, the file is called damaged.

        An array that is not read, as those with the `skipped` names are not, stays a reference for `names_in`.
        """
        arrays = read_npz(path, lambda name: name == self._header or (with_arrays and name not in skipped))
        if self._header not in arrays and (other := next((each for each in _KINDS if each.is_kind_of(path)), None)):
            raise FacefuseError(
                f"{path} is not a facefuse {self.kind}, but a {other.kind}, which is for {other.used_by}. "
                f"Give a {self.kind} here."
            )

        def resolve(item: Stored) -> Any:
            is_read = with_arrays and _REFERENCE in item and item[_REFERENCE] not in skipped
            return arrays[item[_REFERENCE]] if is_read else item

        try:
            contents = json.loads(arrays[self._header].tobytes(), object_hook=resolve)
            if contents["format"] > self.format:
                raise FacefuseError(
                    f"{path} has {self.kind} format {contents['format']}, and this facefuse reads up to {self.format}. "
                    "Upgrade facefuse."
                )
            yield contents, arrays
        except FacefuseError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise FacefuseError(f"{path} is damaged, or is not a facefuse {self.kind}.") from error

    def is_kind_of(self, path: Path) -> bool:
        """Whether the file is an archive of this kind, of any format."""
        try:
            with zipfile.ZipFile(path) as archive:
                return f"{self._header}.npy" in archive.namelist()
        except (zipfile.BadZipFile, OSError):
            return False

    @property
    def _header(self) -> str:
        return f"facefuse-{self.kind}"


def names_in(contents: object) -> set[str]:
    """The names of the arrays that some contents refer to, if they were read without their arrays."""
    if isinstance(contents, dict):
        return {contents[_REFERENCE]} if _REFERENCE in contents else names_in(list(contents.values()))
    if not isinstance(contents, list):
        return set()
    return {name for each in contents if isinstance(each, dict | list) for name in names_in(each)}


MODEL = Archive("model", 1, "`match --model`, `enroll --model` and the key `model`")
GALLERY = Archive("gallery", 2, "`identify -g` and `verify -g`")
FUSER = Archive("fuser", 1, "`fuse-scores --model`")
_KINDS = MODEL, GALLERY, FUSER
