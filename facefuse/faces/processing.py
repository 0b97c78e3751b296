"""All the geometry for one scan, as one task."""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Source
from facefuse.errors import FacefuseError
from facefuse.geometry import occlusion
from facefuse.geometry.grid import shared_grid
from facefuse.geometry.images import IMAGE_KINDS, ImageKind, View
from facefuse.geometry.mesh import Mesh, renumber
from facefuse.geometry.registration.search import Face, crop, find_face
from facefuse.geometry.simplification.distance import rms_distance
from facefuse.geometry.simplification.engines import simplify
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.io.depth import Camera
from facefuse.io.meshes import ply_bytes
from facefuse.io.scans import Scan
from facefuse.kernel import is_cached

if TYPE_CHECKING:  # a worker starts sooner without it
    from facefuse.config.schema import Config

OK, NO_FACE, OFF_IMAGE, UNREADABLE = "ok", "no face", "nothing in the image", "unreadable"
SAME_MEAN_MM = 1e-4
SCANS_WORTH_SPREADING = 20  # fewer are done before a worker has started


class Reading(NamedTuple):
    """The settings that decide where the face is."""

    units: str
    camera: Camera
    register: bool


class Drawing(NamedTuple):
    """The settings that decide its meshes and images."""

    crop_mm: float
    engine: str
    pixel_mm: float
    mask_mm: tuple[float, float]
    kinds: Mapping[str, ImageKind]


class Finding(NamedTuple):
    """What was read, and where the face is."""

    status: str
    vertices: int = 0
    triangles: int = 0
    face: Face | None = None
    signature: Sequence[float] = ()  # the count, mean and bounds of the vertices, in any file format

    @classmethod
    def from_facts(cls, facts: Sequence[Any]) -> "Finding":
        finding = cls(*facts)
        if finding.face is None:
            return finding
        scale, rotation, origin, nose, fit = finding.face
        return finding._replace(face=Face(scale, np.array(rotation), np.array(origin), np.array(nose), fit))


class MeshFile(NamedTuple):
    ply: bytes
    triangles: int
    distance_mm: float  # from the full mesh


class ScanResult(NamedTuple):
    finding: Finding
    images: dict[float, dict[str, Floats]]  # by ratio, then kind; no kinds where there is no face
    meshes: dict[float, MeshFile]  # by ratio
    seconds: dict[str, float]


@cache
def announce_compiling() -> None:
    if not is_cached(renumber):
        logging.getLogger(__name__).info(
            "First run: compiling the geometry kernels, which takes 10 to 20 seconds and happens once."
        )


def why_unreadable(status: str) -> str:
    """The cause in the status of a scan that could not be read; empty for any other."""
    return status.removeprefix(f"{UNREADABLE}: ") if status.startswith(UNREADABLE) else ""


def geometry_settings(config: "Config") -> tuple[Reading, Drawing]:
    kinds = {name: IMAGE_KINDS[name] for name in config.images}
    return (
        Reading(config.dataset.units, config.dataset.depth.camera, config.preprocess.find_face),
        Drawing(
            config.preprocess.crop_mm, config.simplify.engine, config.render.pixel_mm, config.render.mask_mm, kinds
        ),
    )


def process_scan(
    source: Source,
    reading: Reading,
    drawing: Drawing,
    ratios: Sequence[float],
    known: Finding | None = None,
    hidden: str = "",
    with_meshes: bool = False,
) -> ScanResult:
    """`known` saves finding the face again. With `hidden`, that region is cut out and the face is found anew."""
    marks = [time.perf_counter()]
    try:
        scan = source.read(reading.units, reading.camera)
    except FacefuseError as error:
        return ScanResult(Finding(f"{UNREADABLE}: {error}"), {}, {}, {})
    marks.append(time.perf_counter())
    finding = known or locate(scan, source, reading)
    mesh, face = scan.mesh, finding.face
    if hidden and face:
        mesh = occlusion.hide(mesh, face, hidden)
        face = find_face(mesh, (face.scale,), from_front=scan.from_front)
    marks.append(time.perf_counter())
    if face is None or not ratios:
        return ScanResult(finding, {ratio: {} for ratio in ratios}, {}, {})

    full = frontal_mesh(mesh, face, reading, drawing)
    meshes = dict(zip(ratios, simplify(full, ratios, drawing.engine), strict=True))
    marks.append(time.perf_counter())
    images = {ratio: view_of(each, reading, drawing).draw_all(drawing.kinds) for ratio, each in meshes.items()}
    marks.append(time.perf_counter())
    if not hidden and not images[max(ratios)]:
        finding = finding._replace(status=OFF_IMAGE)
    files = {
        ratio: MeshFile(ply_bytes(each), len(each.triangles), 0.0 if each is full else rms_distance(full, each))
        for ratio, each in meshes.items()
        if with_meshes and len(each.triangles)
    }
    seconds = dict(zip(("read", "register", "simplify", "render"), np.diff(marks).tolist(), strict=True))
    return ScanResult(finding, images, files, seconds)


def locate(scan: Scan, source: Source, reading: Reading) -> Finding:
    (vertices, triangles), scale = scan.mesh, scan.likeliest_scale
    if reading.register:
        nose = None if source.nose_mm is None else np.array(source.nose_mm)
        face = find_face(scan.mesh, scan.scales, nose, scan.from_front) if len(vertices) else None
    else:
        face = Face(scale, np.eye(3), np.zeros(3), np.zeros(3), np.nan)
    signature = []
    if len(vertices):
        axes = np.ascontiguousarray(vertices.T)
        extent = np.r_[axes.mean(axis=1), axes.min(axis=1), axes.max(axis=1)] * (face.scale if face else scale)
        signature = [len(vertices), *extent.tolist()]
    return Finding(OK if face else NO_FACE, len(vertices), len(triangles), face, signature)


def is_same_scan(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether two signatures are of one surface, to within the rounding of a text format."""
    limits = [SAME_MEAN_MM] * 4 + [2e-3] * 6
    return all(abs(a - b) < limit for a, b, limit in zip(first, second, limits, strict=True))


def frontal_mesh(mesh: Mesh, face: Face, reading: Reading, drawing: Drawing) -> Mesh:
    if reading.register:
        return crop(mesh, face, drawing.crop_mm)
    vertices = mesh.vertices * face.scale
    return Mesh(vertices, mesh.triangles) if len(mesh.triangles) else triangulate_cloud(vertices)


def view_of(mesh: Mesh, reading: Reading, drawing: Drawing) -> View:
    """A scan that is taken as it lies keeps its place, unless it lies wholly to one side of the z axis."""
    if not reading.register and len(mesh.vertices):
        low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        if (low[:2] * high[:2] > 0).any():
            mesh = Mesh(mesh.vertices - (low + high) * (0.5, 0.5, 0), mesh.triangles)
    return View(mesh, shared_grid(drawing.pixel_mm, drawing.mask_mm))
