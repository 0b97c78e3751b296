"""Learn the deformable head of the built-in face model, from simulated people and sensors.

    python scripts/learn_face_model.py ICT-FaceKit/FaceXModel [--seed 0] [--scans 1500] [--output FILE]

The people come from ICT-FaceKit (github.com/ICT-VGL/ICT-FaceKit), by the USC Institute for Creative Technologies, under
the MIT licence. Smooth random fields add what it lacks: hair, a neck that bends, and faces and expressions unlike its
own. Simulated sensors then scan people, and facefuse registers the scans, which shows a depth camera's bias and
which features are measured well. No real scan is read.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from simulated_people import PIVOT_MM, FaceKit, bust, draw_face, hair_share, neck_share, read_face_kit
from simulated_sensors import Sensor, dense_scanner, scan, time_of_flight

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry import head_model, radii
from facefuse.geometry.head_fit import Capture, capture_of, fit_head
from facefuse.geometry.head_model import (
    CLUTTER,
    EXPRESSION,
    FACE_FEATURES,
    IDENTITY,
    TISSUE,
    HeadModel,
    bias_terms,
    surface_normals,
)
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.rotations import turn

STEP_DEGREES = 3.0
# The points fill an ellipse with these radii, in azimuth and elevation.
REACH_DEGREES = (118, 76)
CROP_MM, FACE_MM = 170.0, 100.0
MIRROR = np.array([-1, 1, 1])
# How many knots carry a random field on half the head, by its width in millimetres.
KNOTS = {40: 30, 20: 90, 10: 260}
DENSE_SHARE = 0.2  # of the simulated scans; the rest are a depth camera's

# The settings below were tuned on real Kinect scans (RAP3DF). Fields are {width: size} in millimetres.
IDENTITY_FIELDS = {40: 0.7, 20: 0.5, 10: 0.4}
TISSUE_FIELDS = {20: 1.0, 10: 0.5}
CLUTTER_FIELDS = {40: 0.2, 20: 0.4, 10: 0.35}
# The correlation between the two sides: of a face, and of hair and expressions.
FACE_SYMMETRY, LOOSE_SYMMETRY = 0.85, 0.6
EXPRESSION_STRENGTH = 0.16
# The mean head has this much hair, and is this much narrower than ICT-FaceKit's.
MEAN_HAIR_MM, WIDTH = 5.0, 0.97
# How much more people differ at the rim, and in their hair.
RIM_MM, HAIR_MM = 5.0, 7.0
# How much hair and neck move between scans.
LOOSE_HAIR_MM, NECK_MM, NECK_RADIANS = 1.0, 3.0, 0.2
# How much noisier the neck and hair count than the face.
NECK_DOUBT, HAIR_DOUBT = 1.0, 0.5


class Sampling(NamedTuple):
    """The model's points, as places on the triangles of ICT-FaceKit."""

    mask: Bools  # the directions that have a point
    corners: Ints  # (points, 3) vertices
    shares: Floats  # (points, 3)

    def of(self, vertices: Floats) -> Floats:
        """(..., points, 3) from (..., vertices, 3)."""
        return np.einsum("...pcx,pc->...px", vertices[..., self.corners, :], self.shares)

    def numbers(self) -> Ints:
        """An image of each point's number, with -1 where there is none."""
        return np.where(self.mask, np.cumsum(self.mask).reshape(self.mask.shape) - 1, -1)

    def neighbours(self) -> Ints:
        """Each point's neighbours to the right, left, above and below, or else itself."""
        numbers = self.numbers()
        found = [np.roll(numbers, step, axis)[self.mask] for step, axis in ((-1, 1), (1, 1), (1, 0), (-1, 0))]
        return np.where(np.array(found) < 0, numbers[self.mask], found).astype(np.int32)


class Trial(NamedTuple):
    """A simulated scan, and how far it lies outside the true surface at each point."""

    sensor: Sensor
    capture: Capture
    errors_mm: Floats


def sample_points(kit: FaceKit) -> Sampling:
    """Where evenly spread rays from the centre leave the mean head."""
    count = len(kit.triangles)
    apart = Mesh(kit.mean[kit.triangles.ravel()].astype(float), np.arange(3 * count, dtype=np.int32).reshape(-1, 3))
    labels = np.column_stack([np.repeat(np.arange(count), 3), np.tile(np.eye(3), (count, 1))])
    radius, triangle, *shares = radii.unroll(apart, STEP_DEGREES, labels)
    mask = ~np.isnan(radius) & (_distance_from_middle(radius.shape, REACH_DEGREES) <= 1)
    mask &= mask[:, ::-1]
    return Sampling(mask, kit.triangles[np.rint(triangle[mask]).astype(int)], np.dstack(shares)[mask].astype("f4"))


def _distance_from_middle(shape: tuple[int, ...], reach_degrees: tuple[float, float]) -> Floats:
    down, across = np.indices(shape) * STEP_DEGREES
    azimuth, elevation = across - radii.AZIMUTH_DEGREES, radii.ELEVATION_DEGREES - down
    return np.hypot(azimuth / reach_degrees[0], elevation / reach_degrees[1])


class RandomFields:
    """Smooth random displacements of a head, each kind as (modes, points, 3) with standard normal coefficients."""

    def __init__(self, points: Floats, normals: Floats) -> None:
        self.normals = normals
        self.waves = {width_mm: _even_and_odd(points, width_mm, knots) for width_mm, knots in KNOTS.items()}

    def outward(self, width_mm: int, size_mm: Floats | float, symmetry: float) -> Floats:
        """Along the normals. `symmetry` is the correlation between the two sides."""
        return (self._modes(width_mm, symmetry) * size_mm)[:, :, None] * self.normals

    def free(self, width_mm: int, size_mm: Floats | float, symmetry: float) -> Floats:
        """In any direction, unless the field is so narrow that sliding along the surface would change nothing."""
        if width_mm == min(KNOTS):
            return self.outward(width_mm, size_mm, symmetry)
        modes = [self._modes(width_mm, sign * symmetry) * size_mm for sign in MIRROR]
        return np.concatenate([each[:, :, None] * axis for each, axis in zip(modes, np.eye(3), strict=True)])

    def strongest(self, modes: list[Floats], trust: Floats, count: int) -> Floats:
        """The principal components of the modes' sum, by how far they move the surface in or out."""
        stacked = np.concatenate(modes, dtype=np.float32)
        visible = np.einsum("kpx,px->kp", stacked, self.normals * trust[:, None])
        return np.tensordot(_eigenvectors(visible @ visible.T)[:, ::-1][:, :count].T, stacked, 1)

    def _modes(self, width_mm: int, symmetry: float) -> Floats:
        even, odd = self.waves[width_mm]
        return np.vstack([np.sqrt(1 + symmetry) * even, np.sqrt(1 - symmetry) * odd])


def _even_and_odd(points: Floats, width_mm: float, count: int) -> list[Floats]:
    """Nyström modes of a Gaussian process of unit variance: those alike on both sides, and those opposite."""
    half = points[points[:, 0] > -0.1]
    chosen, gaps = [0], np.full(len(half), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.linalg.norm(half - half[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    knots = half[chosen]

    def kernel(places: Floats, sign: int) -> Floats:
        near, far = (np.exp(-0.5 * (cdist(places, side) / width_mm) ** 2) for side in (knots, knots * MIRROR))
        return near + sign * far

    waves = []
    for sign in 1, -1:
        values, vectors = np.linalg.eigh(kernel(knots, sign))
        kept = values > 1e-3 * values[-1]
        waves.append((kernel(points, sign) @ (vectors[:, kept] / np.sqrt(2 * values[kept]))).T)
    return waves


def _eigenvectors(matrix: Floats) -> Floats:
    """As columns, from the smallest eigenvalue up, each with its largest entry positive."""
    vectors = np.linalg.eigh(matrix.astype(float))[1]
    return (vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])).astype(np.float32)


def learn_shapes(kit: FaceKit, sampling: Sampling, sensor_bias: Floats) -> HeadModel:
    """The mean head and its principal components, of each kind."""
    points, neighbours = sampling.of(kit.mean), sampling.neighbours()
    normals = surface_normals(points.T, neighbours).T
    fields, neck, hair = RandomFields(points, normals), neck_share(points), hair_share(points)
    rim = np.maximum(2 * _distance_from_middle(sampling.mask.shape, (105, 70))[sampling.mask] - 1, 0) ** 2
    trust = 1 / (1 + NECK_DOUBT * neck + HAIR_DOUBT * hair)

    identity = [sampling.of(kit.identity), fields.outward(20, RIM_MM * rim, LOOSE_SYMMETRY)]
    identity.append(fields.outward(20, HAIR_MM * hair, LOOSE_SYMMETRY))
    identity += [fields.free(width, size, FACE_SYMMETRY) for width, size in IDENTITY_FIELDS.items()]
    halves = EXPRESSION_STRENGTH * sampling.of(kit.expression)
    expression = [np.tensordot(kit.pairs, halves, 1), 0.3 * halves]
    mobility = np.linalg.norm(expression[0], axis=(0, 2))
    for _ in range(8):
        mobility = mobility[neighbours].mean(axis=0)
    mobility = np.sqrt(mobility / mobility.max())
    tissue = [fields.free(width, size * mobility, LOOSE_SYMMETRY) for width, size in TISSUE_FIELDS.items()]
    clutter = [fields.outward(width, size, 0) for width, size in CLUTTER_FIELDS.items()]
    clutter.append(fields.outward(20, NECK_MM * neck + LOOSE_HAIR_MM * hair, 0))
    clutter.append(NECK_RADIANS * neck[:, None] * np.cross(np.eye(3)[:, None], points - PIVOT_MM))

    kinds = (identity, IDENTITY), (expression, EXPRESSION), (tissue, TISSUE), (clutter, CLUTTER)
    components = np.concatenate([fields.strongest(modes, trust, count) for modes, count in kinds])
    mean = points * (WIDTH, 1, 1) + MEAN_HAIR_MM * hair[:, None] * normals - radii.CENTRE_MM
    return HeadModel(
        np.ascontiguousarray(mean.T, np.float32),
        np.ascontiguousarray(components.transpose(1, 2, 0)),
        neighbours,
        trust.astype(np.float32),
        sensor_bias,
        on_face=(np.linalg.norm(points, axis=1) < FACE_MM) & (neck + hair < 0.3),
        face_axes=np.eye(IDENTITY, FACE_FEATURES, dtype=np.float32),
    )


def simulate(kit: FaceKit, sampling: Sampling, rng: np.random.Generator) -> Trial | None:
    """Scan a new person in some pose, and register the scan; None if that fails."""
    face = draw_face(kit, rng)
    sensor = dense_scanner(rng) if rng.random() < DENSE_SHARE else time_of_flight(rng)
    yaw, pitch = rng.uniform(-1, 1, 2) * (rng.choice([70, 70, 20]), rng.choice([45, 22]))
    rotation, place = turn(yaw, pitch, rng.normal(0, 5)), np.array([0, -20, -sensor.distance_mm - 90])
    surface = bust(kit, face, rotation)
    mesh = scan(Mesh(surface.vertices + place, surface.triangles), sensor, rng)
    pose = find_face(mesh, from_front=True)
    if pose is None or np.linalg.norm(pose.origin - (place - rotation @ PIVOT_MM)) > 25:
        return None
    capture = capture_of(crop(mesh, pose, CROP_MM))
    truth = (sampling.of(face) - PIVOT_MM) @ rotation.T + place
    points = ((truth - pose.origin) @ pose.rotation - radii.CENTRE_MM).T
    outward = (surface_normals(points, sampling.neighbours()) * points).sum(axis=0) / np.linalg.norm(points, axis=0)
    return Trial(sensor, capture, radii.gaps_mm(capture.radii, points) * outward)


def learn_sensor_bias(trials: list[Trial], sampling: Sampling) -> Floats:
    """A robust regression of each point's error on `bias_terms`, over the depth camera's scans and their mirrors."""
    trials = [trial for trial in trials if trial.sensor.albedo]
    captures = [trial.capture for trial in trials]
    terms = np.array([bias_terms(each.view * flip, each.spacing_mm) for flip in (1, MIRROR) for each in captures])
    errors = np.array([trial.errors_mm for trial in trials])
    errors = np.vstack([errors, errors[:, sampling.numbers()[:, ::-1][sampling.mask]]])
    seen = np.abs(errors) < 15
    errors, count = np.where(seen, errors, 0), terms.shape[1]
    products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)
    weights = seen.astype(float)
    for _ in range(2):
        matrices = (weights.T @ products).reshape(-1, count, count) + 0.1 * np.eye(count)
        bias = np.linalg.solve(matrices, ((weights * errors).T @ terms)[..., None])[..., 0]
        weights = seen / (1 + ((errors - terms @ bias.T) / 3) ** 2)
    return bias.astype(np.float32)


def decorrelate(head: HeadModel, trials: list[Trial]) -> HeadModel:
    """Turn the identity components until their errors are uncorrelated on average, the best measured first.

    A scan can then be described by a variance for each component, in place of a whole covariance matrix.
    """
    fits = [fit for trial in trials if (fit := fit_head(trial.capture, head))]
    head_axes = _eigenvectors(np.mean([fit.head.covariance for fit in fits], axis=0))
    face_axes = _eigenvectors(np.mean([fit.face.covariance for fit in fits], axis=0))[:, :FACE_FEATURES]
    components = head.components.copy()
    components[..., :IDENTITY] = components[..., :IDENTITY] @ head_axes
    return head._replace(components=components, face_axes=head_axes.T @ face_axes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("face_kit", type=Path, help="the FaceXModel folder, or an NPZ file of it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scans", type=int, default=1500, help="how many to simulate (default 1500)")
    parser.add_argument("--output", type=Path, default=head_model.FILE, help="default: the file in the package")
    options = parser.parse_args()
    kit = read_face_kit(options.face_kit)
    sampling = sample_points(kit)
    attempts = (simulate(kit, sampling, np.random.default_rng([options.seed, n])) for n in range(options.scans))
    trials = [trial for trial in attempts if trial]
    head = learn_shapes(kit, sampling, learn_sensor_bias(trials, sampling))
    decorrelate(head, trials).save(options.output)
    print(f"Wrote {options.output}, from {len(trials)} registered scans of {options.scans}.")


if __name__ == "__main__":
    main()
