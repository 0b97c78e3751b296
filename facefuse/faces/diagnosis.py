"""Why a scan shows no face: what was seen, and the setting with which a face would fit."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from facefuse.datasets.dataset import Source
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.registration.scales import bulk_of
from facefuse.geometry.registration.search import find_face
from facefuse.geometry.registration.views import SURE, View
from facefuse.io.depth import Camera
from facefuse.io.scans import MM_PER_UNIT, Scan, plausible_scales

# Millimetres per count that depth cameras and their file formats use.
_USUAL_DEPTH_SCALES = np.array([1000, 25.4, 10, 1, 0.5, 0.25, 0.2, 0.125, 0.1, 0.01, 0.001])
_DISTANCES_MM = np.geomspace(200, 2900, 9)  # from a camera to a face
_EXTENTS_MM = np.geomspace(130, 1400, 8)  # across an orthographic depth map
_DEPTHS_MM = np.geomspace(15, 500, 14)  # and from its front to its back
_FOCAL_ERRORS = 1.3 ** np.array([-6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6])
_FEWEST_POINTS = 200


class _Trial(NamedTuple):
    """Another value of a key of `dataset.depth`."""

    key: str
    value: float | str

    def applied_to(self, camera: Camera) -> Camera:
        changes: dict[str, Any] = {self.key: self.value}
        if self.key == "fx":
            changes["fy"] = None
        return camera._replace(**changes)


def why_no_face(scan: Scan, source: Source, camera: Camera) -> str:
    """A sentence or two for a scan in which `find_face` found nothing."""
    count = len(scan.mesh.vertices)
    if not count:
        return "The depth map has no readings that join into a surface. Check the capture, and dataset.depth."
    size = " × ".join(_rounded(length) for length in bulk_of(scan.mesh) * (1 if scan.any_scale else scan.scales[0]))
    seen = f"The scan has {count:,} points and measures {size} {'units' if scan.any_scale else 'mm'}"
    if scan.from_front:
        seen += f", and its nearest part is {_rounded(_distance_mm(scan.mesh))} mm from the camera"
    remedy = _other_camera(scan, source, camera) if scan.is_depth_map else _other_units(scan)
    if remedy:
        return f"{seen}. A face fits with {remedy}."
    if count < _FEWEST_POINTS:
        return f"{seen}. That is too few points to show a face."
    if scan.is_depth_map:
        return f"{seen}. Nothing in it is shaped like a face. If those sizes are wrong, check dataset.depth."
    return f"{seen}. Nothing in it is shaped like a face, at any scale."


def _other_units(scan: Scan) -> str:
    if scan.any_scale:
        return ""
    pose = find_face(scan.mesh, plausible_scales(scan.mesh), any_scale=True)
    if pose is None:
        return ""
    names = {millimetres: name for name, millimetres in MM_PER_UNIT.items()}
    return f"dataset.units: {names.get(pose.scale, _rounded(pose.scale))}, or auto"


def _other_camera(scan: Scan, source: Source, camera: Camera) -> str:
    """The change to one setting with which a face fits best, if one clearly does."""
    trials = _perspective_trials(scan.mesh, camera) if scan.from_front else _orthographic_trials(scan.mesh, camera)
    best_score, remedy = SURE, ""
    for trial in trials:
        mesh = source.read("auto", trial.applied_to(camera)).mesh
        fit = View.of(mesh, 1.0, 0).foreground.any_way_up(range(3))
        if fit and fit.score > best_score:
            best_score, remedy = fit.score, _setting(trial, fit.size, camera)
    return remedy


def _perspective_trials(mesh: Mesh, camera: Camera) -> Iterator[_Trial]:
    for factor in _DISTANCES_MM / max(_distance_mm(mesh), 1e-9):
        yield _Trial("scale", camera.scale * factor)
    for factor in _FOCAL_ERRORS:
        yield _Trial("fx", float(camera.fx or camera.fy or 0) * factor)


def _orthographic_trials(mesh: Mesh, camera: Camera) -> Iterator[_Trial]:
    width, height, depth = np.maximum(bulk_of(mesh), 1e-9)
    yield _Trial("larger_is", "nearer" if camera.larger_is == "farther" else "farther")
    for factor in _EXTENTS_MM / max(width, height):
        yield _Trial("pixel_mm", float(camera.pixel_mm or 0) * factor)
    for factor in _DEPTHS_MM / depth:
        yield _Trial("scale", camera.scale * factor)


def _setting(trial: _Trial, size: float, camera: Camera) -> str:
    """The trial as a user would write it, corrected so that a face of this size gets the mean face's."""
    if isinstance(trial.value, str):
        return f"dataset.depth.{trial.key}: {trial.value}"
    if trial.key == "fx":
        return f"dataset.depth.fx near {trial.value * size:.0f}, which must be the depth camera's focal length"
    value = trial.value if trial.key == "scale" and camera.pixel_mm else trial.value / size
    if trial.key == "pixel_mm":
        return f"dataset.depth.pixel_mm near {_rounded(value)}"
    errors = np.abs(np.log(_USUAL_DEPTH_SCALES / value))
    if errors.min() < 0.2:
        value = _USUAL_DEPTH_SCALES[errors.argmin()]
    return f"dataset.depth.scale near {_rounded(value)} (millimetres per count)"


def _distance_mm(mesh: Mesh) -> float:
    return float(-np.percentile(mesh.vertices[:, 2], 98))


def _rounded(number: float) -> str:
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"
