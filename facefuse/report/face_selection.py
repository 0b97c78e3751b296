"""Which pictures of faces a run gets, and the scans for each."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from facefuse.datasets.dataset import Source
from facefuse.faces import portraits
from facefuse.faces.detection import OK, Detection
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import face_of
from facefuse.geometry.images import APPEARANCE_KINDS
from facefuse.report import face_drawing
from facefuse.report.canvas import Plot
from facefuse.report.evidence import Evidence

_SHEET_FACES, _LABEL_LETTERS = 48, 18
Tile = tuple[str, Source, Detection]  # a label, and the scan to draw above it


class Faces:
    """The scans of a study as pictures."""

    def __init__(self, evidence: Evidence) -> None:
        store = evidence.study.scans
        self._evidence, self._dataset = evidence, evidence.study.dataset
        self._detections, self._load_options = store.detections, store.load_options
        self._render_options = store.render_options._replace(descriptors={}, kinds_for_descriptors={})
        self._fits = np.array(
            [np.nan_to_num(each.pose.fit) if each.pose and each.status == OK else -1 for each in self._detections]
        )

    def plots(self) -> Iterator[Plot]:
        """The faces that were registered worst, and the meshes and images of the one that was registered best."""
        fits = self._fits
        worst = np.argsort(fits, kind="stable")[:_SHEET_FACES].tolist()
        tiles = [
            self.tile(scan, f"fit {fits[scan]:.2f}" if fits[scan] >= 0 else self._detections[scan].status.split(":")[0])
            for scan in worst
        ]
        caption = (
            f"The worst {len(worst)} of {len(fits):,}. Each should look straight ahead; white is unseen. "
            "A scan with no face is drawn as it lies."
        )
        yield Plot("faces", "Registered faces, worst fit first", caption, self.sheet(tiles), wide=True)
        yield from self._plots_of_one_face()

    def best_of(self, person: int) -> int:
        """The scan of this person that was registered best."""
        return int(np.where(self._dataset.labels == person, self._fits, -2).argmax())

    def tile(self, scan: int, note: str) -> Tile:
        """A scan for `sheet`, labelled with its name and a short note."""
        return face_drawing.tile_label(self._dataset.ids[scan], note, _LABEL_LETTERS), *self._scan(scan)

    def sheet(self, tiles: Sequence[Tile], columns: int = 8) -> Callable[[], Figure]:
        """What draws the shapes of these scans side by side."""
        return partial(_sheet, tiles, columns, *self._options)

    def _plots_of_one_face(self) -> Iterator[Plot]:
        evidence, fits = self._evidence, self._fits.copy()
        # Without the user's word, no real person's colour or infrared goes into the report.
        with_photographs = self._dataset.synthetic or evidence.config.report.colour
        pictures = self._render_options.pictures if with_photographs else []
        for kind in pictures:  # fits lie below 1, so a face that has its pictures goes before any other
            fits[evidence.study.scans.pictures.lacking.get(kind, [])] -= 1
        best = int(np.where(self._fits >= 0, fits, -np.inf).argmax())
        ratios = [results.ratio for results in evidence.by_ratio if results.ratio]
        name, face = self._dataset.ids[best], partial(_face, *self._scan(best, pictures), *self._options)
        caption = f"Scan {name}."
        if not with_photographs and APPEARANCE_KINDS.keys() & self._render_options.kinds:
            caption += " Photographs are left out; report.colour: true shows them."
        draw = partial(_each_ratio, face, ratios, with_photographs)
        yield Plot("ratios", "One face at each ratio", caption, draw, wide=len(ratios) > 2)
        if evidence.judges_claims and self._render_options.kinds:
            draw = partial(_one_ratio, face, ratios[0], with_photographs)
            yield Plot("figure4", f"Figure 4: the images of one face{evidence.at_top}", caption, draw)

    @property
    def _options(self) -> tuple[LoadOptions, RenderOptions]:
        return self._load_options, self._render_options

    def _scan(self, scan: int, pictures: Sequence[str] = ()) -> tuple[Source, Detection]:
        return self._evidence.study.scans.source(scan, pictures), self._detections[scan]


def _sheet(tiles: Sequence[Tile], columns: int, load_options: LoadOptions, render_options: RenderOptions) -> Figure:
    thumbnails = [
        (label, portraits.thumbnail(source, detection, load_options, render_options))
        for label, source, detection in tiles
    ]
    return face_drawing.contact_sheet(thumbnails, columns)


def _each_ratio(face: Callable[[], Face], ratios: list[float], with_photographs: bool) -> Figure:
    faces = face().at_ratios(ratios)
    return face_drawing.at_each_ratio(faces, [portraits.images_to_show(each, with_photographs) for each in faces])


def _one_ratio(face: Callable[[], Face], ratio: float, with_photographs: bool) -> Figure:
    return face_drawing.images_of_a_face(portraits.images_to_show(face().simplified(ratio), with_photographs))


def _face(source: Source, detection: Detection, load_options: LoadOptions, render_options: RenderOptions) -> Face:
    scan = source.read(load_options.units, load_options.camera)
    face = face_of(source, scan, detection, load_options, render_options)
    assert face, "the best scan of a run has one"
    return face
