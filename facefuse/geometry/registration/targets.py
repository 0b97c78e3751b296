"""The mean face as a target for ICP, whole or in part."""

from functools import cache

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry import template
from facefuse.geometry.registration import icp

_FACE_AREA_MM2 = 27000.0


@cache
def whole_face() -> icp.Target:
    """For telling a face from other things."""
    _, y = icp.target_xy()
    # Hair covers the top of the forehead, and the mouth and jaw move.
    return _target(np.interp(y, [-60, -15, 65, 100], [0.5, 1, 1, 0.3]))


@cache
def brow_and_nose() -> icp.Target:
    """For the final pose. A cheek that is wider or narrower than the mean would turn a face seen from one side."""
    x, y = icp.target_xy()
    half_width = np.interp(y, [0, 40], [15, 30])
    return _target(np.interp(np.abs(x) - half_width, [0, 35], [1, 0.1]) * np.interp(y, [-60, -15], [0.35, 1]))


@cache
def eye_and_mouth(side: int) -> tuple[icp.Target, ...]:
    """Each as a target of its own, on the side of -x (-1) or +x (1). A profile shows them both."""
    x, y = icp.target_xy()
    eye, mouth = np.hypot(x - side * 28, y - 35) < 25, np.hypot((x - side * 10) / 30, (y + 45) / 28) < 1
    return tuple(_target(part.astype(float), float(part.sum())) for part in (eye, mouth))


def _target(trust: Floats, area_mm2: float = _FACE_AREA_MM2) -> icp.Target:
    x, y = icp.target_xy()
    return icp.Target.from_depth(template.mean_face(x, y), trust * (template.oval(x, y) < 0.985), area_mm2)
