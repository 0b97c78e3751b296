"""Procedural people, and a virtual range scanner to scan them with."""

from functools import cache, lru_cache

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.geometry.rotations import turn
from facefuse.geometry.triangulate import triangulate_grid

# Yaw and pitch in degrees. The tenth scan is frontal, under poor lighting.
POSES = {
    "front": (0, 0),
    "left15": (15, 0),
    "right15": (-15, 0),
    "left35": (35, 0),
    "right35": (-35, 0),
    "down": (0, 18),
    "up": (0, -18),
    "left-down": (24, 12),
    "right-up": (-24, -12),
    "dark": (0, 0),
}
_PITCH_MM = 1.125
_VIEW = (222, 196)
_NOISE_MM = 0.45
# How people differ: smooth random displacements, as (width, size) in millimetres.
_IDENTITY = ((45.0, 1.8), (16.0, 0.55), (7.0, 0.2))
# Displacements by expression, mirrored in x: a Gaussian's centre and widths, and the shift at its peak.
_EXPRESSIONS = (
    (((26, -34, 14, 14), (6, 6, -5)), ((38, -4, 16, 16), (1, 3, 4))),  # smile
    (((0, -72, 40, 22), (0, -6, -3)), ((0, -39, 16, 5), (0, 0, -3))),  # open jaw
    (((28, 52, 22, 14), (0, 5, 1)),),  # raised brows
    (((42, -26, 18, 20), (4, 0, 6)),),  # puffed cheeks
    (((0, -37, 16, 13), (0, 0, 4)), ((28, -35, 12, 14), (-4, 0, 0))),  # pucker
    (((16, 46, 14, 10), (-2, -4, 2)), ((16, 4, 9, 14), (0, 3, 1))),  # frown
)


def pose_name(sample: int) -> str:
    """The pose of a person's scan with this number. The poses repeat after the last."""
    return list(POSES)[sample % len(POSES)]


def synthetic_scan(seed: int, subject: int, sample: int) -> Mesh:
    """One scan, in millimetres. The same arguments give the same mesh, however many others are drawn."""
    rng = np.random.default_rng([seed, subject, sample + 1])
    (_, triangles), expressions = _mean_head()
    strengths = rng.uniform(0.2, 1.2, len(expressions)) * (rng.random(len(expressions)) < 0.35)
    head = _person(seed, subject) + np.tensordot(strengths, expressions, 1)
    head += _field(rng, template.MESH_SHAPE, 2.0, 22.0, 3).reshape(3, -1).T * 0.8
    rotation = turn(*rng.normal([*POSES[pose_name(sample)], 0], [3, 3, 4]))
    head = (head - [0, 10, -45]) @ rotation.T + rng.normal(0, 3, 3)

    rows, columns = _VIEW
    depth = rasterize(
        head[:, 0] / _PITCH_MM + columns / 2, rows / 2 - head[:, 1] / _PITCH_MM, head[:, 2:], triangles, _VIEW
    )[0]
    noise_mm = _NOISE_MM * (2 if pose_name(sample) == "dark" else 1)
    depth += noise_mm * (rng.standard_normal(_VIEW) + _field(rng, _VIEW, _PITCH_MM, 9.0)[0])
    depth[_field(rng, _VIEW, _PITCH_MM, 3.0)[0] > 2.6] = np.nan
    down, across = np.indices(_VIEW)
    points = np.dstack([(across - columns / 2) * _PITCH_MM, (rows / 2 - down) * _PITCH_MM, depth - 800])
    return triangulate_grid(points.astype(np.float32))  # as exact as the files that `synth` writes


@lru_cache(maxsize=4)
def _person(seed: int, subject: int) -> Floats:
    rng = np.random.default_rng([seed, subject, 0])
    mean = _mean_head()[0].vertices
    shift = sum(size * _field(rng, template.MESH_SHAPE, 2.0, width, 3) for width, size in _IDENTITY)
    # Faces are nearly symmetric.
    shift = 0.8 * shift + 0.6 * np.flip(shift, axis=2) * np.array([-1, 1, 1])[:, None, None]
    vertices = mean * rng.normal(1, 0.025, 3) + shift.reshape(3, -1).T
    vertices[:, 2] += rng.normal(0, 1.5) * template.bump(mean[:, 0], mean[:, 1], 0, 4, 11, 16)
    return vertices


@cache
def _mean_head() -> tuple[Mesh, Floats]:
    """The mean face, and how each expression moves its vertices."""
    mesh = template.mean_mesh()
    x, y, _ = mesh.vertices.T
    expressions = np.zeros((len(_EXPRESSIONS), x.size, 3))
    for moved, parts in zip(expressions, _EXPRESSIONS, strict=True):
        for (cx, cy, sx, sy), (dx, dy, dz) in parts:
            for side in -1, 1:
                moved += np.outer(template.bump(x, y, side * cx, cy, sx, sy), [side * dx, dy, dz])
    return mesh, expressions


def _field(
    rng: np.random.Generator, shape: tuple[int, int], pixel_mm: float, width_mm: float, count: int = 1
) -> Floats:
    """(count, *shape) smooth random values of unit variance."""
    down, across = (_smoother(size, width_mm / pixel_mm) for size in shape)
    return down @ rng.standard_normal((count, down.shape[1], across.shape[1])) @ across.T


@cache
def _smoother(size: int, width: float) -> Floats:
    weights = np.exp(-0.5 * ((np.arange(size)[:, None] - np.arange(-width, size + 2 * width, width)) / width) ** 2)
    weights[weights < 1e-8] = 0
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)
