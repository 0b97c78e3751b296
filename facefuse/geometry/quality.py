"""How well a scan shows a face. It takes no model of identity, so that every run can afford it."""

import numpy as np

from facefuse.geometry.mesh import Mesh, sampled_normals

RADIUS_MM = 100.0
POOR_QUALITY = 30.0
# Set by eye on real Kinect scans (RAP3DF): what a good frontal scan reaches within the radius.
_WHOLE_FACE_MM2, _GOOD_FIT, _SMOOTH = 19_000.0, 0.5, 0.65
_COARSE_MM = 6.0  # this spacing of the vertices halves the quality
_SAMPLED_TRIANGLES = 3000


def quality_of(face: Mesh, fit: float) -> float:
    """From 0 to 100, for a frontal face that is cropped to `RADIUS_MM` and fitted the template this well.

    It is the product of how much of the face is seen, how squarely, how finely, how smoothly, and how face-like it is.
    """
    if not len(face.triangles):
        return 0.0
    step = len(face.triangles) // _SAMPLED_TRIANGLES + 1
    normals = sampled_normals(face, step)
    sizes, total = np.linalg.norm(normals, axis=0), normals.sum(axis=1)
    total *= np.sign(total[2])
    coverage = min(step * total[2] / 2 / _WHOLE_FACE_MM2, 1)
    squareness = total[2] / (np.linalg.norm(total) + 1e-9)
    fineness = 1 / (1 + np.median(sizes) / _COARSE_MM**2)
    smoothness = min(np.linalg.norm(total) / (sizes.sum() + 1e-9) / _SMOOTH, 1)
    likeness = 1.0 if np.isnan(fit) else np.sqrt(min(fit / _GOOD_FIT, 1))
    return round(float(100 * coverage**2 * squareness**2 * fineness * smoothness * likeness), 1)
