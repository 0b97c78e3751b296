"""The contact sheet of an audit: the shapes of the scans behind its gravest findings."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from facefuse.experiment.audit import DUPLICATE, KINDS, LOW_QUALITY, SAME_PERSON, WRONG_LABEL, Audit, Finding
from facefuse.faces.portraits import thumbnail
from facefuse.faces.processing import SCANS_WORTH_SPREADING
from facefuse.report.canvas import draw_files
from facefuse.report.face_drawing import contact_sheet, tile_label
from facefuse.runtime.workers import Workers

MOST_OF_A_KIND = 12
_COLUMNS = 6  # a row holds whole findings, whether they have one tile, two or three
_LETTERS = 20


class _Tile(NamedTuple):
    scan: int
    note: str


def audit_sheet(audit: Audit, workers: Workers) -> bytes:
    """A PNG file, in which each kind of finding starts a new row. The audit must be of scans, and have findings."""
    dataset, store = audit.dataset, audit.scans
    places: dict[int, _Tile] = {}
    for kind in KINDS:
        shown = [finding for finding in audit.findings if finding.kind == kind][:MOST_OF_A_KIND]
        start = _COLUMNS * math.ceil((max(places, default=-1) + 1) / _COLUMNS)
        places.update(enumerate((tile for finding in shown for tile in _tiles_of(finding, audit)), start))

    def tasks() -> Iterator[partial[np.ndarray]]:
        for scan, _ in places.values():
            yield partial(
                thumbnail, store.source(scan), audit.detections[scan], store.load_options, store.render_options
            )

    pictures = dict(workers.map("Pictures", tasks(), len(places), SCANS_WORTH_SPREADING))
    tiles = [("", np.full_like(pictures[0], np.nan))] * (max(places) + 1)
    for number, (place, (scan, note)) in enumerate(places.items()):
        tiles[place] = tile_label(dataset.ids[scan], note, _LETTERS), pictures[number]
    return draw_files(partial(contact_sheet, tiles, _COLUMNS), dataset.synthetic, "")[0]


def _tiles_of(finding: Finding, audit: Audit) -> list[_Tile]:
    kind, scan, other, score, _ = finding
    subjects = audit.dataset.subjects
    if other is None:
        return [_Tile(scan, f"LOW QUALITY {score:.0f}" if kind == LOW_QUALITY else kind.upper())]
    if kind == WRONG_LABEL:
        fellows = np.flatnonzero(audit.dataset.labels == audit.dataset.labels[scan])
        fellows = fellows[fellows != scan]
        own = int(fellows[np.nan_to_num(audit.qualities[fellows]).argmax()])
        labelled, likelier = _Tile(own, f"its label: {subjects[own]}"), _Tile(other, f"more like {subjects[other]}")
        return [_Tile(scan, kind.upper()), labelled, likelier]
    return [_Tile(scan, kind.upper()), _Tile(other, {DUPLICATE: "of this scan", SAME_PERSON: "as this one"}[kind])]
