"""Rotation matrices. SciPy has these too, but importing them would slow a short command by a sixth."""

import numpy as np

from facefuse.arrays import Floats


def turn(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Floats:
    """Roll about z, then pitch about x, then yaw about y, in degrees."""
    (cy, cp, cr), (sy, sp, sr) = np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll]))
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, -sp], [0, sp, cp]])
    return about_y @ about_x @ np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])


def angles_of(matrix: Floats) -> Floats:
    """The yaw, pitch and roll in degrees from which `turn` makes this matrix."""
    yaw = np.arctan2(matrix[0, 2], matrix[2, 2])
    pitch = -np.arcsin(np.clip(matrix[1, 2], -1, 1))
    roll = np.arctan2(matrix[1, 0], matrix[1, 1])
    return np.degrees([yaw, pitch, roll])


def rotation_vector(matrix: Floats) -> Floats:
    """The axis times the angle in radians, by way of the quaternion, which is exact at half a turn too."""
    spin = np.array([matrix[2, 1] - matrix[1, 2], matrix[0, 2] - matrix[2, 0], matrix[1, 0] - matrix[0, 1]])
    outer = np.empty((4, 4))  # four times the quaternion's outer product with itself
    outer[0] = outer[:, 0] = 1 + matrix.trace(), *spin
    outer[1:, 1:] = matrix + matrix.T + (1 - matrix.trace()) * np.eye(3)
    row = outer[outer.diagonal().argmax()]
    real, imaginary = abs(row[0]), row[1:] * (1 if row[0] >= 0 else -1)
    length = np.linalg.norm(imaginary)
    return 2 * np.arctan2(length, real) * imaginary / (length or 1)
