"""A gallery on disk, in each format that has been released."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_hexdigest

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.archives import GALLERY, Stored, names_in
from facefuse.io.atomic import TEMPORARY, write_atomic
from facefuse.runtime.locks import changing


@contextmanager
def reading_gallery(path: Path, read_only: bool) -> Iterator[Stored]:
    """The contents in the newest format. With `read_only`, the arrays that only a change needs are not read."""
    unneeded, skipped = [], set[str]()
    if read_only:
        with GALLERY.reading(path, with_arrays=False) as (outline, _):
            if outline.get("model"):
                unneeded = ["sets", "noise_codes"]
                if outline.get("merged"):
                    unneeded += ["features", "statistics", "confirming"]
                skipped = names_in([outline["scans"].pop(part) for part in unneeded]) - names_in(outline)
    with GALLERY.reading(path, skipped=skipped) as (stored, arrays):
        for part in unneeded:
            stored["scans"][part] = None
        yield _in_newest_format(stored, arrays)


def _in_newest_format(stored: Stored, arrays: dict[str, np.ndarray]) -> Stored:
    """Format 1 held each scan's images and nothing learnt, so its model is yet to be learnt from its own people."""
    if stored["format"] > 1:
        return stored
    subjects = stored["subjects"]
    scans: Stored = {
        "subjects": subjects,
        "signatures": np.array(stored["signatures"], np.float64).reshape(-1, 10),
        "noise_codes": [[] for _ in subjects],
        "sets": {kind: arrays[f"images/{kind}"] for kind in stored["settings"]["images"] if subjects},
        "features": None,
        "statistics": {},
    }
    return {"plug_ins": {}, **stored, "scans": scans, "model": None, "model_source": "own", "learnt_from": []}


def write_gallery(path: Path, stored: Stored, expected_digest: str | None) -> None:
    """Replace the file, unless it is no longer the one with this digest; or write a new one."""
    data = GALLERY.to_bytes(stored)
    if len(data) > limits.TABLE_BYTES:
        raise FacefuseError(
            f"{path} would grow beyond the {limits.TABLE_BYTES:,} bytes that can be read, so nothing was saved. "
            "A gallery that learns its own model keeps every image. One made with --model keeps only templates."
        )
    with changing(path):
        if digest_of(path) != expected_digest:
            raise FacefuseError(
                f"{path} is not the file that this gallery was read from, or has changed since. Nothing was saved."
            )
        _remove_unmarked_copies(path.parent)
        write_atomic(path, data, durable=True)


def digest_of(path: Path) -> str | None:
    """A hash of the checksums that the archive lists for its members, or None if there is no file."""
    if not path.is_file():
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            return xxh3_128_hexdigest(str([(each.CRC, each.file_size) for each in archive.infolist()]).encode())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return "no archive"


def _remove_unmarked_copies(folder: Path) -> None:
    """Galleries that a killed `enroll` of release 0.1 left behind, under names that do not say whose they are."""
    for leftover in folder.glob(f".{'[0-9a-f]' * 16}{TEMPORARY}"):
        with suppress(OSError):
            with leftover.open("rb") as file:
                is_gallery = b"facefuse-gallery" in file.read(64)
            if is_gallery:
                leftover.unlink()
