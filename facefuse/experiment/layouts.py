"""Work out how a folder says whose its scans are: by a manifest, as a known database does, or by names or folders."""

import glob
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from facefuse.config.layers import PRESETS
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset
from facefuse.datasets.folders import exclusion, files_of_scan_formats, natural_order, read_folder, scan_files
from facefuse.datasets.manifest import read_manifest
from facefuse.datasets.patterns import matched_text, subject_of
from facefuse.errors import FacefuseError
from facefuse.io.journal import without_results
from facefuse.io.scans import format_of
from facefuse.io.yaml_text import read_yaml

# Tried in order on a flat folder: up to the last separator before a number, the first separator, the last.
_GENERIC_PATTERNS = (r"^(.+)[_ -]\d+\.", r"^([^_ -]+)[_ -]", r"^(.+)[_ -]")


class Layout(NamedTuple):
    """A dataset, and the settings that open it."""

    dataset: Dataset
    path: Path  # the folder or the manifest
    words: str  # how the subjects were told apart
    pattern: str | None = None
    exclude: tuple[str, ...] = ()
    database: str | None = None  # the name of its preset


def database_presets() -> list[str]:
    """The presets that know how a public database names its files."""
    return [path.stem for path in sorted(PRESETS.glob("*.yaml")) if "pattern" in read_yaml(path).get("dataset", {})]


def find_layout(folder: Path) -> Layout:
    """The first layout that fits. It is an error if the folder holds no scans."""
    return _in_manifest(folder) or _as_database(folder) or _by_names(folder)


def _in_manifest(folder: Path) -> Layout | None:
    tables = [path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv") and path.name[0] != "."]
    for manifest in sorted(without_results(tables, folder)):
        try:
            dataset = read_manifest(manifest, None, None)
        except FacefuseError:
            continue
        # A table of true poses, or an old scans.csv, has nose tips that would do the finder's work for it.
        is_readable = not any(source.digest().startswith("unread") for source in dataset.sources[:3])
        if "rotvec_x" not in dataset.columns and is_readable:
            return Layout(dataset, manifest, f"listed in {manifest.name}")
    return None


def _as_database(folder: Path) -> Layout | None:
    """A database's pattern must match a third of the files that have the format of its scans."""
    files = [path.relative_to(folder).as_posix() for path in files_of_scan_formats(folder)]
    for database in database_presets():
        settings = load_config(database).dataset
        is_excluded = exclusion(settings.exclude)
        scans = [name for name in files if subject_of(name, settings.pattern) and not is_excluded(name)]
        formats = set(map(format_of, scans))
        if scans and 3 * len(scans) >= sum(format_of(name) in formats and not is_excluded(name) for name in files):
            exclude = (*settings.exclude, *(f"/{glob.escape(copy)}" for copy in _copies(scans, str(settings.pattern))))
            dataset = read_folder(folder, settings.pattern, exclude)
            return Layout(dataset, folder, f"named as in {database}", settings.pattern, exclude, database)
    return None


def _copies(scans: list[str], pattern: str) -> list[str]:
    """The folders whose scans are all found elsewhere too. In a database, no two captures have the same name."""
    captures = {scan: (matched_text(scan, pattern), scan.rpartition("/")[2]) for scan in scans}
    counts = Counter(captures.values())
    if len(counts) == len(scans):
        return []
    inside: dict[str, list[str]] = defaultdict(list)
    for scan in scans:
        for folder in accumulate(scan.split("/")[:-1], "{}/{}".format):
            inside[folder].append(scan)

    def likeness_to_a_copy(folder: str) -> tuple:
        """From the top down. Of two alike, the one whose scans lie deeper, or with a name such as "scans - Copy"."""
        depth = inside[folder][0].count("/")
        return -folder.count("/"), len(inside[folder]), depth, len(folder), natural_order(folder)

    copies: list[str] = []
    dropped: set[str] = set()
    for folder in sorted(inside, key=likeness_to_a_copy, reverse=True):
        own = Counter(captures[scan] for scan in inside[folder] if scan not in dropped)
        if own and all(counts[capture] > count for capture, count in own.items()):
            copies.append(folder)
            dropped.update(inside[folder])
            counts -= own
    return copies


def _by_names(folder: Path) -> Layout:
    names = [path.relative_to(folder).as_posix() for path in scan_files(folder)]
    tops = {name.partition("/")[0] for name in names if "/" in name}
    if len(tops) == 1 and all(name.count("/") > 1 for name in names):
        return find_layout(folder / tops.pop())
    if len(tops) < 2:
        for pattern in _GENERIC_PATTERNS:
            subjects = [subject_of(name, pattern) for name in names]
            if all(subjects) and 2 <= len(set(subjects)) <= len(names) / 2:
                return Layout(read_folder(folder, pattern), folder, "by file name", pattern)
    return Layout(read_folder(folder, None), folder, "a folder a subject")
