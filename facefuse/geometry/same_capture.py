"""Whether two sets of points come from one capture: laid on each other, they agree down to the scanner's noise."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from facefuse.arrays import Floats
from facefuse.geometry.mesh import number_rows

_SAMPLES, _LEAST_SAMPLES = 1500, 200
_NEIGHBOURS = 14
_REACH_MM = 75.0
_REGION_MM = 14.0
_STEPS = 25
# Frames of a video may share much of their noise, so only a copy that has lost detail is held to the lower correlation.
_SAME_NOISE, _SAME_NOISE_IF_DEGRADED = 0.93, 0.5
_SAME_SHAPE_MM, _SAME_SHAPE_IF_DEGRADED_MM = 0.1, 0.5
_SPARSER = 1.2
_COARSEST_MM = 6.0  # among points spaced more widely, the shape of a face would pass for noise


class Agreement(NamedTuple):
    """How two surfaces compare where they overlap, once one is fitted to the other."""

    noise_correlation: float
    spacings_mm: list[float]  # from a point to its neighbours, in the denser set and in the other
    gap_mm: float  # the median
    regional_gap_mm: float  # the mean gap in the regions where that is largest, as an expression would make it


class _Surface(NamedTuple):
    """The surface around each of some points."""

    normals: Floats
    noise_mm: Floats  # how far each point stands off the quadric through its neighbours
    spacing_mm: Floats


def is_same_capture(first: Floats, second: Floats, one_is_rounded: bool = False) -> bool:
    """Whether one set of points is a copy of the other, perhaps cropped, rounded or simplified.

    Both are in millimetres, roughly aligned, with the nose near the origin. `one_is_rounded` says that one was saved
    with too few decimals to keep all of the noise, and the other was not.
    """
    found = agreement(first, second)
    if found is None:
        return False
    if found.noise_correlation > _SAME_NOISE and found.regional_gap_mm < _SAME_SHAPE_MM:
        return True
    # The errors of rounding and simplifying cancel over a region. The difference between two captures does not.
    errors_cancel = found.regional_gap_mm < min(0.05 + 1.5 * found.gap_mm, _SAME_SHAPE_IF_DEGRADED_MM)
    dense_mm, sparse_mm = found.spacings_mm
    degraded = dense_mm < _COARSEST_MM and (one_is_rounded or sparse_mm > _SPARSER * dense_mm)
    return degraded and errors_cancel and found.noise_correlation > _SAME_NOISE_IF_DEGRADED


def agreement(first: Floats, second: Floats) -> Agreement | None:
    """Fit a sample of the set with fewer points to the other, and compare them; None if they hardly overlap."""
    source, target = sorted((first, second), key=len)
    points = source[np.linalg.norm(source, axis=1) < _REACH_MM]
    if len(points) < _LEAST_SAMPLES:
        return None
    points = points[np.random.default_rng(0).permutation(len(points))[:_SAMPLES]]
    own, tree = _surface_at(points, KDTree(source)), KDTree(target)
    points, normals = _fitted(points, own.normals, tree)
    distances, nearest = tree.query(points)
    theirs = _surface_at(target[nearest], tree)
    gaps = np.einsum("ij,ij->i", points - target[nearest], normals)
    overlap = distances**2 - gaps**2 < theirs.spacing_mm**2
    if overlap.sum() < _LEAST_SAMPLES:
        return None
    same_side = np.sign(np.einsum("ij,ij->i", normals, theirs.normals))
    correlation = _rank_correlation(own.noise_mm[overlap], (same_side * theirs.noise_mm)[overlap])
    spacings = sorted(float(np.median(surface.spacing_mm[overlap])) for surface in (own, theirs))
    points, gaps = points[overlap], gaps[overlap]
    return Agreement(correlation, spacings, float(np.median(np.abs(gaps))), _regional_gap(points, gaps))


def _surface_at(points: Floats, tree: KDTree) -> _Surface:
    """`points` are among those of the tree."""
    distances, neighbours = tree.query(points, _NEIGHBOURS + 1)
    spacing = distances[:, 1:].mean(axis=1) + 1e-9
    offsets = tree.data[neighbours[:, 1:]] - points[:, None]
    centred = offsets - offsets.mean(axis=1, keepdims=True)
    _, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)  # the normal comes first
    axes *= np.where(axes[:, 2:, :1] < 0, -1, 1)
    height, u, v = np.moveaxis(offsets @ axes / spacing[:, None, None], 2, 0)
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=1)
    quadrics = np.linalg.solve(terms @ terms.transpose(0, 2, 1) + 1e-3 * np.eye(6), terms @ height[..., None])
    return _Surface(axes[..., 0], -quadrics[:, 0, 0] * spacing, spacing)


def _fitted(points: Floats, normals: Floats, tree: KDTree) -> tuple[Floats, Floats]:
    """The points and normals after robust point-to-plane ICP, which also adjusts their size."""
    for _ in range(_STEPS):
        distances, nearest = tree.query(points)
        gaps = np.einsum("ij,ij->i", tree.data[nearest] - points, normals)
        weights = 1 / (1 + (distances / (2 * np.median(distances) + 1e-6)) ** 2)
        terms = np.column_stack([np.cross(points, normals), normals, np.einsum("ij,ij->i", points, normals)])
        step = np.linalg.lstsq(terms * weights[:, None], gaps * weights)[0]
        rotation = Rotation.from_rotvec(step[:3]).as_matrix()
        moved = (1 + np.clip(step[6], -0.01, 0.01)) * points @ rotation.T + step[3:6]
        settled = np.abs(moved - points).max() < 0.005
        points, normals = moved, normals @ rotation.T
        if settled:
            break
    return points, normals


def _rank_correlation(first: Floats, second: Floats) -> float:
    """By ranks, so that a few sharp features do not decide it."""
    return float(np.corrcoef(first.argsort().argsort(), second.argsort().argsort())[0, 1])


def _regional_gap(points: Floats, gaps: Floats) -> float:
    regions = number_rows(np.floor(points * (1, 1, 0) / _REGION_MM).astype(np.int64))
    means = np.bincount(regions, gaps) / np.bincount(regions)
    return float(np.percentile(np.abs(means)[regions], 90))
