"""Look at a folder of scans, and write a config that runs on it."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from facefuse.config.loading import load_config
from facefuse.config.schema import Depth
from facefuse.datasets.dataset import Dataset
from facefuse.datasets.folders import DATABASES, read_folder, scan_files
from facefuse.datasets.manifest import read_manifest
from facefuse.datasets.patterns import subject_of
from facefuse.errors import FacefuseError
from facefuse.experiment.datasets import first_depth_map
from facefuse.geometry.registration.search import find_face
from facefuse.io.journal import without_results
from facefuse.io.scans import units_of

# Tried in order on a flat folder: up to the last separator before a number, the first separator, the last.
_GENERIC_PATTERNS = (r"^(.+)[_ -]\d+\.", r"^([^_ -]+)[_ -]", r"^(.+)[_ -]")
_LOOKED_AT = 5


class _Layout(NamedTuple):
    dataset: Dataset
    path: Path  # the folder or the manifest
    pattern: str | None
    words: str  # how the subjects were told apart


def suggest_config(folder: Path, target: Path, depth: Depth) -> tuple[str, list[str]]:
    """The text of a config to be saved as `target`, and what was found, for the user to read."""
    if not folder.is_dir():
        raise FacefuseError(f"{folder} is not a folder. Name the folder that holds your scans.")
    layout = _find_layout(folder)
    dataset = layout.dataset
    if layout.pattern == DATABASES["texas"] and depth == Depth():
        depth = load_config("texas").dataset.depth
    has_camera = depth.camera.is_known
    if not has_camera and first_depth_map(dataset):
        raise FacefuseError(
            f"{folder} holds depth maps, and nothing in them gives the camera. Add --set dataset.depth.fx=365 (the "
            "focal length in pixels; dataset.depth.fy if it differs) or --set dataset.depth.pixel_mm=0.5 "
            "(orthographic)."
        )
    counts = sorted(Counter(dataset.subjects).values())
    units = _find_units(dataset, depth)
    train = max(2, min(6, counts[0] - 1, round(0.6 * counts[len(counts) // 2] + 0.3)))
    each = f"{counts[0]} to {counts[-1]}" if counts[0] < counts[-1] else str(counts[0])
    with_face = [unit for unit in units if unit]
    in_units = "".join(f", in {unit}" for unit in sorted(set(with_face)))
    notes = [
        f"{len(dataset.ids):,} scans of {len(counts):,} subjects, {each} each, {layout.words}.",
        f"Of {len(units)} scans looked at, {len(with_face)} show a face{in_units}.",
    ]
    camera = json.dumps(depth.model_dump(exclude_defaults=True)).replace('"', "")
    lines = [
        *(f"# {note}" for note in notes),
        "# Run it with: facefuse run",
        "# extends: best    # the most accurate pipeline; without this line, the paper's",
        "dataset:",
        f"  path: {_quoted(Path(os.path.relpath(layout.path, target.parent)).as_posix())}    # relative to this file",
    ]
    if layout.pattern:
        lines.append(f"  pattern: '{layout.pattern}'    # the first group of a file's name is its subject")
    lines.append("  units: auto    # each scan's are found from its face; or mm, cm, m")
    if has_camera:
        lines.append(f"  depth: {camera}    # scale is mm per count")
    lines += [
        "  skip_unreadable: false    # true counts a damaged file as a failure, instead of stopping",
        "protocol:",
        f"  train: {train}    # scans a subject to learn from; the rest are probes",
        "  repeats: 10    # random splits",
    ]
    if counts[0] <= train and "split" not in dataset.columns:
        few = sum(count <= train for count in counts)
        notes.append(f"{few} subjects have fewer than {train + 1} scans, so they are enrolled but never probe.")
        lines.append(
            f"  short_subjects: enrol    # {few} subjects have too few scans to probe; they only train and are enrolled"
        )
    lines += [
        "ratios: [100, 50, 25, 12.5, 6.25]    # per cent of triangles kept",
        "# methods: all    # 'facefuse methods' lists them",
        "",
    ]
    return "\n".join(lines), notes


def _find_layout(folder: Path) -> _Layout:
    tables = [path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv") and path.name[0] != "."]
    for manifest in sorted(without_results(tables, folder)):
        try:
            dataset = read_manifest(manifest, None, None)
        except FacefuseError:
            continue
        # A table of true poses, or an old scans.csv, has nose tips that would do the finder's work for it.
        is_readable = not any(source.digest().startswith("unread") for source in dataset.sources[:3])
        if "rotvec_x" not in dataset.columns and is_readable:
            return _Layout(dataset, manifest, None, f"listed in {manifest.name}")
    names = [path.relative_to(folder).as_posix() for path in scan_files(folder)]
    for database, pattern in DATABASES.items():
        if names and sum(bool(subject_of(name, pattern)) for name in names) >= len(names) / 3:
            return _Layout(read_folder(folder, pattern), folder, pattern, f"named as in {database}")
    tops = {name.partition("/")[0] for name in names if "/" in name}
    if len(tops) == 1 and all(name.count("/") > 1 for name in names):
        return _find_layout(folder / tops.pop())
    if len(tops) < 2:
        for pattern in _GENERIC_PATTERNS:
            subjects = [subject_of(name, pattern) for name in names]
            if all(subjects) and 2 <= len(set(subjects)) <= len(names) / 2:
                words = f"by file name ({names[0]} is subject {subjects[0]})"
                return _Layout(read_folder(folder, pattern), folder, pattern, words)
    return _Layout(read_folder(folder, None), folder, None, "a folder a subject")


def _find_units(dataset: Dataset, depth: Depth) -> list[str]:
    """For a few scans, the units in which a face is found, or an empty string."""
    units = []
    for source in dataset.sources[:: max(len(dataset.sources) // _LOOKED_AT, 1)][:_LOOKED_AT]:
        try:
            scan = source.read("auto", depth.camera)
            face = find_face(scan.mesh, scan.scales, from_front=scan.from_front)
        except FacefuseError:
            face = None
        units.append(units_of(face.scale) if face else "")
    return units


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
