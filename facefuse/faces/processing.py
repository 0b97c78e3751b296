"""All the geometry for one scan, as one task."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import ScanFile, Source
from facefuse.errors import FacefuseError
from facefuse.faces.copies import noise_codes
from facefuse.faces.detection import OFF_IMAGE, UNREADABLE, Detection, detect
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.photographs import Pictures, PictureStatus
from facefuse.geometry.mesh import Mesh, renumber
from facefuse.geometry.occlusion import occlude
from facefuse.geometry.registration.search import find_face
from facefuse.geometry.simplification.distance import rms_distance
from facefuse.io.meshes import ply_bytes
from facefuse.io.scans import Scan
from facefuse.kernel import is_cached

SCANS_WORTH_SPREADING = 20  # fewer are done before a worker has started


class MeshFile(NamedTuple):
    """A face's mesh at one ratio, ready to be written."""

    ply: bytes
    triangles: int
    distance_mm: float  # from the full mesh


class ScanResult(NamedTuple):
    """What the task gives. Each mapping is by ratio; where there is no face, a ratio has no images or descriptors."""

    detection: Detection
    images: dict[float, dict[str, Floats]]
    descriptors: dict[float, dict[str, Floats]]
    meshes: dict[float, MeshFile]
    seconds: dict[str, float]  # by step
    pictures: Mapping[str, PictureStatus] = {}  # of those that our own feature sets were to be drawn from


@cache
def announce_compiling() -> None:
    """Explain the pause before the first scan, if Numba has yet to compile the kernels."""
    if not is_cached(renumber):
        logging.getLogger(__name__).info(
            "First run: compiling the geometry kernels, which takes 5 to 10 seconds and happens once."
        )


def face_of(
    source: Source, scan: Scan, detection: Detection, load_options: LoadOptions, render_options: RenderOptions
) -> Face | None:
    """The face that was detected in a scan, if one was."""
    if detection.pose is None:
        return None
    name = name_of(source)
    pictures = Pictures(name, source, load_options)
    return Face(name, scan.mesh, detection.pose, render_options, pictures, load_options.register)


def name_of(source: Source) -> str:
    """What a message calls a scan."""
    if isinstance(source, ScanFile):
        return str(source.path)
    return f"scan {source.sample} of synthetic person {source.subject}"


def process_scan(
    source: Source,
    load_options: LoadOptions,
    render_options: RenderOptions,
    ratios: Sequence[float],
    known: Detection | None = None,
    occlusion: str = "",
    with_meshes: bool = False,
) -> ScanResult:
    """Read a scan, find its face, and make its images and descriptors at each ratio.

    `known` saves finding the face again. With `occlusion`, that region is cut out and the face is found anew.
    """
    marks = [time.perf_counter()]
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError as error:
        return ScanResult(Detection(f"{UNREADABLE}: {error}"), {}, {}, {}, {})
    marks.append(time.perf_counter())

    detection = known or detect(scan, source, load_options)
    face = face_of(source, scan, detection, load_options, render_options)
    if face and not known:
        detection = detection._replace(quality=face.quality, noise_codes=noise_codes(face, scan, load_options))
    if face and occlusion:
        face = _occluded(face, occlusion, scan.from_front)
    marks.append(time.perf_counter())
    if face is None or not ratios:
        nothing: dict[float, dict[str, Floats]] = {ratio: {} for ratio in ratios}
        return ScanResult(detection, nothing, nothing, {}, {})

    faces = dict(zip(ratios, face.at_ratios(ratios), strict=True))
    marks.append(time.perf_counter())

    pictures = {kind: face.pictures.status(kind) for kind in render_options.appearance_sets.values()}
    images = {ratio: each.images() for ratio, each in faces.items()}
    descriptors = {ratio: each.descriptors() for ratio, each in faces.items()}
    marks.append(time.perf_counter())

    if not occlusion and not faces[max(ratios)].is_in_view:
        detection = detection._replace(status=OFF_IMAGE)
    meshes = {}
    if with_meshes:
        meshes = {ratio: _mesh_file(each, face.mesh) for ratio, each in faces.items() if len(each.mesh.triangles)}
    seconds = dict(zip(("read", "register", "simplify", "render"), np.diff(marks).tolist(), strict=True))
    return ScanResult(detection, images, descriptors, meshes, seconds, pictures)


def _occluded(face: Face, region: str, from_front: bool) -> Face | None:
    scan = occlude(face.scan, face.pose, region)
    pose = find_face(scan, (face.pose.scale,), from_front=from_front)
    if pose is None:
        return None
    return replace(face, scan=scan, pose=pose._replace(scale_is_estimated=face.scale_is_estimated))


def _mesh_file(face: Face, full: Mesh) -> MeshFile:
    mesh, colours = face.mesh, face.colours if "grey" in face.options.kinds else None
    return MeshFile(ply_bytes(mesh, colours), len(mesh.triangles), 0.0 if mesh is full else rms_distance(full, mesh))
