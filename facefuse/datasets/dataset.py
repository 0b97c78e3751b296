"""A dataset: who each scan is of, where it comes from, and what else is known about it."""

import hashlib
import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from xxhash import xxh3_128

from facefuse.arrays import Floats, Ints, Strings
from facefuse.datasets.synthetic import pose_name, synthetic_appearance, synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.appearance import Appearance
from facefuse.io.depth import Camera
from facefuse.io.scan_appearance import find_side_files, read_appearance
from facefuse.io.scans import Scan, read_scan
from facefuse.io.side_files import Found, SideFiles, cause_of

Point = tuple[float, float, float]


class ScanFile(NamedTuple):
    """A scan on the disk, with its nose tip and pictures if a manifest gives them.

    An error of its methods gives the cause, and leaves it to the caller to name the scan.
    """

    path: Path
    nose_mm: Point | None = None
    colour: Path | None = None
    ir: Path | None = None
    folder: Path | None = None  # the dataset's, in which its textures must lie; by default the scan's own
    # The contents of the scan and of its pictures, for a worker that cannot see the files.
    data: bytes | None = None
    side_files: Found | None = None

    def read(self, units: str | float, camera: Camera) -> Scan:
        """The scan's shape. No other file is opened."""
        with self._open() as file:
            return read_scan(file, self.path.name, units, camera)

    def appearance(self, kind: str, units: str | float, camera: Camera) -> Appearance | None:
        """The scan's "colour" or "ir", or None if it has none.

        The error is `NoPicture` if the scan refers to a texture that is absent or may not be opened.
        """
        files = SideFiles(self.path, self.folder, self.side_files)
        with self._open() as file:
            return read_appearance(file, files, kind, self._picture(kind), units, camera)

    def digest(self) -> str:
        """Of the contents. A file that cannot be read has a digest too, and says why when it is read."""
        try:
            if not self.path.is_file() or self.path.stat().st_size > limits.FILE_BYTES:
                return f"unread {self.path}"
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, xxh3_128).hexdigest()
        except OSError:
            return f"unread {self.path}"

    def appearance_digest(self, kind: str) -> str:
        """Of the contents of the other files that `appearance` reads. It is empty if there are none."""
        digests = [file.digest() for file in self._side_files([kind]).values() if file]
        return xxh3_128(repr(digests).encode()).hexdigest() if digests else ""

    def portable(self, kinds: Iterable[str] = ()) -> "ScanFile":
        """The scan with its contents and its pictures of these kinds, to send to a worker on another machine."""
        try:
            limits.check(self.path.stat().st_size, limits.FILE_BYTES, "bytes")
            loaded = self._replace(data=self.path.read_bytes())
        except (OSError, FacefuseError):
            return self
        files = loaded._side_files(kinds)
        contents = {key: file._replace(data=file.contents()) for key, file in files.items() if file and file.path}
        return loaded._replace(side_files={**files, **contents})

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb") if self.data is None else io.BytesIO(self.data)
        except OSError as error:
            raise FacefuseError(cause_of(error)) from error

    def _picture(self, kind: str) -> Path | None:
        return {"colour": self.colour, "ir": self.ir}[kind]

    def _side_files(self, kinds: Iterable[str]) -> Found:
        files = SideFiles(self.path, self.folder)
        for kind in kinds:
            with suppress(FacefuseError, OSError):  # `appearance` will say what is wrong
                if self.path.is_file():  # a pipe would never answer
                    with self._open() as file:
                        find_side_files(file, files, kind, self._picture(kind))
        return files.found


class SyntheticScan(NamedTuple):
    """A scan that is generated when it is read. It can stand wherever a `ScanFile` can."""

    seed: int
    subject: int
    sample: int
    nose_mm: None = None

    def read(self, units: str | float, camera: Camera) -> Scan:
        """Generate the scan, which is in millimetres whatever the load options say."""
        return Scan(synthetic_scan(self.seed, self.subject, self.sample), (1.0,))

    def appearance(self, kind: str, units: str | float, camera: Camera) -> Appearance | None:
        """Generate the scan's colour. It has no infrared."""
        return synthetic_appearance(self.seed, self.subject, self.sample) if kind == "colour" else None

    def digest(self) -> str:
        """What tells this scan from every other."""
        return f"synthetic {self.seed} {self.subject} {self.sample}"

    def appearance_digest(self, kind: str) -> str:
        """Empty, since it has no other files."""
        return ""

    def portable(self, kinds: Iterable[str] = ()) -> "SyntheticScan":
        """Itself, since any worker can generate it."""
        return self


Source = ScanFile | SyntheticScan


@dataclass
class Dataset:
    """Each list and array has an item for each scan. A dataset of feature tables alone has no sources."""

    origin: str  # for messages
    ids: list[str]
    subjects: list[str]
    sources: list[Source] = field(default_factory=list)
    columns: dict[str, Strings] = field(default_factory=dict)
    tables: dict[str, Floats] = field(default_factory=dict)
    synthetic: bool = False

    @cached_property
    def people(self) -> list[str]:
        """The distinct subjects, in sorted order."""
        return sorted(set(self.subjects))

    @cached_property
    def labels(self) -> Ints:
        """Each scan's subject, as a position in `people`."""
        number = {person: index for index, person in enumerate(self.people)}
        return np.array([number[subject] for subject in self.subjects])

    def identities(self) -> dict[str, Any]:
        """What goes beside any array with a row a scan."""
        return {"scan": self.ids, "label": self.subjects, "synthetic": self.synthetic}

    def find(self, name: str) -> int | None:
        """The scan that a table means: by its id or path, with or without the extension, or by a unique file name."""
        name = scan_id(name)
        return next((index[name] for index in self._indexes if name in index), None)

    @cached_property
    def _indexes(self) -> list[dict[str, int | None]]:
        paths = [source.path.as_posix() for source in self.sources if isinstance(source, ScanFile)]
        names = [scan.rpartition("/")[2] for scan in self.ids]
        indexes: list[dict[str, int | None]] = []
        for keys in self.ids, paths, [*map(without_extension, self.ids)], names, [*map(without_extension, names)]:
            indexes.append({})
            for position, key in enumerate(keys):
                indexes[-1][key] = None if key in indexes[-1] else position
        return indexes


def synthetic_dataset(subjects: int, samples: int, seed: int) -> Dataset:
    """So many synthetic people with `samples` scans each, and a `pose` column."""
    sources = [SyntheticScan(seed, subject, sample) for subject in range(subjects) for sample in range(samples)]
    names = [f"synthetic{source.subject:03d}" for source in sources]
    ids = [f"{name}/{source.sample:02d}.ply" for name, source in zip(names, sources, strict=True)]
    poses = np.array([pose_name(source.sample) for source in sources])
    return Dataset("the synthetic faces", ids, names, list(sources), {"pose": poses}, synthetic=True)


def scan_id(path: str) -> str:
    """A path from a table in the form that ids have: with forward slashes, and no leading `./`."""
    return path.replace("\\", "/").removeprefix("./")


def without_extension(name: str) -> str:
    """The name less its extension, and less a `.gz` after that."""
    unpacked = name[:-3] if name.lower().endswith(".gz") else name
    stem, dot, extension = unpacked.rpartition(".")
    return stem if dot and "/" not in extension else name
