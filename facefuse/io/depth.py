"""From a depth map, of any format, to a surface."""

from typing import Literal, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.triangulate import smooth_depth, triangulate_grid

NO_CAMERA = (
    "a depth map needs its camera: set dataset.depth.fx and dataset.depth.fy (perspective, in pixels), "
    "or dataset.depth.pixel_mm (orthographic)"
)


class Camera(NamedTuple):
    """How a depth map was taken: in perspective (`fx`, `fy`, in pixels) or orthographically (`pixel_mm`)."""

    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    pixel_mm: float | None = None
    scale: float = 1.0  # millimetres per count
    larger_is: Literal["farther", "nearer"] = "farther"

    @property
    def is_known(self) -> bool:
        """Whether there is enough here to turn pixels into millimetres."""
        return bool(self.fx or self.fy or self.pixel_mm)


def unproject(counts: Floats, camera: Camera) -> Mesh:
    """The surface in millimetres, with +y up and the camera looking down -z."""
    return triangulate_grid(grid_points(counts, camera))


def grid_points(counts: Floats, camera: Camera) -> Floats:
    """That surface as (rows, columns, 3) points, which are NaN where there is no reading."""
    focal = camera.fx or camera.fy
    if not camera.is_known:
        raise FacefuseError(NO_CAMERA)
    depth = np.where((np.abs(counts) < 1e9) & (counts != 0), counts * camera.scale, np.nan)
    rows, columns = depth.shape
    x = np.arange(columns) - ((columns - 1) / 2 if camera.cx is None else camera.cx)
    y = ((rows - 1) / 2 if camera.cy is None else camera.cy) - np.arange(rows)[:, None]
    if focal:
        depth = smooth_depth(depth, np.abs(depth) / focal)
        return np.dstack([x * depth / focal, y * depth / (camera.fy or focal), -depth])
    pixel_mm = float(camera.pixel_mm or 0)
    z = smooth_depth(depth, max(pixel_mm, camera.scale)) * (1 if camera.larger_is == "nearer" else -1)
    return np.dstack(np.broadcast_arrays(x * pixel_mm, y * pixel_mm, z))
