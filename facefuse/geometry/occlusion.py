"""Regions of the face that a hand, a scarf or a cap hides, as functions of frontal (x, y) in millimetres."""

from collections.abc import Callable

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh, submesh, triangles_among
from facefuse.geometry.registration.search import Pose

REGIONS: dict[str, Callable[[Floats, Floats], Bools]] = {
    "scarf": lambda x, y: y < -18,
    "hand": lambda x, y: np.hypot((x - 52) / 38, (y - 5) / 75) < 1,
    "cap": lambda x, y: y > 48,
}


def hide(scan: Mesh, face: Pose, region: str) -> Mesh:
    """The scan with the region cut out of it."""
    x, y, _ = ((scan.vertices * face.scale - face.origin) @ face.rotation).T
    visible = ~REGIONS[region](x, y)
    return (
        submesh(scan, triangles_among(scan.triangles, visible))
        if len(scan.triangles)
        else Mesh(scan.vertices[visible], scan.triangles)
    )


def hidden_share(region: str) -> float:
    """How much of the mean face, seen from the front, the region covers."""
    x, y, _ = template.mean_mesh().vertices.T
    return round(float(REGIONS[region](x, y)[template.oval(x, y) < 1].mean()), 2)
