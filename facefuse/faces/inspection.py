"""What one scan holds."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import ScanFile
from facefuse.errors import FacefuseError
from facefuse.faces.portraits import FACE_WINDOW, Shaded, at_each_ratio, shade, whole_scan
from facefuse.faces.processing import UNREADABLE, LoadOptions, RenderOptions, locate
from facefuse.geometry.rotations import rotation_vector
from facefuse.geometry.triangulate import triangulate_cloud
from facefuse.io.scans import units_of


class Inspection(NamedTuple):
    facts: dict[str, Any]
    scan: Shaded | None = None
    face: Shaded | None = None
    images: dict[str, Floats] | None = None


def inspect_scan(
    path: Path, load_options: LoadOptions, render_options: RenderOptions, with_pictures: bool = False
) -> Inspection:
    source = ScanFile(path)
    facts: dict[str, Any] = {
        "path": str(path),
        **dict.fromkeys(("vertices", "triangles", "units", "status", "nose", "rotvec")),
    }
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError as error:
        return Inspection(facts | {"status": f"{UNREADABLE}: {error}"})
    detection = locate(scan, source, load_options)
    face = detection.pose
    scale = face.scale if face else scan.likeliest_scale
    triangles = detection.triangles or len(triangulate_cloud(scan.mesh.vertices * scale).triangles)
    facts |= {
        "vertices": detection.vertices,
        "triangles": triangles,
        "units": units_of(scale),
        "status": detection.status,
    }
    if face and load_options.register:
        (_, _, x), (a, b, y), (_, _, z) = face.rotation
        angles = np.degrees([np.arctan2(x, z), -np.arcsin(np.clip(y, -1, 1)), np.arctan2(a, b)]).round(1).tolist()
        facts |= {
            "nose": face.nose.round(3).tolist(),
            "rotvec": rotation_vector(face.rotation).round(6).tolist(),
            "fit": round(face.fit, 4),
        }
        facts |= dict(zip(("yaw", "pitch", "roll"), angles, strict=True))
    if not with_pictures:
        return Inspection(facts)
    whole = whole_scan(scan, detection, 240)
    if face is None:
        return Inspection(facts, whole)
    ((mesh, images),) = at_each_ratio(scan, detection, load_options, render_options, [100.0])
    return Inspection(facts, whole, shade(mesh, FACE_WINDOW, 160), images)
