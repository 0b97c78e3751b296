"""`simplify` and `render`."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from facefuse.datasets.dataset import Dataset, without_extension
from facefuse.experiment.experiment import Experiment, StageResult, ratio_folder
from facefuse.experiment.planning import Selection, no_pictures
from facefuse.experiment.stages.pictures import MANIFEST, PictureWriter
from facefuse.io.npz import npz_bytes
from facefuse.io.pictures import contact_sheet
from facefuse.runtime.cache import Record, key_of
from facefuse.runtime.output import file_name


def simplify(experiment: Experiment, selection: Selection) -> StageResult:
    """Write each face as a mesh at each ratio, and give the meshes' mean size and distance from the full ones."""
    study, output, key = experiment.study, experiment.output, experiment.keys["simplify"]
    ratios = [ratio for ratio in study.ratios(selection) if ratio]
    names = [f"{name}.ply" for name in _file_names(study.dataset)]
    figures: dict[tuple[int, float], Any] = {}
    detections = study.scans.prepare([])
    failures = experiment.begin_writing()
    wanted = {}  # the ratios of each scan whose meshes are not there yet
    for scan, name in enumerate(names):
        record = experiment.cache.get(key_of(key, scan, ratios))
        if record and all(output.is_intact(f"meshes/{ratio_folder(ratio)}/{name}", key) for ratio, *_ in record.facts):
            figures |= {(scan, ratio): rest for ratio, *rest in record.facts}
        elif detections[scan].pose:
            wanted[scan] = sorted({100.0, *ratios}, reverse=True)
    for scan, result in study.scans.compute(wanted, with_meshes=True):
        facts = []
        for ratio in result.meshes.keys() & ratios:
            data, triangles, distance = result.meshes[ratio]
            output.write("simplify", f"meshes/{ratio_folder(ratio)}/{names[scan]}", data)
            figures[scan, ratio] = [triangles, triangles / result.meshes[100].triangles, distance]
            facts.append([ratio, *figures[scan, ratio]])
        experiment.cache.put(key_of(key, scan, ratios), Record(facts))
    frame = pd.DataFrame(
        [[ratio, *rest] for (_, ratio), rest in figures.items()], columns=["ratio", "triangles", "kept", "distance_mm"]
    )
    groups = frame.groupby("ratio")
    table = groups.mean().assign(meshes=groups.size()).sort_index(ascending=False).reset_index()
    return StageResult(table, "meshes/", failures)


def render(experiment: Experiment, selection: Selection) -> StageResult:
    """Write all the images of each kind and ratio as one archive, a contact sheet of a few, and any pictures."""
    study = experiment.study
    rows, sheet = [], []
    ratios = [ratio for ratio in study.ratios(selection) if ratio]
    study.prepare(ratios)
    pictures = PictureWriter(experiment, _file_names(study.dataset))
    for ratio in ratios:
        images = study.scans.images(ratio)
        failures = experiment.begin_writing()
        if selection.png:
            pictures.write_images(ratio, images)
        for kind, stack in images.items():
            drawn = np.flatnonzero(~np.isnan(stack).all(axis=(1, 2)))
            if not len(drawn):  # no scan has such a picture
                continue
            arrays = {
                "images": stack,
                **study.dataset.identities(),
                "status": [detection.status for detection in study.scans.detections],
            }
            experiment.output.write("render", f"images/{ratio_folder(ratio)}/{kind}.npz", npz_bytes(arrays))
            rows.append(
                {"ratio": ratio, "image": kind, "scans": len(drawn), "size": f"{stack.shape[2]} × {stack.shape[1]}"}
            )
            shown = np.unique(drawn[np.linspace(0, len(drawn) - 1, 10).astype(int)])
            sheet.append((f"{kind}\n{ratio:g} %", stack[shown]))
    if not sheet:
        raise no_pictures(study.config.images)
    if selection.png:
        pictures.finish()
    title = "Synthetic faces" if study.dataset.synthetic else ""
    experiment.output.write("render", "images/sheet.png", contact_sheet(sheet, title))
    return StageResult(pd.DataFrame(rows), MANIFEST if selection.png else "images/", failures)


def _file_names(dataset: Dataset) -> list[str]:
    """`<subject>/<scan>`, with the scan's number added where two would share a name on any file system."""
    stems = [without_extension(scan.rpartition("/")[2]) for scan in dataset.ids]
    names = [f"{file_name(subject)}/{file_name(stem)}" for subject, stem in zip(dataset.subjects, stems, strict=True)]
    counts = Counter(name.casefold() for name in names)
    return [f"{name}#{scan + 1}" if counts[name.casefold()] > 1 else name for scan, name in enumerate(names)]
