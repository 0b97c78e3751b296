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
from facefuse.geometry.registration.search import Pose, crop, find_face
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


class LoadOptions(NamedTuple):
    """The settings that decide where the face is."""

    units: str
    camera: Camera
    register: bool


class RenderOptions(NamedTuple):
    """The settings that decide its meshes and images."""

    crop_mm: float
    engine: str
    pixel_mm: float
    mask_mm: tuple[float, float]
    kinds: Mapping[str, ImageKind]


class Detection(NamedTuple):
    """What was read, and where the face is."""

    status: str
    vertices: int = 0
    triangles: int = 0
    pose: Pose | None = None
    signature: Sequence[float] = ()  # the count, mean and bounds of the vertices, in any file format

    @classmethod
    def from_facts(cls, facts: Sequence[Any]) -> "Detection":
        detection = cls(*facts)
        if detection.pose is None:
            return detection
        scale, rotation, origin, nose, fit = detection.pose
        return detection._replace(pose=Pose(scale, np.array(rotation), np.array(origin), np.array(nose), fit))


class MeshFile(NamedTuple):
    ply: bytes
    triangles: int
    distance_mm: float  # from the full mesh


class ScanResult(NamedTuple):
    detection: Detection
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


def geometry_settings(config: "Config") -> tuple[LoadOptions, RenderOptions]:
    kinds = {name: IMAGE_KINDS[name] for name in config.images}
    return (
        LoadOptions(config.dataset.units, config.dataset.depth.camera, config.preprocess.find_face),
        RenderOptions(
            config.preprocess.crop_mm, config.simplify.engine, config.render.pixel_mm, config.render.mask_mm, kinds
        ),
    )


def process_scan(
    source: Source,
    load_options: LoadOptions,
    render_options: RenderOptions,
    ratios: Sequence[float],
    known: Detection | None = None,
    hidden: str = "",
    with_meshes: bool = False,
) -> ScanResult:
    """`known` saves finding the face again. With `hidden`, that region is cut out and the face is found anew."""
    marks = [time.perf_counter()]
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError as error:
        return ScanResult(Detection(f"{UNREADABLE}: {error}"), {}, {}, {})
    marks.append(time.perf_counter())
    detection = known or locate(scan, source, load_options)
    mesh, face = scan.mesh, detection.pose
    if hidden and face:
        mesh = occlusion.hide(mesh, face, hidden)
        face = find_face(mesh, (face.scale,), from_front=scan.from_front)
    marks.append(time.perf_counter())
    if face is None or not ratios:
        return ScanResult(detection, {ratio: {} for ratio in ratios}, {}, {})

    full = frontal_mesh(mesh, face, load_options, render_options)
    meshes = dict(zip(ratios, simplify(full, ratios, render_options.engine), strict=True))
    marks.append(time.perf_counter())
    images = {
        ratio: view_of(each, load_options, render_options).draw_all(render_options.kinds)
        for ratio, each in meshes.items()
    }
    marks.append(time.perf_counter())
    if not hidden and not images[max(ratios)]:
        detection = detection._replace(status=OFF_IMAGE)
    files = {
        ratio: MeshFile(ply_bytes(each), len(each.triangles), 0.0 if each is full else rms_distance(full, each))
        for ratio, each in meshes.items()
        if with_meshes and len(each.triangles)
    }
    seconds = dict(zip(("read", "register", "simplify", "render"), np.diff(marks).tolist(), strict=True))
    return ScanResult(detection, images, files, seconds)


def locate(scan: Scan, source: Source, load_options: LoadOptions) -> Detection:
    (vertices, triangles), scale = scan.mesh, scan.likeliest_scale
    if load_options.register:
        nose = None if source.nose_mm is None else np.array(source.nose_mm)
        face = find_face(scan.mesh, scan.scales, nose, scan.from_front) if len(vertices) else None
    else:
        face = Pose(scale, np.eye(3), np.zeros(3), np.zeros(3), np.nan)
    signature = []
    if len(vertices):
        axes = np.ascontiguousarray(vertices.T)
        extent = np.r_[axes.mean(axis=1), axes.min(axis=1), axes.max(axis=1)] * (face.scale if face else scale)
        signature = [len(vertices), *extent.tolist()]
    return Detection(OK if face else NO_FACE, len(vertices), len(triangles), face, signature)


def is_same_scan(first: Sequence[float], second: Sequence[float]) -> bool:
    """Whether two signatures are of one surface, to within the rounding of a text format."""
    limits = [SAME_MEAN_MM] * 4 + [2e-3] * 6
    return all(abs(a - b) < limit for a, b, limit in zip(first, second, limits, strict=True))


def frontal_mesh(mesh: Mesh, face: Pose, load_options: LoadOptions, render_options: RenderOptions) -> Mesh:
    if load_options.register:
        return crop(mesh, face, render_options.crop_mm)
    vertices = mesh.vertices * face.scale
    return Mesh(vertices, mesh.triangles) if len(mesh.triangles) else triangulate_cloud(vertices)


def view_of(mesh: Mesh, load_options: LoadOptions, render_options: RenderOptions) -> View:
    """A scan that is taken as it lies keeps its place, unless it lies wholly to one side of the z axis."""
    if not load_options.register and len(mesh.vertices):
        low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        if (low[:2] * high[:2] > 0).any():
            mesh = Mesh(mesh.vertices - (low + high) * (0.5, 0.5, 0), mesh.triangles)
    return View(mesh, shared_grid(render_options.pixel_mm, render_options.mask_mm))
