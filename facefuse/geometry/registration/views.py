"""Look for a face in a scan as it appears from one side, at one scale."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh, submesh, triangles_among
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration import icp
from facefuse.geometry.registration.noses import Noses
from facefuse.geometry.registration.patches import Patches, depths_behind, sample
from facefuse.geometry.registration.targets import whole_face
from facefuse.geometry.rotations import turn
from facefuse.geometry.triangulate import triangulate_cloud, triangulate_grid

# A head the wrong way up does not reach this score, nor does anything else that is no face.
SURE = 0.32
# The six axes that a scanner might look along, the usual one first.
SIDES = (turn(), turn(180), turn(0, -90), turn(0, 90), turn(90), turn(-90))
# With more patches than this, most of the scan is a room or a body.
_SCENE, _FOREGROUND = 8000, 4000
_FRONT_MM, _BACKGROUND_VERTICES = 250.0, 50_000
_HEAD_ON_MM, _PIXEL_MM = 150.0, 3.0
_UPRIGHT = np.array([turn(yaw, pitch) for yaw in (0, -35, 35, -70, 70) for pitch in (0, -32, 32)])
_PROFILES = {side: np.array([turn(side * 80, pitch) for pitch in (0, -25, 25)]) for side in (-1, 1)}
_ANY_WAY_UP = np.array(
    [
        turn(roll=roll) @ turn(yaw, pitch)
        for roll in range(0, 360, 45)
        for yaw, pitch in ((0, 0), (-45, 0), (45, 0), (0, -35), (0, 35))
    ]
)
_ROUGH_MM, _FINE_MM = (20, 14, 10, 8), (8,) * 4 + (6,) * 8
# Beyond these sizes, the patches are too coarse or too fine for the score to mean the same.
_SIZES = (0.62, 1.45)
_SAME_PLACE_MM, _SAME_POSE_DEGREES = 15.0, 25.0


class Fit(NamedTuple):
    """The mean face laid on a scan, in the scan's own frame times `scale`."""

    scale: float
    rotation: Floats
    origin: Floats
    size: float  # of the face, where the mean face is 1
    score: float

    def at_scale(self, scale: float) -> "Fit":
        """The same fit, if a unit of the scan is this many millimetres."""
        factor = scale / self.scale
        return self._replace(scale=scale, origin=self.origin * factor, size=self.size * factor)

    def agrees_with(self, other: "Fit") -> bool:
        """Whether both put the face at one scale, and in nearly the same place and pose."""
        cosine = (np.trace(self.rotation.T @ other.rotation) - 1) / 2
        is_near = np.linalg.norm(self.origin - other.origin) < _SAME_PLACE_MM
        return bool(self.scale == other.scale and is_near and cosine > np.cos(np.radians(_SAME_POSE_DEGREES)))


class View:
    """The surface that is in sight from one of the `SIDES`, if a unit of the scan is `scale` millimetres."""

    def __init__(self, patches: Patches, scale: float, turning: Floats) -> None:
        self._patches, self._scale = patches, scale
        self._turning = turning  # from the scan's frame to the view's
        self.is_scene = len(patches.points) > _SCENE

    @classmethod
    def of(cls, scan: Mesh, scale: float, side: int) -> "View":
        """Sample a mesh or a cloud."""
        vertices = scan.vertices if scale == 1 and side == 0 else scan.vertices @ (scale * SIDES[side].T)
        mesh = Mesh(vertices, scan.triangles) if len(scan.triangles) else triangulate_cloud(_thinned(vertices))
        return cls(sample(mesh, 7.0), scale, SIDES[side])

    @classmethod
    def of_front(cls, scan: Mesh, scale: float) -> "View | None":
        """Only what lies near the foremost part of a mesh; None unless that leaves out a large background."""
        if len(scan.vertices) < _BACKGROUND_VERTICES or not len(scan.triangles):
            return None
        depths = scan.vertices[:, 2]
        some = np.sort(depths[:: len(depths) // 2000 | 1])
        in_front = depths > some[-len(some) // 200] - _FRONT_MM / scale  # a few stray points do not count
        if np.count_nonzero(~in_front) < _BACKGROUND_VERTICES:
            return None
        front = scan.triangles.compress(triangles_among(scan.triangles, in_front), axis=0)
        return cls.of(Mesh(scan.vertices, front), scale, 0).foreground if len(front) else None

    @classmethod
    def head_on(cls, scan: Mesh, fit: Fit) -> "View":
        """The skin of a face that was found, at the mean face's size: no eyeballs, teeth or far side of the head."""
        fit = fit.at_scale(fit.scale / fit.size)
        vertices = scan.vertices @ (fit.scale * fit.rotation)
        nose = fit.origin @ fit.rotation
        offsets = vertices - nose
        near = np.einsum("ij,ij->i", offsets, offsets) < _HEAD_ON_MM**2
        if len(scan.triangles):
            skin = _in_sight(submesh(Mesh(offsets, scan.triangles), triangles_among(scan.triangles, near)))
        else:
            skin = triangulate_cloud(_thinned(offsets[near]))
        points, vectors = sample(skin, 7.0)
        return cls(Patches(points + nose, vectors), fit.scale, fit.rotation.T)

    @cached_property
    def foreground(self) -> "View":
        """The part of a scene that is nearest to the scanner, where a face usually is."""
        if not self.is_scene:
            return self
        nearest = np.argpartition(-self._patches.points[:, 2], _FOREGROUND)[:_FOREGROUND]
        return View(Patches(*(values.take(nearest, axis=0) for values in self._patches)), self._scale, self._turning)

    def rolled(self, degrees: float) -> "View":
        """The same surface another way up."""
        roll = turn(roll=degrees)
        return View(self._patches.turned(roll), self._scale, roll @ self._turning)

    def upright(self) -> Iterator[Fit | None]:
        """The best fit from each of some ever larger batches of upright starts."""
        yield self._best(self._fitted(_starts(self._noses.highest(1), _UPRIGHT), 3))
        yield self._best(self._fitted(_starts(self._noses.highest(6)[1:], _UPRIGHT), 8))
        starts = [_starts(self._noses.highest(40)[6:], _UPRIGHT)]
        starts += [_starts(self._noses.on_outline(side, 12), turns) for side, turns in _PROFILES.items()]
        yield self._best(self._fitted(np.concatenate(starts), 40))

    def any_way_up(self, candidates: range) -> Fit | None:
        """The best fit from the nose candidates of these ranks, however the head is turned."""
        noses = self._noses.most_alike(candidates.stop)[candidates.start :]
        return self._best(self._fitted(_starts(noses, _ANY_WAY_UP), 4 + len(noses), resize=True), upright=False)

    def at(self, nose_mm: Floats) -> Fit | None:
        """The best upright fit that stays near a known nose tip."""
        nose = self._turning @ nose_mm
        poses, scores = self._fitted(_starts(nose[None], _UPRIGHT), len(_UPRIGHT))
        return self._best((poses, scores * (np.linalg.norm(poses[:, :, 3] - nose, axis=1) < 25)))

    def resized(self, fit: Fit) -> Fit | None:
        """The fit refined on this view, with the size that suits the face."""
        start = self._poses_of(fit)
        sized = self._best(icp.refine(self._source(start), whole_face(), start, _FINE_MM, resize=True), upright=False)
        return sized.at_scale(fit.scale) if sized else None

    def coverage(self, fit: Fit, target: icp.Target) -> float:
        """The share of a target that one of this view's fits matches."""
        poses = self._poses_of(fit)
        return float(icp.coverage(self._source(poses), target, poses)[0])

    def side_shown(self, fit: Fit) -> int:
        """The sign of x on the side of the face that is in sight, or 0 if it is not turned so far as to hide one."""
        rotation = self._turning @ fit.rotation
        return int(np.sign(rotation[2, 0])) if abs(rotation[0, 2]) > 0.6 else 0

    def _poses_of(self, fit: Fit) -> Floats:
        fit = fit.at_scale(self._scale)
        return self._turning @ np.column_stack([fit.rotation * fit.size, fit.origin])[None]

    @cached_property
    def _noses(self) -> Noses:
        return Noses(self._patches)

    @cached_property
    def _whole(self) -> icp.Source:
        return icp.Source.from_patches(self._patches)

    def _source(self, starts: Floats) -> icp.Source:
        if not self.is_scene:
            return self._whole
        return icp.Source.from_patches(self._patches.near(np.unique(starts[:, :, 3], axis=0), 150.0))

    def _fitted(self, starts: Floats, keep: int, resize: bool = False) -> tuple[Floats, Floats]:
        """Take a few steps from every start, and many from the best."""
        if not len(starts):
            return starts, np.empty(0)
        source = self._source(starts)
        poses, scores = icp.refine(source.larger_than(25), whole_face(), starts, _ROUGH_MM)
        poses, scores = icp.refine(source, whole_face(), _top(poses, scores, keep), _FINE_MM, resize)
        if keep > 20 and not resize and scores.max() < SURE:
            again = np.concatenate([_top(poses, scores, 10) * (size, size, size, 1) for size in (0.88, 1.1)])
            sized = icp.refine(source, whole_face(), again, _FINE_MM, resize=True)
            poses, scores = np.r_[poses, sized[0]], np.r_[scores, sized[1]]
        return poses, scores

    def _best(self, fitted: tuple[Floats, Floats], upright: bool = True) -> Fit | None:
        poses, scores = fitted
        sizes = icp.sizes_of(poses)
        rotations = poses[:, :, :3] / sizes[:, None, None]
        possible = (rotations[:, 2, 2] > -0.25) & (sizes > _SIZES[0]) & (sizes < _SIZES[1])
        if upright:
            possible &= rotations[:, 1, 1] > 0.3
        scores = scores * possible
        if not scores.max(initial=0) > 0:
            return None
        best, back = scores.argmax(), self._turning.T
        return Fit(
            self._scale, back @ rotations[best], back @ poses[best, :, 3], float(sizes[best]), float(scores[best])
        )


def _in_sight(mesh: Mesh) -> Mesh:
    """The foremost surface around the origin, as a range scanner would record it."""
    y, x = np.mgrid[120:-100:-_PIXEL_MM, -90:90:_PIXEL_MM]
    columns, rows = (mesh.vertices[:, 0] - x[0, 0]) / _PIXEL_MM, (y[0, 0] - mesh.vertices[:, 1]) / _PIXEL_MM
    depth = rasterize(columns, rows, mesh.vertices[:, 2:].copy(), mesh.triangles, x.shape)[0]
    return triangulate_grid(np.dstack([x, y, depth]))


def _thinned(points: Floats) -> Floats:
    """The foremost point in each small square of the view."""
    squares, behind = depths_behind(points, _PIXEL_MM)
    foremost = np.flatnonzero(behind == 0)
    return points[foremost[np.unique(squares[foremost], return_index=True)[1]]]


def _starts(noses: Floats, rotations: Floats) -> Floats:
    starts = np.empty((len(noses), len(rotations), 3, 4))
    starts[..., :3], starts[..., 3] = rotations, noses[:, None]
    return starts.reshape(-1, 3, 4)


def _top(poses: Floats, scores: Floats, count: int) -> Floats:
    return poses[np.argsort(-scores, kind="stable")[:count]]
