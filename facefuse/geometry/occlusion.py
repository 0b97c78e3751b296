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


def occlude(scan: Mesh, pose: Pose, region: str) -> Mesh:
    """The scan with the region cut out of it."""
    x, y, _ = pose.frontal(scan.vertices).T
    visible = ~REGIONS[region](x, y)
    if not len(scan.triangles):
        return Mesh(scan.vertices[visible], scan.triangles)
    return submesh(scan, triangles_among(scan.triangles, visible))


def occluded_share(region: str) -> float:
    """How much of the mean face, seen from the front, the region covers."""
    x, y, _ = template.mean_mesh().vertices.T
    return round(float(REGIONS[region](x, y)[template.oval(x, y) < 1].mean()), 2)
