"""Where the face is in a scan, or why there is none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facefuse.arrays import Bools
from facefuse.datasets.dataset import Source
from facefuse.faces.diagnosis import why_no_face
from facefuse.faces.options import LoadOptions
from facefuse.geometry.mesh import extent_of
from facefuse.geometry.registration.search import Pose, find_face
from facefuse.io.scans import Scan

OK, NO_FACE, OFF_IMAGE, UNREADABLE = "ok", "no face", "nothing in the image", "unreadable"
TOO_LITTLE = "too little of the face"
SAME_MEAN_MM = 1e-4


class Detection(NamedTuple):
    """What was read, and where the face is."""

    status: str
    vertices: int = 0
    triangles: int = 0
    pose: Pose | None = None
    signature: Sequence[float] = ()  # the count, mean and bounds of the vertices, in any file format
    quality: float = np.nan  # from 0 to 100; see `geometry.quality`
    noise_codes: Sequence[str] = ()  # see `faces.copies`; only the scans of a dataset have them
    reason: str = ""  # why there is no face

    @property
    def explained(self) -> str:
        """The status, with its reason if it has one."""
        return f"{self.status}. {self.reason}" if self.reason else self.status

    @classmethod
    def from_facts(cls, facts: Sequence[Any]) -> "Detection":
        """The detection that the cache stored as JSON."""
        detection = cls(*facts)
        if detection.pose is None:
            return detection
        scale, rotation, origin, nose, fit, scale_is_estimated = detection.pose
        pose = Pose(scale, np.array(rotation), np.array(origin), np.array(nose), fit, scale_is_estimated)
        return detection._replace(pose=pose)


def detect(scan: Scan, source: Source, load_options: LoadOptions) -> Detection:
    """Look for the face. Without registration, the scan is taken for a face as it lies."""
    vertices, triangles = scan.mesh
    pose: Pose | None = None
    if not load_options.register:
        pose = Pose(scan.likeliest_scale, np.eye(3), np.zeros(3), np.zeros(3), np.nan)
    elif len(vertices):
        nose = None if source.nose_mm is None else np.array(source.nose_mm)
        pose = find_face(scan.mesh, scan.scales, nose, scan.from_front, scan.any_scale)
    signature = []
    if len(vertices):
        signature = [len(vertices), *(extent_of(vertices).ravel() * scale_of(scan, pose)).tolist()]
    if pose is None:
        reason = why_no_face(scan, source, load_options.camera)
        return Detection(NO_FACE, len(vertices), len(triangles), None, signature, reason=reason)
    return Detection(OK, len(vertices), len(triangles), pose, signature)


def scale_of(scan: Scan, pose: Pose | None) -> float:
    """Millimetres per unit of the file: as the face shows them, or else as the scan's size suggests."""
    return pose.scale if pose else scan.likeliest_scale


def is_same_scan(signature: Sequence[float], others: ArrayLike) -> Bools:
    """Whether another signature, or each of many, is of the same surface, to within the rounding of a text format."""
    limits = [SAME_MEAN_MM] * 4 + [2e-3] * 6
    return np.asarray((np.abs(np.subtract(others, signature)) < limits).all(axis=-1))


def why_unreadable(status: str) -> str:
    """The cause in the status of a scan that could not be read; empty for any other."""
    return status.removeprefix(f"{UNREADABLE}: ") if status.startswith(UNREADABLE) else ""
