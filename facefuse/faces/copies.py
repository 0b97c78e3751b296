"""Find a scan that is in a dataset twice, which would leak training data into the probes.

An exact copy has the signature of its original. A near copy was moved, turned, rounded, cropped, converted or
simplified, but still carries the scanner's noise. Noise codes find the likeliest pairs, and those are compared point by
point.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Source
from facefuse.faces.detection import SAME_MEAN_MM, Detection, is_same_scan
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.noise_code import as_words, nearest_codes, noise_code, similarities
from facefuse.geometry.registration.search import Pose, crop
from facefuse.io.scans import Scan

_RADIUS_MM = 100.0
_SENSOR_PIXEL_MM = 1.6
_SAME_NOSE_MM = 15.0
# Unrelated codes are less alike than the first of these. Not even frames of a still video reach the second.
_SUSPECT, _CERTAIN = 0.25, 0.8
# Comparing a pair takes as long as the geometry of three scans, so only the likeliest few are compared.
_FEWEST_SUSPECTS, _SCANS_PER_SUSPECT = 3, 250
_MORE_SUSPECTS = 10  # where every copy is wanted, and not only the first


class Pair(NamedTuple):
    """Two scans, by their positions in the dataset."""

    first: int
    second: int


def exact_copies(detections: Mapping[int, Detection]) -> Iterator[Pair]:
    """Each scan that has the signature of an earlier one, after the earliest of them."""
    ordered = sorted((list(each.signature), scan) for scan, each in detections.items() if each.signature)
    grouped: set[int] = set()
    for index, (signature, scan) in enumerate(ordered):
        if scan in grouped:
            continue
        count, mean_x, *_ = signature
        same = [scan]
        for later in range(index + 1, len(ordered)):
            other_signature, other = ordered[later]
            if other_signature[:2] > [count, mean_x + SAME_MEAN_MM]:
                break
            if other not in grouped and is_same_scan(signature, other_signature):
                same.append(other)
        grouped.update(same)
        original, *copies = sorted(same)
        yield from (Pair(original, copy) for copy in copies)


def noise_codes(face: Face, scan: Scan, load_options: LoadOptions) -> list[str]:
    """The noise code of the frontal face and, for a perspective depth map, that of the face as the sensor saw it."""
    pose = _centred(face.scan, face.pose, load_options)
    is_at_hand = face.registered and face.options.crop_mm == _RADIUS_MM
    vertices, triangles = face.mesh if is_at_hand else crop(face.scan, pose, _RADIUS_MM)
    return [noise_code(Mesh(each, triangles)) for each in _frames(vertices, pose, scan, load_options)]


def suspects(detections: Sequence[Detection], more: int = 0) -> list[Pair]:
    """The few pairs of scans that are worth comparing point by point, and `more` of each kind."""
    most = _FEWEST_SUSPECTS + len(detections) // _SCANS_PER_SUSPECT + more
    return list(dict.fromkeys(_alike_in_noise(detections)[:most] + _sharing_a_point(detections)[:most]))


def every_copy(detections: Sequence[Detection], confirm: Callable[[list[Pair]], list[Pair]]) -> list[Pair]:
    """Each exact or near copy, after the earliest scan of its capture. `confirm` picks the copies among suspects.

    The copies that are found are set aside, and ever more suspects are tried, until none of them is a copy.
    """
    originals = {copy: original for original, copy in exact_copies(dict(enumerate(detections)))}

    def earliest(scan: int) -> int:
        while scan in originals:
            scan = originals[scan]
        return scan

    tried: set[Pair] = set()
    while True:
        left = [Detection("a copy") if scan in originals else each for scan, each in enumerate(detections)]
        pairs = [pair for pair in suspects(left, _MORE_SUSPECTS + len(tried)) if pair not in tried]
        tried.update(pairs)
        found = confirm(pairs)
        if not found:
            return sorted(Pair(earliest(copy), copy) for copy in originals)
        for pair in found:
            original, copy = sorted(map(earliest, pair))
            if original != copy:
                originals[copy] = original


def are_copies(sources: Sequence[Source], poses: Sequence[Pose], load_options: LoadOptions) -> bool:
    """Read two scans again, and say whether they are one capture."""
    from facefuse.geometry.same_capture import is_same_capture  # few runs need SciPy's spatial module

    frames, steps_mm = [], set()
    for source, pose in zip(sources, poses, strict=True):
        scan = source.read(load_options.units, load_options.camera)
        pose = _centred(scan.mesh, pose, load_options)
        points = pose.frontal(scan.mesh.vertices)
        frames.append(_frames(points[np.linalg.norm(points, axis=1) < _RADIUS_MM], pose, scan, load_options))
        steps_mm.add(_rounding_mm(scan.mesh.vertices * pose.scale))
    one_is_rounded = len(steps_mm) > 1
    return any(is_same_capture(first, second, one_is_rounded) for first, second in zip(*frames, strict=False))


class KnownCodes:
    """The `Detection.noise_codes` of some scans, for a gallery, which cannot read its scans again."""

    def __init__(self, codes_by_scan: Sequence[Sequence[str]]) -> None:
        self._owners, codes = _flattened(codes_by_scan)
        self._words = as_words(codes)

    def original_of(self, codes: Sequence[str]) -> int | None:
        """The position of a scan of which this one is certainly a copy. It misses copies that were much changed."""
        for code in filter(None, codes):
            similarity = similarities(code, self._words)
            if similarity.max(initial=0) > _CERTAIN:
                return self._owners[similarity.argmax()]
        return None


def _alike_in_noise(detections: Sequence[Detection]) -> list[Pair]:
    """Each scan with the one whose noise code is nearest, if it is near; likeliest first."""
    owners, codes = _flattened([each.noise_codes for each in detections])
    nearest, similarity = nearest_codes(codes)
    order = np.argsort(-similarity, kind="stable")
    pairs = (Pair(*sorted((owners[code], owners[nearest[code]]))) for code in order[similarity[order] > _SUSPECT])
    return [pair for pair in dict.fromkeys(pairs) if pair.first != pair.second]


def _sharing_a_point(detections: Sequence[Detection]) -> list[Pair]:
    """Scans whose noses lie together, and whose foremost points have the very same z; the closest first.

    A tight crop may register so differently that its code is lost, but it seldom cuts off that point. Perspective
    depth maps are left out: their values often repeat, and their second code does not depend on the pose.
    """
    fronts = sorted(
        (each.signature[-1], scan, each.pose.nose)
        for scan, each in enumerate(detections)
        if each.pose and len(each.noise_codes) == 1
    )
    found = sorted(
        (next_z - z, Pair(*sorted((scan, next_scan))))
        for (z, scan, nose), (next_z, next_scan, next_nose) in pairwise(fronts)
        if next_z - z < SAME_MEAN_MM and np.linalg.norm(nose - next_nose) < _SAME_NOSE_MM
    )
    return [pair for _, pair in found]


def _flattened(codes_by_scan: Sequence[Sequence[str]]) -> tuple[list[int], list[str]]:
    """The scan of each code that is not empty, and those codes."""
    owners = [scan for scan, codes in enumerate(codes_by_scan) for code in codes if code]
    return owners, [code for codes in codes_by_scan for code in codes if code]


def _centred(scan: Mesh, pose: Pose, load_options: LoadOptions) -> Pose:
    """Without registration nobody knows where the nose is, and the middle of the scan stands in for it."""
    if load_options.register or not len(scan.vertices):
        return pose
    middle = scan.vertices.mean(axis=0) * pose.scale
    return pose._replace(origin=middle, nose=middle)


def _frames(frontal: Floats, pose: Pose, scan: Scan, load_options: LoadOptions) -> list[Floats]:
    """A face's points in each frame in which it may match a copy.

    Shifting a perspective depth map, or adding to its values, bends the face. It only moves the sensor's own picture.
    """
    focal = load_options.camera.fx or load_options.camera.fy
    if not (scan.from_front and focal):
        return [frontal]
    points = np.vstack([pose.nose, frontal @ pose.rotation.T + pose.origin])
    points[:, :2] *= _SENSOR_PIXEL_MM * focal / np.maximum(np.abs(points[:, 2:]), 1)
    return [frontal, points[1:] - points[0]]


def _rounding_mm(vertices_mm: Floats) -> float:
    """The step to which the coordinates were rounded, or 0 if that is too fine to matter."""
    for step in 1.0, 0.1:
        if np.abs(vertices_mm - step * np.round(vertices_mm / step)).max() < 0.01 * step:
            return step
    return 0.0
