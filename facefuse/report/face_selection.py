"""Which pictures of faces a run gets, and the scans for each."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from facefuse.datasets.dataset import Source
from facefuse.faces import portraits
from facefuse.faces.detection import OK, Detection
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import face_of
from facefuse.report import face_drawing
from facefuse.report.canvas import Plot
from facefuse.report.evidence import Evidence
from facefuse.report.tables import Confusion

_SHEET_FACES = 48


def face_plots(evidence: Evidence, confusions: Sequence[Confusion], portable: bool) -> Iterator[Plot]:
    """The report's plots of faces. With `portable`, each carries its scans, for a worker that cannot see the files."""
    store, dataset = evidence.study.scans, evidence.study.dataset
    detections = store.detections
    settings = store.load_options, store.render_options._replace(descriptors={}, kinds_for_descriptors={})
    fits = np.array(
        [
            np.nan_to_num(detection.pose.fit) if detection.pose and detection.status == OK else -1
            for detection in detections
        ]
    )

    def scan_of(scan: int) -> tuple[Source, Detection]:
        return dataset.sources[scan].portable() if portable else dataset.sources[scan], detections[scan]

    def tile(scan: int, note: str) -> tuple[str, Source, Detection]:
        name = dataset.ids[scan]
        return f"{name if len(name) <= 20 else '…' + name[-19:]}\n{note[:20]}", *scan_of(scan)

    worst = np.argsort(fits, kind="stable")[:_SHEET_FACES].tolist()
    tiles = [
        tile(scan, f"fit {fits[scan]:.2f}" if fits[scan] >= 0 else detections[scan].status.partition(":")[0])
        for scan in worst
    ]
    caption = (
        f"The worst {len(worst)} of {len(fits):,}. Each should look straight ahead; white is unseen. "
        "A scan with no face is drawn as it lies."
    )
    yield Plot("faces", "Registered faces, worst fit first", caption, partial(_sheet, tiles, *settings))
    best, ratios = int(fits.argmax()), [results.ratio for results in evidence.by_ratio if results.ratio]
    yield Plot(
        "ratios",
        "One face at each ratio",
        f"Scan {dataset.ids[best]}.",
        partial(_each_ratio, *scan_of(best), *settings, ratios),
    )
    if store.render_options.kinds:
        yield Plot(
            "figure4",
            "Figure 4: the images of one face",
            f"Scan {dataset.ids[best]}{evidence.at_top}.",
            partial(_images, *scan_of(best), *settings, ratios[0]),
        )
    tiles = []
    for scan, person, _ in confusions:
        rival = int(np.where(dataset.labels == person, fits, -2).argmax())
        tiles += [tile(scan, "the probe"), tile(rival, "taken for")]
    if tiles:
        yield Plot(
            "confusions",
            "Confused probes",
            "Each probe, and then a scan of the person whom it was taken for.",
            partial(_sheet, tiles, *settings),
        )


def _sheet(
    tiles: Sequence[tuple[str, Source, Detection]], load_options: LoadOptions, render_options: RenderOptions
) -> Figure:
    return face_drawing.contact_sheet(
        [
            (label, portraits.thumbnail(source, detection, load_options, render_options))
            for label, source, detection in tiles
        ]
    )


def _each_ratio(
    source: Source, detection: Detection, load_options: LoadOptions, render_options: RenderOptions, ratios: list[float]
) -> Figure:
    return face_drawing.at_each_ratio(_face(source, detection, load_options, render_options).at_ratios(ratios))


def _images(
    source: Source, detection: Detection, load_options: LoadOptions, render_options: RenderOptions, ratio: float
) -> Figure:
    face = _face(source, detection, load_options, render_options)
    return face_drawing.images_of_a_face(face.simplified(ratio).images())


def _face(source: Source, detection: Detection, load_options: LoadOptions, render_options: RenderOptions) -> Face:
    scan = source.read(load_options.units, load_options.camera)
    face = face_of(source, scan, detection, load_options, render_options)
    assert face, "the best scan of a run has one"
    return face
