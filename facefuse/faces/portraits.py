"""What a scan looks like, for people to check."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, NoReturn

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Source
from facefuse.errors import FacefuseError
from facefuse.faces.detection import Detection, scale_of
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import face_of
from facefuse.geometry.grid import Grid
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.io.scans import Scan

# Left, right, bottom and top of a registered face, in millimetres.
FACE_WINDOW = (-80.0, 80.0, -88.0, 104.0)


class Shaded(NamedTuple):
    """A picture of a surface, and its left, right, bottom and top in millimetres."""

    image: Floats  # from 0 to 1, NaN where there is nothing
    window: tuple[float, float, float, float]


def shade(mesh: Mesh, window: tuple[float, float, float, float], rows: int) -> Shaded:
    """The mesh as seen from +z, lit from above and in front."""
    left, right, bottom, top = window
    pixel_mm = (top - bottom) / rows
    x, y, z = mesh.vertices.T
    shape = rows, max(round((right - left) / pixel_mm), 2)
    depth = rasterize((x - left) / pixel_mm - 0.5, (top - y) / pixel_mm - 0.5, z[:, None], mesh.triangles, shape)[0]
    down, across = (np.nan_to_num(slope) for slope in np.gradient(depth, pixel_mm))
    light = (0.85 + 0.45 * down + 0.25 * across) / np.sqrt(1 + down**2 + across**2)
    return Shaded(np.where(np.isnan(depth), np.nan, 0.15 + 0.8 * np.clip(light, 0, 1)), window)


def whole_scan(scan: Scan, detection: Detection, rows: int) -> Shaded:
    """The scan as it lies, in millimetres."""
    vertices = scan.mesh.vertices * scale_of(scan, detection.pose)
    if not len(vertices):
        return Shaded(np.full((rows, rows), np.nan), FACE_WINDOW)
    mesh = Mesh(vertices, scan.mesh.triangles) if len(scan.mesh.triangles) else triangulate_cloud(vertices)
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    x, y, _ = (low + high) / 2
    half = max((high - low)[:2].max() * 0.62, 1e-9)
    return shade(mesh, (x - half * 5 / 6, x + half * 5 / 6, y - half, y + half), rows)


def thumbnail(
    source: Source, detection: Detection, load_options: LoadOptions, render_options: RenderOptions, rows: int = 96
) -> Floats:
    """The registered face; or the scan as it lies, if it has none."""
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError:
        return np.full((rows, rows * 5 // 6), np.nan)
    face = face_of(source, scan, detection, load_options, render_options)
    shaded = shade(face.mesh, FACE_WINDOW, rows) if face else whole_scan(scan, detection, rows)
    return shaded.image


def images_to_show(face: Face, with_photographs: bool) -> dict[str, Floats]:
    """The images that are not empty. Without photographs, no kind that asks for one is drawn, even a plug-in's."""
    if not face.is_in_view:
        return {}
    if with_photographs:
        for picture in face.options.pictures:
            face.pictures.status(picture)  # the run has reported a bad one, which now counts as none
    view = face.view if with_photographs else replace(face.view, photograph=_withhold)
    images = {}
    for name, kind in face.options.kinds.items():
        with suppress(_WithheldError):
            images[name] = view.draw(name, kind)
    return {name: image for name, image in images.items() if not np.isnan(image).all()}


class _WithheldError(Exception):
    """An image kind has asked for a photograph that may not be shown."""


def _withhold(picture: str, grid: Grid) -> NoReturn:
    raise _WithheldError
