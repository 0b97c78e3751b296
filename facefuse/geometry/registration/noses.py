"""The places on a surface where the tip of a nose might be. Each function gives them likeliest first."""

from functools import cached_property

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.registration.patches import Patches
from facefuse.geometry.registration.surroundings import surroundings

_NOSE_MM, _CHEEKS_MM = 24.0, 50.0
_APART_MM = 14.0
# The mean and spread, at real nose tips, of the height above what lies within each radius, and of the area there.
_NOSE_HEIGHT_MM, _CHEEKS_HEIGHT_MM = (9.5, 2.2), (21.0, 4.5)
_NOSE_AREA_MM2, _CHEEKS_AREA_MM2 = (900.0, 280.0), (4600.0, 900.0)


class Noses:
    """Three ways to rank the patches of a surface, as seen from +z and in millimetres."""

    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._around = surroundings(patches, patches.points, _NOSE_MM)
        self._height = _heights(patches.points, self._around)

    def highest(self, count: int) -> Floats:
        """The points that stand out most, which will do where a head is all there is."""
        height = np.where(self._around.areas < 400, -np.inf, self._height)
        return _apart(self._patches.points, height, count)

    def most_alike(self, count: int) -> Floats:
        """The points that stand out as much as a nose does. Fingers, ears and a rough wall stand out more."""
        return _apart(*self._likeness, count)

    @cached_property
    def _likeness(self) -> tuple[Floats, Floats]:
        """The points that stand out at all, and how like a nose each is."""
        high = np.flatnonzero(self._height > 3.5)
        points = self._patches.points[high]
        cheeks = surroundings(self._patches, points, _CHEEKS_MM)
        measures = (
            (self._height[high], _NOSE_HEIGHT_MM),
            (self._around.areas[high], _NOSE_AREA_MM2),
            (_heights(points, cheeks), _CHEEKS_HEIGHT_MM),
            (cheeks.areas, _CHEEKS_AREA_MM2),
        )
        unlike = sum(np.square((values - mean) / spread) for values, (mean, spread) in measures)
        askew = 1 - np.einsum("ij,ij->i", self._around.normals[high], cheeks.normals)
        return points, -unlike - 30 * askew

    def on_outline(self, side: int, count: int) -> Floats:
        """The points that jut out to the left (-1) or right (1), as a nose does in profile."""
        jutting = side * (self._patches.points - self._around.points)[:, 0]
        edge = np.flatnonzero((jutting > 6) & (self._around.areas > 200))
        points = self._patches.points[edge]
        cheeks = surroundings(self._patches, points, _CHEEKS_MM)
        solid = cheeks.areas > 1400
        return _apart(points[solid], (jutting[edge] + side * (points - cheeks.points)[:, 0])[solid], count)


def _heights(points: Floats, around: Patches) -> Floats:
    return np.einsum("ij,ij->i", points - around.points, around.normals)


def _apart(points: Floats, merits: Floats, count: int) -> Floats:
    """The best points, leaving out those next to a better one."""
    points = points[np.argsort(-merits, kind="stable")[: 12 * count]]
    chosen: list[Floats] = []
    while len(points) and len(chosen) < count:
        chosen.append(points[0])
        offsets = points - points[0]
        points = points.compress(np.einsum("ij,ij->i", offsets, offsets) > _APART_MM**2, axis=0)
    return np.reshape(chosen, (-1, 3))
