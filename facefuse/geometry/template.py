"""An analytic mean face: depth over (x, y) in millimetres, with the nose tip at the origin, looking along +z.

The numbers are a least-squares fit (1.0 mm RMS) to the mean of the ICT-FaceKit model, by the USC Institute for
Creative Technologies (MIT licence).
"""

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh, grid_triangles

# Coefficients of (x / 100)^i (y / 100)^j, by i and then j.
_SURFACE = {
    0: (-26.4, 28.9, 25.7, -180.2, 47.2, 198.8, -133.5),
    2: (-0.3, 19.2, -294.8, 194.7),
    4: (-93.6, 10.9, 101.4),
    6: (-170.1,),
    8: (-152.0,),
}
# Gaussian bumps, each mirrored in x: centre x and y, width x and y, height.
_BUMPS = (
    (0.0, -1.9, 8.5, 9.5, 13.7),  # nose tip
    (0.0, 24.5, 11.6, 10.6, 22.5),  # bridge
    (12.0, -3.4, 4.0, 3.9, 10.1),  # nostril wings
    (24.6, 26.9, 21.5, 10.5, -44.4),  # eye sockets
    (30.7, 26.3, 12.1, 9.0, 31.8),  # eyes
    (39.9, 10.3, 14.1, 12.0, -6.4),  # under the eyes
    (0.0, -28.0, 18.7, 8.7, 8.0),  # upper lip
    (0.0, -45.9, 11.9, 4.0, 4.1),  # lower lip
    (0.0, -64.8, 46.0, 12.1, -5.7),  # above the chin
)
CENTRE_Y_MM = 12.0
RADII_MM = (72.0, 98.0)
MESH_SHAPE = (101, 75)


def oval(x: Floats, y: Floats, radii_mm: tuple[float, float] = RADII_MM) -> Floats:
    """Distance from the middle of the face, which is 1 on the ellipse with these radii."""
    return np.hypot(x / radii_mm[0], (y - CENTRE_Y_MM) / radii_mm[1])


def mean_face(x: Floats, y: Floats) -> Floats:
    """Depth of the mean face. Outside its oval, the depth of the rim."""
    pull = np.maximum(oval(x, y), 1)
    x, y = x / pull, (y - CENTRE_Y_MM) / pull + CENTRE_Y_MM
    depth = np.zeros_like(x)
    for power, coefficients in _SURFACE.items():
        depth += np.square(x / 100) ** (power // 2) * np.polyval(coefficients[::-1], y / 100)
    for cx, cy, sx, sy, height in _BUMPS:
        depth += height * (bump(x, y, cx, cy, sx, sy) + bump(x, y, -cx, cy, sx, sy))
    return depth


def mean_mesh() -> Mesh:
    """The oval of the mean face. Its vertices are the whole of a 2 mm grid of `MESH_SHAPE`."""
    down, across = np.indices(MESH_SHAPE) * 2.0
    x, y = (across - 74).ravel(), (112 - down).ravel()
    triangles = grid_triangles(*MESH_SHAPE)
    return Mesh(np.column_stack([x, y, mean_face(x, y)]), triangles[(oval(x, y)[triangles] < 1).all(axis=1)])


def bump(x: Floats, y: Floats, cx: float, cy: float, sx: float, sy: float) -> Floats:
    """A Gaussian of height 1."""
    return np.exp(-0.5 * (((x - cx) / sx) ** 2 + ((y - cy) / sy) ** 2))
