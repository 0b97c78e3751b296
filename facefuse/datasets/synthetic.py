"""Procedural people, and a virtual range scanner to scan them with."""

from functools import cache, lru_cache

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.geometry.rotations import turn
from facefuse.geometry.triangulate import triangulate_grid
from facefuse.io.appearance import Appearance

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
# How skins differ: smooth random shades, as (width in millimetres, size in natural-log units).
_MOTTLING = ((12.0, 0.06), (4.0, 0.05))
# Brows, eyes, lips and chin, mirrored in x: a Gaussian's centre and widths, and how dark it is at its peak.
_DARK_PARTS = ((31, 46, 13, 3.5, 0.9), (31, 28, 8, 3, 1.0), (0, -36, 17, 4.5, 0.4), (0, -66, 24, 12, 0.2))


def pose_name(sample: int) -> str:
    """The pose of a person's scan with this number. The poses repeat after the last."""
    return list(POSES)[sample % len(POSES)]


def synthetic_scan(seed: int, subject: int, sample: int) -> Mesh:
    """One scan, in millimetres. The same arguments give the same mesh, however many others are drawn."""
    return _capture(seed, subject, sample)[1]


def synthetic_appearance(seed: int, subject: int, sample: int) -> Appearance:
    """The colour of each vertex of that scan: the person's skin, under a light of the scan's own."""
    rng = np.random.default_rng([seed, subject, sample + 1, 1])
    head, scan = _capture(seed, subject, sample)
    depth, *skin = _seen(head, np.column_stack([head[:, 2], _skin(seed, subject)]))
    down, across = np.nan_to_num(np.gradient(depth, _PITCH_MM))
    light_x, light_y = rng.normal(0, 0.3, 2)
    facing = (1 - light_x * across + light_y * down) / np.sqrt(
        (1 + down**2 + across**2) * (1 + light_x**2 + light_y**2)
    )
    shading = (0.3 + 0.7 * np.maximum(facing, 0)) * np.exp(0.06 * _field(rng, _VIEW, _PITCH_MM, 7.0)[0])
    exposure = rng.uniform(0.6, 1.0, 1) * rng.uniform(0.96, 1.04, 3) * (0.25 if pose_name(sample) == "dark" else 1)
    picture = np.dstack(skin) * shading[..., None] * exposure + rng.normal(0, 0.015, (*_VIEW, 3))
    columns, rows = np.rint(_pixels_of(scan.vertices)).astype(int)
    levels = np.rint(255 * picture[rows, columns]).clip(1, 255)  # as exact as the files that `synth` writes
    return Appearance(scan, (levels / 255).astype(np.float32))


@lru_cache(maxsize=1)
def _capture(seed: int, subject: int, sample: int) -> tuple[Floats, Mesh]:
    """The vertices of the head as it was posed, and its scan."""
    rng = np.random.default_rng([seed, subject, sample + 1])
    _, expressions = _mean_head()
    strengths = rng.uniform(0.2, 1.2, len(expressions)) * (rng.random(len(expressions)) < 0.35)
    head = _person(seed, subject) + np.tensordot(strengths, expressions, 1)
    head += _field(rng, template.MESH_SHAPE, 2.0, 22.0, 3).reshape(3, -1).T * 0.8
    rotation = turn(*rng.normal([*POSES[pose_name(sample)], 0], [3, 3, 4]))
    head = (head - [0, 10, -45]) @ rotation.T + rng.normal(0, 3, 3)

    rows, columns = _VIEW
    depth = _seen(head, head[:, 2:])[0]
    noise_mm = _NOISE_MM * (2 if pose_name(sample) == "dark" else 1)
    depth += noise_mm * (rng.standard_normal(_VIEW) + _field(rng, _VIEW, _PITCH_MM, 9.0)[0])
    depth[_field(rng, _VIEW, _PITCH_MM, 3.0)[0] > 2.6] = np.nan
    down, across = np.indices(_VIEW)
    points = np.dstack([(across - columns / 2) * _PITCH_MM, (rows / 2 - down) * _PITCH_MM, depth - 800])
    return head, triangulate_grid(points.astype(np.float32))  # as exact as the files that `synth` writes


def _pixels_of(points: Floats) -> tuple[Floats, Floats]:
    """The column and the row at which the scanner sees each point."""
    return points[:, 0] / _PITCH_MM + _VIEW[1] / 2, _VIEW[0] / 2 - points[:, 1] / _PITCH_MM


def _seen(head: Floats, values: Floats) -> Floats:
    """The scanner's view of (vertices, k) values on a posed head, of which the first is the depth."""
    return rasterize(*_pixels_of(head), values, _mean_head()[0].triangles, _VIEW)


@lru_cache(maxsize=4)
def _skin(seed: int, subject: int) -> Floats:
    """(vertices, 3): a person's tone, with their own mottling, and their own size and shade of each dark part."""
    rng = np.random.default_rng([seed, subject, 0, 1])
    x, y, _ = _mean_head()[0].vertices.T
    darkness = sum(size * _field(rng, template.MESH_SHAPE, 2.0, width).ravel() for width, size in _MOTTLING)
    for centre_x, centre_y, width_x, width_y, shade in _DARK_PARTS:
        widths = np.array([width_x, width_y]) * rng.uniform(0.8, 1.25, 2)
        part = template.bump(np.abs(x), y, centre_x, centre_y + rng.normal(0, 1), *widths)
        darkness = darkness + shade * rng.uniform(0.6, 1.4) * part
    return np.exp(-darkness)[:, None] * np.array([0.85, 0.66, 0.56]) * rng.uniform(0.45, 1)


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
