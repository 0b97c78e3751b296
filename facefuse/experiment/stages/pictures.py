"""`render --png`: each scan's images as picture files with a manifest, for those who train a network of their own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Source
from facefuse.experiment.experiment import Experiment, ratio_folder
from facefuse.faces.detection import Detection
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import SCANS_WORTH_SPREADING, face_of
from facefuse.geometry.eight_bit import eight_bit
from facefuse.io.pictures import png_bytes
from facefuse.io.tables import csv_bytes

MANIFEST = "pictures/manifest.csv"


class PictureWriter:
    """Writes `pictures/<ratio>/<kind>/<name>.png`. `names` has one for each scan, in a folder for its subject."""

    def __init__(self, experiment: Experiment, names: Sequence[str]) -> None:
        self._experiment, self._names = experiment, names
        self._rows: list[tuple[str, int, str, float]] = []

    def write_images(self, ratio: float, images: Mapping[str, Floats]) -> None:
        """Write each image of these (scans, rows, columns) stacks that shows anything."""
        registered = self._experiment.study.scans.load_options.register
        for kind, stack in images.items():
            for scan, image in enumerate(stack):
                self._write(scan, kind, ratio, eight_bit(kind, image, registered))

    def finish(self) -> None:
        """Write the colour that `grey` was drawn from, if the run has it, and then the manifest."""
        dataset = self._experiment.study.dataset
        for scan, picture in self._colour_pictures():
            self._write(scan, "colour", 100.0, picture)
        table = pd.DataFrame(
            [(path, dataset.subjects[scan], dataset.ids[scan], kind, ratio) for path, scan, kind, ratio in self._rows],
            columns=["path", "subject", "scan", "kind", "ratio"],
        )
        self._experiment.output.write("render", MANIFEST, csv_bytes(table.assign(synthetic=dataset.synthetic)))

    def _write(self, scan: int, kind: str, ratio: float, picture: np.ndarray) -> None:
        if picture.any():
            path = f"{ratio_folder(ratio)}/{kind}/{self._names[scan]}.png"
            self._experiment.output.write("render", f"pictures/{path}", png_bytes(Image.fromarray(picture)))
            self._rows.append((path, scan, kind, ratio))

    def _colour_pictures(self) -> Iterator[tuple[int, np.ndarray]]:
        store, workers = self._experiment.study.scans, self._experiment.workers
        if "grey" not in store.render_options.kinds:
            return
        detections, lacking = store.detections, set(store.pictures.lacking["colour"])
        scans = [scan for scan, detection in enumerate(detections) if detection.pose and scan not in lacking]
        options = store.load_options, store.render_options._replace(descriptors={}, kinds_for_descriptors={})
        tasks = (partial(_colour, store.source(scan, ["colour"]), detections[scan], *options) for scan in scans)
        pictures = dict(workers.map("Colour", tasks, len(scans), SCANS_WORTH_SPREADING))
        yield from ((scan, pictures[index]) for index, scan in enumerate(scans))


def _colour(source: Source, detection: Detection, load_options: LoadOptions, options: RenderOptions) -> np.ndarray:
    face = face_of(source, source.read(load_options.units, load_options.camera), detection, load_options, options)
    assert face
    return face.picture("colour")
