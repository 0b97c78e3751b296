"""Range sensors, simulated well enough to show their systematic errors.

A sensor is a pinhole camera at the origin that looks down -z. Its depth map becomes a mesh as a user's would.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.io.depth import Camera, unproject

FIELD_MM = 340.0
LIGHT_SOURCES = 400


class Sensor(NamedTuple):
    """What sets one range sensor apart from another."""

    distance_mm: float
    pixel_mm: float  # at that distance
    noise_mm: float
    step_mm: float  # depths are rounded to this
    blur_pixels: float  # a pixel mixes the depths around it, which makes flying pixels at an edge
    albedo: float  # time of flight only: the share of light that bounces on, and so arrives late


def time_of_flight(rng: np.random.Generator) -> Sensor:
    """A consumer depth camera like the second Kinect, at 0.65 to 1.45 m."""
    distance_mm = rng.uniform(650, 1450)
    step_mm = rng.choice([1.0, 4.0 if distance_mm < 1000 else 8.0], p=[0.3, 0.7])
    return Sensor(
        distance_mm, distance_mm / 365, rng.uniform(1, 1.8), step_mm, rng.uniform(0.5, 0.8), rng.uniform(0.5, 0.9)
    )


def dense_scanner(rng: np.random.Generator) -> Sensor:
    """A laser or structured-light scanner."""
    return Sensor(rng.uniform(700, 1500), rng.uniform(0.9, 1.6), rng.uniform(0.1, 1.2), 0.05, 0.0, 0.0)


def scan(surface: Mesh, sensor: Sensor, rng: np.random.Generator) -> Mesh:
    """What the sensor makes of a surface that lies in front of it."""
    focal, size = sensor.distance_mm / sensor.pixel_mm, int(FIELD_MM / sensor.pixel_mm)
    if sensor.blur_pixels:
        depth, brightness = _mixed_pixels(surface, sensor, focal, size, rng)
    else:
        depth, brightness = _first_hits(surface, focal, size)
    depth += sensor.noise_mm * rng.standard_normal(depth.shape) / np.sqrt(np.maximum(brightness, 0.1))
    depth[brightness < rng.uniform(0.1, 0.25)] = np.nan
    return unproject(np.round(depth / sensor.step_mm) * sensor.step_mm, Camera(focal, focal))


def vertex_normals(mesh: Mesh) -> Floats:
    """(vertices, 3) unit normals."""
    a, b, c = mesh.vertices[mesh.triangles.T]
    corners = mesh.triangles.ravel()
    normals = np.column_stack(
        [np.bincount(corners, np.repeat(axis, 3), len(mesh.vertices)) for axis in np.cross(b - a, c - a).T]
    )
    return normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)


def _render(surface: Mesh, focal: float, size: int) -> tuple[Floats, Floats]:
    """(size, size, 3) points and normals of the nearest surface; NaN where there is none."""
    x, y, z = surface.vertices.T
    middle = (size - 1) / 2
    values = np.column_stack([z, x, y, vertex_normals(surface)])
    image = rasterize(middle - focal * x / z, middle + focal * y / z, values, surface.triangles, (size, size))
    return np.dstack(image[[1, 2, 0]]), np.dstack(image[3:])


def _first_hits(surface: Mesh, focal: float, size: int) -> tuple[Floats, Floats]:
    points, normals = _render(surface, focal, size)
    return -points[..., 2], np.nan_to_num(np.abs(normals[..., 2]))


def _mixed_pixels(
    surface: Mesh, sensor: Sensor, focal: float, size: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Depth and brightness where each pixel averages the light of its neighbourhood, direct and bounced."""
    fine_depth, fine_light = _first_hits(surface, 2 * focal, 2 * size)
    light, weighted = (
        gaussian_filter(image, 2 * sensor.blur_pixels).reshape(size, 2, size, 2).mean(axis=(1, 3))
        for image in (fine_light, np.nan_to_num(fine_depth) * fine_light)
    )
    points, normals = _render(surface, focal, size)
    seen = ~np.isnan(points[..., 0])
    bounced, delay_mm = _second_bounce(points[seen], normals[seen], sensor.pixel_mm, rng)
    light[seen] += sensor.albedo * bounced
    weighted[seen] += sensor.albedo * bounced * (delay_mm - points[seen, 2])
    return weighted / np.maximum(light, 1e-9), light


def _second_bounce(points: Floats, normals: Floats, pixel_mm: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The light that reaches each point by way of the others, and the depth that its longer path adds."""
    points, normals = (points - points.mean(axis=0)).astype(np.float32), normals.astype(np.float32)
    chosen = rng.choice(len(points), LIGHT_SOURCES)
    sources, source_normals = points[chosen], normals[chosen]
    squares = np.square(points).sum(axis=1)
    squared_gaps = np.maximum(squares[:, None] + squares[chosen] - 2 * points @ sources.T, 0)
    arriving = np.maximum(normals @ sources.T - (normals * points).sum(axis=1)[:, None], 0)
    leaving = np.maximum(points @ source_normals.T - (source_normals * sources).sum(axis=1), 0)
    source_mm2 = pixel_mm**2 * len(points) / LIGHT_SOURCES
    light = arriving * leaving * source_mm2 / ((np.pi * squared_gaps + source_mm2) * (squared_gaps + 1))
    delays = (np.sqrt(squared_gaps) + points[:, 2:] - sources[:, 2]) / 2
    total = light.sum(axis=1)
    return total, (light * delays).sum(axis=1) / (total + 1e-9)
