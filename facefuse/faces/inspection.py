"""What one scan holds."""

from pathlib import Path
from typing import Any, NamedTuple

from facefuse.arrays import Floats
from facefuse.datasets.dataset import ScanFile
from facefuse.errors import FacefuseError
from facefuse.faces.detection import UNREADABLE, detect, scale_of
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.portraits import FACE_WINDOW, Shaded, shade, whole_scan
from facefuse.faces.processing import face_of
from facefuse.geometry.registration.search import Pose
from facefuse.geometry.rotations import angles_of, rotation_vector
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.io.scans import units_of


class Inspection(NamedTuple):
    """What `facefuse inspect` prints about a scan, and what it draws."""

    facts: dict[str, Any]
    scan: Shaded | None = None
    face: Shaded | None = None
    images: dict[str, Floats] | None = None


def inspect_scan(
    path: Path, load_options: LoadOptions, render_options: RenderOptions, with_pictures: bool = False
) -> Inspection:
    """Read a scan and look for its face. A file that cannot be read says why in its status."""
    source = ScanFile(path)
    facts: dict[str, Any] = {
        "path": str(path),
        **dict.fromkeys(
            (
                "vertices",
                "triangles",
                "units",
                "scale",
                "scale_estimated",
                "status",
                "reason",
                "quality",
                "nose",
                "rotvec",
            )
        ),
    }
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError as error:
        return Inspection(facts | {"status": f"{UNREADABLE}: {error}"})
    detection = detect(scan, source, load_options)
    scale = scale_of(scan, detection.pose)
    triangles = detection.triangles or len(triangulate_cloud(scan.mesh.vertices * scale).triangles)
    facts |= {
        "vertices": detection.vertices,
        "triangles": triangles,
        "units": units_of(scale),
        "status": detection.status,
        "reason": detection.reason or None,
    }
    if detection.pose:
        facts |= {"scale": scale, "scale_estimated": detection.pose.scale_is_estimated}
    if detection.pose and load_options.register:
        facts |= _pose_facts(detection.pose)
    if face := face_of(source, scan, detection, load_options, render_options):
        facts["quality"] = face.quality
    if not with_pictures:
        return Inspection(facts)
    whole = whole_scan(scan, detection, 240)
    if face is None:
        return Inspection(facts, whole)
    return Inspection(facts, whole, shade(face.mesh, FACE_WINDOW, 160), face.images())


def _pose_facts(pose: Pose) -> dict[str, Any]:
    yaw, pitch, roll = angles_of(pose.rotation).round(1).tolist()
    return {
        "nose": pose.nose.round(3).tolist(),
        "rotvec": rotation_vector(pose.rotation).round(6).tolist(),
        "fit": round(pose.fit, 4),
        "yaw": yaw,
        "pitch": pitch,
        "roll": roll,
    }
