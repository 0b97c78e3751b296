"""The feature sets of one scan, outside an experiment; or why it has none."""

from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from facefuse.datasets.dataset import Source
from facefuse.errors import FacefuseError
from facefuse.faces.detection import OFF_IMAGE, OK, TOO_LITTLE, UNREADABLE, detect
from facefuse.faces.face import Face
from facefuse.faces.feature_vectors import feature_vectors
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import face_of
from facefuse.recognition.scans import Sets, has_values
from facefuse.runtime.workers import run_task


class Probe(NamedTuple):
    """The status is as in scans.csv. Each set is (1, columns), and there are none unless the status is `OK`."""

    status: str
    reason: str = ""  # why no face was found
    sets: Sets = MappingProxyType({})


def sets_of(face: Face, options: RenderOptions, ratio: float) -> Sets:
    """Each feature set as (1, columns). It is NaN if it needs a picture that the scan lacks."""
    return {name: vector[None] for name, vector in feature_vectors(face, options, ratio).items()}


def read_probe(scan: Source | Face, load_options: LoadOptions, options: RenderOptions, ratio: float) -> Probe:
    """Find the face, unless that has been done, and make its feature sets."""

    def read() -> Probe:
        if isinstance(scan, Face):
            return of_face(scan)
        try:
            surface = scan.read(load_options.units, load_options.camera)
        except FacefuseError as error:
            return Probe(f"{UNREADABLE}: {error}")
        detection = detect(surface, scan, load_options)
        face = face_of(scan, surface, detection, load_options, options)
        return of_face(face) if face else Probe(detection.status, detection.reason)

    def of_face(face: Face) -> Probe:
        face = replace(face, options=options, ratio=min(ratio, face.ratio))
        if not face.is_in_view:
            return Probe(OFF_IMAGE)
        sets = sets_of(face, options, ratio)
        return Probe(OK, sets=sets) if has_values(sets)[0] else Probe(TOO_LITTLE)

    return run_task(read)
