"""A frontal head as its distance from a point inside it, in each direction."""

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh, triangles_among
from facefuse.geometry.raster import rasterize

CENTRE_MM = np.array([0.0, 15.0, -85.0])
STEP_DEGREES = 2.0
# The image reaches this far to each side, and up and down.
AZIMUTH_DEGREES, ELEVATION_DEGREES = 120, 78
_FARTHEST_MM = 150.0
_DEGREES = 180 / np.pi  # in a radian


def unroll(mesh: Mesh, step_degrees: float = STEP_DEGREES, values: Floats | None = None) -> Floats:
    """(1 + k, rows, columns): the radius of the outermost surface, then any (vertices, k) values; NaN where unseen."""
    radius, azimuth, elevation = _spherical(np.subtract(mesh.vertices.T, CENTRE_MM[:, None], order="C"))
    near = (np.abs(azimuth) < AZIMUTH_DEGREES + 15) & (radius < _FARTHEST_MM)
    return rasterize(
        (azimuth + AZIMUTH_DEGREES) / step_degrees,
        (ELEVATION_DEGREES - elevation) / step_degrees,
        radius[:, None] if values is None else np.column_stack([radius, values]),
        mesh.triangles.compress(triangles_among(mesh.triangles, near), axis=0),
        (int(2 * ELEVATION_DEGREES / step_degrees) + 1, int(2 * AZIMUTH_DEGREES / step_degrees) + 1),
    )


def gaps_mm(radii: Floats, points: Floats) -> Floats:
    """How far the surface lies outside each of (3, n) points, which are measured from the centre; NaN where unseen."""
    radius, azimuth, elevation = _spherical(points)
    columns, rows = (azimuth + AZIMUTH_DEGREES) / STEP_DEGREES, (ELEVATION_DEGREES - elevation) / STEP_DEGREES
    inside = (np.abs(azimuth) < AZIMUTH_DEGREES - 0.01) & (np.abs(elevation) < ELEVATION_DEGREES - 0.01)
    columns, rows = np.where(inside, columns, 0), np.where(inside, rows, 0)
    left, top = np.floor(columns), np.floor(rows)
    across, down, width = columns - left, rows - top, radii.shape[1]
    corner = (top * width + left).astype(np.intp)
    upper, lower = ((1 - across) * radii.take(at) + across * radii.take(at + 1) for at in (corner, corner + width))
    return np.where(inside, (1 - down) * upper + down * lower - radius, np.nan)


def _spherical(points: Floats) -> tuple[Floats, Floats, Floats]:
    x, y, z = points
    level = x * x + z * z
    return np.sqrt(level + y * y), np.arctan2(x, z) * _DEGREES, np.arctan2(y, np.sqrt(level)) * _DEGREES
