"""Find the scans in a folder, and say whose they are."""

import logging
import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from fnmatch import translate
from pathlib import Path

from facefuse.datasets.dataset import Dataset, ScanFile, scan_id
from facefuse.datasets.patterns import pattern_columns, subject_of
from facefuse.errors import FacefuseError, some
from facefuse.io.depth_images import image_bits
from facefuse.io.journal import JOURNAL, without_results
from facefuse.io.scan_kinds import TEXT_FORMATS, is_landmark_array, is_text_cloud
from facefuse.io.scans import DEPTH_FORMATS, MESH_FORMATS, format_of

log = logging.getLogger(__name__)

# A folder with this file holds synthetic faces.
SYNTHETIC_MARK = "SYNTHETIC.txt"


def scan_files(folder: Path, pattern: str | None = None, exclude: Sequence[str] = ()) -> list[Path]:
    """The scans under a folder, without the textures, photographs, notes, landmarks and results that lie among them.

    A `.txt` or `.csv` file counts if the pattern spells out its extension, or if there are no other scans.
    """
    files = files_of_scan_formats(folder, exclude)
    texts = [path for path in files if format_of(path.name) in TEXT_FORMATS]
    scans = _without_pictures([path for path in files if format_of(path.name) not in TEXT_FORMATS])
    scans = [path for path in scans if not is_landmark_array(path)]
    if pattern:
        named = (path for path in texts if format_of(path.name) in pattern.lower())
        scans += [path for path in named if subject_of(_id_of(path, folder), pattern)]
    if not scans:
        scans = [*filter(is_text_cloud, texts)]
        others = [_id_of(path, folder) for path in sorted(set(texts) - set(scans))]
        if scans and others:
            log.warning(
                "%d text files in %s are no point clouds, and are left out: %s.", len(others), folder, some(others, 3)
            )
    return sorted(scans, key=lambda path: natural_order(path.as_posix()))


def files_of_scan_formats(folder: Path, exclude: Sequence[str] = ()) -> list[Path]:
    """By their names alone. Hidden files, results and what `exclude` matches are passed over."""
    paths: list[Path] = []
    outputs: list[Path] = []
    is_excluded = exclusion(exclude)

    def refuse(error: OSError) -> None:
        raise FacefuseError(f"Cannot list {error.filename}: {error.strerror}.")

    for here, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(here).resolve()
        if JOURNAL.parent.name in folders:
            outputs.append(Path(here))
        if exclude:
            above = _id_of(Path(here), folder)
            folders[:] = [name for name in folders if not is_excluded(f"{above}/{name}")]
            names = [name for name in names if not is_excluded(f"{above}/{name}")]
        folders[:] = [name for name in folders if not _passed_over(Path(here, name), real)]
        paths += (
            Path(here, name) for name in names if name[0] != "." and format_of(name) in MESH_FORMATS | DEPTH_FORMATS
        )
    for output in outputs:
        others = without_results(paths, output)
        has_scans = any(format_of(path.name) not in TEXT_FORMATS or is_text_cloud(path) for path in others)
        if has_scans or output != folder:  # where the folder holds nothing but results, they are what the user means
            paths = others
    return paths


def exclusion(wildcards: Sequence[str]) -> Callable[[str], bool]:
    """A test of whether `dataset.exclude` names a path under the dataset's folder, or a folder on that path.

    A wildcard with a slash is matched from the top, and any other against each name on the path.
    """
    tidy = [scan_id(wildcard).rstrip("/") for wildcard in wildcards]
    anywhere = [_compiled(each) for each in tidy if "/" not in each]
    from_top = [[*map(_compiled, each.removeprefix("/").split("/"))] for each in tidy if "/" in each]

    def is_excluded(path: str) -> bool:
        names = unicodedata.normalize("NFC", scan_id(path)).split("/")
        return any(wildcard.match(name) for wildcard in anywhere for name in names) or any(
            len(parts) <= len(names) and all(map(re.match, parts, names)) for parts in from_top
        )

    return is_excluded


def _compiled(wildcard: str) -> re.Pattern[str]:
    return re.compile(translate(wildcard), re.IGNORECASE)


def _without_pictures(paths: list[Path]) -> list[Path]:
    bits = {path: image_bits(path) for path in paths if format_of(path.name) in ("png", "tif", "tiff", "pgm")}
    if any(format_of(path.name) in MESH_FORMATS for path in paths):
        # Beside meshes, a picture with a mesh's name is its texture, whatever its depth of colour.
        stems = {path.with_suffix("") for path in paths if format_of(path.name) in MESH_FORMATS}
        return [path for path in paths if path not in bits or (bits[path] == 16 and path.with_suffix("") not in stems)]
    photographs = (0, 8) if 16 in bits.values() else (0,)
    return [path for path in paths if bits.get(path) not in photographs]


def read_folder(folder: Path, pattern: str | None, exclude: Sequence[str] = ()) -> Dataset:
    """Subjects come from the pattern's first group on each file name, or else from the top folders."""
    paths = scan_files(folder, pattern, exclude)
    if not paths:
        but = " that dataset.exclude does not name" if exclude else ""
        raise FacefuseError(
            f"{folder} holds no scans{but}. The formats are: {', '.join(MESH_FORMATS | DEPTH_FORMATS)}."
        )
    ids = {path: _id_of(path, folder) for path in paths}
    subjects = {path: subject_of(ids[path], pattern) for path in paths}
    unnamed = [ids[path] for path in paths if not subjects[path]]
    cause = f"do not match dataset.pattern '{pattern}'" if pattern else "are not in a subject's folder"
    if len(unnamed) == len(paths):
        raise FacefuseError(
            f"The scans in {folder}, such as {unnamed[0]}, {cause}. Use <subject>/<scan> folders, "
            "a manifest or a dataset.pattern whose first group is the subject; "
            f"'facefuse init {folder}' looks for one."
        )
    if unnamed:
        log.warning("%d files in %s %s, and are left out: %s.", len(unnamed), folder, cause, some(unnamed, 3))
    paths = [path for path in paths if subjects[path]]
    return Dataset(
        str(folder),
        [ids[path] for path in paths],
        [subjects[path] for path in paths],
        [ScanFile(path, folder=folder) for path in paths],
        pattern_columns([ids[path] for path in paths], pattern),
        synthetic=(folder / SYNTHETIC_MARK).exists(),
    )


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A key that puts scan2 before scan10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def _passed_over(folder: Path, parent: Path) -> bool:
    loops = folder.is_symlink() and parent.is_relative_to(folder.resolve())
    return loops or folder.name[0] == "." or folder.name == "__MACOSX"


def _id_of(path: Path, folder: Path) -> str:
    name = path.relative_to(folder).as_posix()
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())
