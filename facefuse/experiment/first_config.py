"""Look at a folder of scans, and write a config that runs on it."""

import json
import os
from collections import Counter
from pathlib import Path

import yaml

from facefuse.config.layers import PRESETS, merge
from facefuse.config.loading import load_config
from facefuse.config.schema import Depth, ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.experiment.datasets import first_depth_map
from facefuse.experiment.layouts import Layout, find_layout
from facefuse.geometry.registration.search import find_face
from facefuse.io.scans import units_of
from facefuse.io.yaml_text import read_yaml
from facefuse.protocols.design import Learning, design_of

_LOOKED_AT = 5


def suggest_config(folder: Path, target: Path, depth: Depth) -> tuple[str, list[str]]:
    """The text of a config to be saved as `target`, and what was found, for the user to read."""
    if not folder.is_dir():
        raise FacefuseError(f"{folder} is not a folder. Name the folder that holds your scans.")
    layout = find_layout(folder)
    if layout.database:
        usual, given = (
            each.model_dump(exclude_defaults=True) for each in (load_config(layout.database).dataset.depth, depth)
        )
        depth = Depth(**merge({"depth": usual}, {"depth": given})["depth"]) if given else Depth(**usual)
    if not depth.camera.is_known and first_depth_map(layout.dataset):
        raise FacefuseError(
            f"{folder} holds depth maps, and nothing in them gives the camera. Add --set dataset.depth.fx=365 (the "
            "focal length in pixels; dataset.depth.fy if it differs) or --set dataset.depth.pixel_mm=0.5 "
            "(orthographic)."
        )
    notes = _findings(layout, depth)
    extends = "# extends: best    # the most accurate pipeline; without this line, the paper's"
    if protocol := _usual_protocol(layout, notes):
        extends = "extends: best    # the most accurate pipeline, which needs nobody to train on"
    else:
        protocol = _random_protocol(layout.dataset, notes)
    lines = [
        *(f"# {' '.join(note.splitlines())}" for note in notes),
        "# Run it with: facefuse run",
        extends,
        *_dataset_section(layout, target, depth),
        *protocol,
        "ratios: [100, 50, 25, 12.5, 6.25]    # per cent of triangles kept",
        "# methods: all    # 'facefuse methods' lists them",
        "",
    ]
    return "\n".join(lines), notes


def _findings(layout: Layout, depth: Depth) -> list[str]:
    dataset = layout.dataset
    scans_of = Counter(dataset.subjects)
    fewest, most = min(scans_of.values()), max(scans_of.values())
    each = f"{fewest} to {most}" if fewest < most else str(most)
    notes = [
        f"{len(dataset.ids):,} scans of {len(scans_of):,} subjects, {each} each, {layout.words}.",
        f"The subjects, with their numbers of scans: {some([f'{who} ({n})' for who, n in scans_of.items()], 6)}.",
        f"For example, {dataset.ids[0]} is subject {dataset.subjects[0]}.",
    ]
    if layout.database:
        for column in load_config(layout.database).protocol.by:
            counts = Counter(filter(None, dataset.columns[column].tolist()))
            if counts:
                notes.append(f"Scans by {column}: {some([f'{name} ({n})' for name, n in counts.items()], 10)}.")
    if layout.exclude:
        notes.append(f"Folders and files with these names are passed over: {', '.join(layout.exclude)}.")
    units = _find_units(dataset, depth)
    with_face = [unit for unit in units if unit]
    in_units = "".join(f", in {unit}" for unit in sorted(set(with_face)))
    return [*notes, f"Of {len(units)} scans looked at, {len(with_face)} show a face{in_units}."]


def _find_units(dataset: Dataset, depth: Depth) -> list[str]:
    """For a few scans, the units in which a face is found, or an empty string."""
    units = []
    for source in dataset.sources[:: max(len(dataset.sources) // _LOOKED_AT, 1)][:_LOOKED_AT]:
        try:
            scan = source.read("auto", depth.camera)
            face = find_face(scan.mesh, scan.scales, from_front=scan.from_front, any_scale=scan.any_scale)
        except FacefuseError:
            face = None
        if face and face.scale_is_estimated:
            units.append("an estimated scale")
        else:
            units.append(units_of(face.scale) if face else "")
    return units


def _dataset_section(layout: Layout, target: Path, depth: Depth) -> list[str]:
    path = Path(os.path.relpath(layout.path, target.parent)).as_posix()
    lines = ["dataset:", f"  path: {json.dumps(path, ensure_ascii=False)}    # relative to this file"]
    if layout.pattern:
        subject = "the group 'subject', and each other named group a column" if layout.database else "the first group"
        lines.append(f"  pattern: '{layout.pattern}'    # a file's subject is {subject}")
    if layout.exclude:
        lines.append(f"  exclude: {_on_one_line(list(layout.exclude))}")
    lines.append("  units: auto    # each scan's are found from its face; or mm, cm, m, in, or millimetres per unit")
    if depth.camera.is_known:
        lines.append(f"  depth: {_on_one_line(depth.model_dump(exclude_defaults=True))}    # scale is mm per count")
    return [*lines, "  skip_unreadable: false    # true counts a damaged file as a failure, instead of stopping"]


def _usual_protocol(layout: Layout, notes: list[str]) -> list[str]:
    """The `protocol` section of a known database's preset, if these scans can fill it. Adds a note either way."""
    if not layout.database:
        return []
    preset = load_config(layout.database)
    settings = read_yaml(PRESETS / f"{layout.database}.yaml")["protocol"]
    if not _has_training_scans(layout.dataset, preset.protocol):
        del settings["train_where"]
    try:
        design = design_of(ProtocolSettings(**settings), layout.dataset, Learning(preset.extract.folds, optional=True))
    except FacefuseError as error:
        notes.append(f"The splits are random, since the database's usual protocol does not fit. {error}")
        return []
    notes.append(design.description)
    return [
        "protocol:    # the database's usual one; for random splits, run with --set protocol.train=3",
        *(f"  {key}: {_on_one_line(value)}" for key, value in settings.items()),
    ]


def _has_training_scans(dataset: Dataset, protocol: ProtocolSettings) -> bool:
    """A database's training part may come apart from the rest, as FRGC's does."""
    return all(set(wanted) & set(dataset.columns[name].tolist()) for name, wanted in protocol.train_where.items())


def _random_protocol(dataset: Dataset, notes: list[str]) -> list[str]:
    """A `protocol` section that most people have enough scans for. Adds a note on those who have not."""
    counts = sorted(Counter(dataset.subjects).values())
    train = max(2, min(6, counts[0] - 1, round(0.6 * counts[len(counts) // 2] + 0.3)))
    lines = [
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
    return lines


def _on_one_line(value: object) -> str:
    """As YAML. It is dumped inside a list, since a bare word would get a second line that ends the document."""
    return yaml.safe_dump([value], default_flow_style=True, width=1 << 20, allow_unicode=True, sort_keys=False)[1:-2]
