"""Rotation matrices. SciPy has these too, but importing it costs each worker more than ten scans do."""

import numpy as np

from facefuse.arrays import Floats


def turn(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Floats:
    """Roll about z, then pitch about x, then yaw about y, in degrees."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return about_y @ about_x @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
