"""Fit the deformable head to a scan, to learn whose shape it has and how surely.

The fit lines up eyes, nose and mouth, corrects the pose, and explains away the expression. What the scan does not show
is left out, not filled in, and so stays uncertain.
"""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.geometry.head_model import (
    EXPRESSION,
    FACE_FEATURES,
    IDENTITY,
    TISSUE,
    HeadModel,
    bias_terms,
    built_in_head,
    surface_normals,
)
from facefuse.geometry.mesh import Mesh, sampled_normals
from facefuse.geometry.radii import gaps_mm, unroll
from facefuse.geometry.rotations import turn
from facefuse.geometry.vectors import column, cross, dot, times
from facefuse.kernel import kernel

# Identity is measured twice: from the whole head, and from the face alone, which a new haircut leaves as it was.
FEATURES = IDENTITY + FACE_FEATURES
HEAD, FACE = slice(0, IDENTITY), slice(IDENTITY, FEATURES)
# The parts of an observation.
MEANS, VARIANCES = slice(0, FEATURES), slice(FEATURES, 2 * FEATURES)
VIEW = slice(2 * FEATURES, 2 * FEATURES + 3)
COARSENESS = VIEW.stop
OBSERVATION_SIZE = COARSENESS + 1

# Each step towards the fit uses every nth point. The last step uses all.
_STRIDES = (5, 5, 5, 5, 5, 3)
_FEWEST_POINTS = 100
# A surface farther than this from the head is a hand or a collar.
_CLUTTER_MM = 35.0
# How far off the registration may be.
_SHIFT_MM, _TURN_RADIANS = 10.0, 0.15
_SIZE_DOUBT = 0.1  # as a share, where the scale was estimated from the face
# The settings from here on were tuned on real Kinect scans (RAP3DF).
# The errors of neighbouring points are alike, so each counts as this many times noisier than it looks.
_DENSE_INFLATION, _COARSE_INFLATION = 1.3, 3.3
_NOISE_FLOOR_MM = 1.0
# A point counts half at this many deviations from the fit. Hair lies outside, and says something of the person.
_INSIDE_DEVIATIONS, _OUTSIDE_DEVIATIONS = 1.5, 3.2
# How fast the noise grows with the slant, and how far a sensor's bias may be from the simulated one, as a share.
_SLANT = 0.4
_BIAS_DOUBT = 0.5
# The usual strength of an expression weighs as much as this many measured coefficients.
_STRENGTH_PRIOR = 1.0
_SOFT_PARTS = (slice(0, EXPRESSION), slice(EXPRESSION, EXPRESSION + TISSUE))  # of those after identity


class Capture(NamedTuple):
    """What the fit needs of a scan."""

    radii: Floats
    view: Floats  # the unit vector towards the sensor
    spacing_mm: float  # between vertices
    size_is_known: bool = True  # if not, it says nothing of the person

    @property
    def coarseness(self) -> float:
        """From 0 for a dense scanner to 1 for a depth camera."""
        return float(np.clip((self.spacing_mm - 1.9) / 0.5, 0, 1))


class Posterior(NamedTuple):
    """What a scan says of the identity coefficients, whatever the other coefficients are."""

    mean: Floats
    covariance: Floats


class HeadFit(NamedTuple):
    """The result of fitting the head to a scan."""

    head: Posterior
    face: Posterior
    view: Floats  # towards the sensor, from the fitted head


class _Residuals(NamedTuple):
    """The head's points that the scan shows, and how far it lies from them."""

    seen: Ints
    # The rest are given for all the points.
    points: Floats  # (3, points)
    normals: Floats  # (3, points)
    errors_mm: Floats
    weights: Floats  # one over the noise, in millimetres

    def among(self, chosen: Bools | slice) -> "_Residuals":
        return self._replace(seen=np.ascontiguousarray(self.seen[chosen]))


def observe(mesh: Mesh, size_is_known: bool = True) -> Floats:
    """All that the face model needs of a frontal mesh, as `OBSERVATION_SIZE` numbers; NaN if it shows too little."""
    if not len(mesh.triangles):
        return np.full(OBSERVATION_SIZE, np.nan, np.float32)
    return observation_of(capture_of(mesh)._replace(size_is_known=size_is_known), built_in_head())


def observation_of(capture: Capture, head: HeadModel) -> Floats:
    """The features' posterior means and variances, the view and the coarseness, in that order."""
    fit = fit_head(capture, head)
    if fit is None:
        return np.full(OBSERVATION_SIZE, np.nan, np.float32)
    means = fit.head.mean, fit.face.mean @ head.face_axes
    variances = fit.head.covariance.diagonal(), (fit.face.covariance @ head.face_axes * head.face_axes).sum(axis=0)
    return np.hstack([*means, *variances, fit.view, capture.coarseness], dtype=np.float32)


def capture_of(mesh: Mesh) -> Capture:
    """Unroll a frontal mesh. The sensor is taken to lie where the surface faces on the whole."""
    normals = sampled_normals(mesh, len(mesh.triangles) // 5000 + 1)
    view = normals.sum(axis=1)
    return Capture(
        unroll(mesh)[0].astype(np.float32),
        (view / (np.linalg.norm(view) + 1e-9)).astype(np.float32),
        float(np.sqrt(np.median(np.linalg.norm(normals, axis=0)))),
    )


def fit_head(capture: Capture, head: HeadModel) -> HeadFit | None:
    """Robust Gauss-Newton steps on shape and pose together; None if the scan shows too little of the head."""
    count = head.components.shape[2]
    # After the shape's coefficients come the strength of the sensor's bias, the size, and six for a step in pose.
    coefficients, prior = np.zeros(count + 8, np.float32), np.ones(count + 8, np.float32)
    rotation, shift = np.eye(3, dtype=np.float32), np.zeros(3, np.float32)
    bias_mm = capture.coarseness * np.clip(head.sensor_bias @ bias_terms(capture.view, capture.spacing_mm), -8, 8)
    size_doubt = 0.0 if capture.size_is_known else _SIZE_DOUBT
    for stride in (*_STRIDES, None):
        points = head.mean.copy()
        if coefficients.any():
            points += (head.components.reshape(-1, count) @ coefficients[:count]).reshape(-1, 3).T
        points *= 1 + size_doubt * coefficients[count + 1]
        gaps = gaps_mm(capture.radii, rotation @ points + shift[:, None])
        if np.count_nonzero(np.abs(gaps) < _CLUTTER_MM) < _FEWEST_POINTS:
            return None
        offsets_mm = bias_mm * (1 + _BIAS_DOUBT * coefficients[count])
        residuals = _residuals(head, points, gaps, offsets_mm, capture._replace(view=capture.view @ rotation))
        if stride is None:
            break
        information, pull = _normal_equations(head, residuals.among(np.s_[::stride]), bias_mm, size_doubt)
        pull = stride * (pull + information @ coefficients)
        coefficients, root = _solved(stride * information, prior, pull, IDENTITY)
        prior[IDENTITY:] = _strengths(coefficients[IDENTITY:], np.square(root).sum(axis=0), prior[IDENTITY:])
        about_x, about_y, about_z = np.degrees(_TURN_RADIANS * coefficients[-3:])
        shift += _SHIFT_MM * rotation @ coefficients[-6:-3]
        rotation = rotation @ turn(about_y, about_x, about_z).astype(np.float32)
        coefficients[-6:] = 0

    def posterior(information: Floats, pull: Floats) -> Posterior:
        # In reverse, identity comes last, and only its corner has to be inverted.
        pull = pull + information @ coefficients
        mean, root = _solved(information[::-1, ::-1], prior[::-1], pull[::-1], len(prior) - IDENTITY)
        return Posterior(mean[::-1][HEAD], (root.T @ root)[::-1, ::-1].copy())

    on_face = head.on_face[residuals.seen]
    face, rest = (
        _normal_equations(head, residuals.among(chosen), bias_mm, size_doubt) for chosen in (on_face, ~on_face)
    )
    return HeadFit(posterior(face[0] + rest[0], face[1] + rest[1]), posterior(*face), capture.view @ rotation)


def _residuals(head: HeadModel, points: Floats, gaps: Floats, offsets_mm: Floats, capture: Capture) -> _Residuals:
    """Errors along the normals, weighed by the noise of the scan, its slant, and how well their surroundings fit."""
    normals = surface_normals(points, head.neighbours)
    outward = (normals * points).sum(axis=0) / np.linalg.norm(points, axis=0)
    errors = gaps * outward - offsets_mm
    is_seen = np.abs(gaps) < _CLUTTER_MM
    seen = np.flatnonzero(is_seen)
    facing = np.clip(capture.view @ normals, 0.15, 1)
    weights = head.trust * np.clip(outward / 0.6, 0.01, 1) / np.sqrt(1 + _SLANT * (facing**-2 - 1))
    squares = np.where(is_seen, np.square(errors * weights), 0)
    noise_mm = 1.48 * float(np.sqrt(np.median(squares[seen])))
    around = np.minimum(squares, (10 * noise_mm) ** 2), is_seen.astype(np.float32)
    total, count = (_summed_around(each, head.neighbours) for each in around)
    misfit = (squares + total / np.maximum(count, 1)) / 2 / (noise_mm**2 + 0.1)
    misfit /= np.where(errors > 0, _OUTSIDE_DEVIATIONS, _INSIDE_DEVIATIONS) ** 2
    inflation = _DENSE_INFLATION + (_COARSE_INFLATION - _DENSE_INFLATION) * capture.coarseness
    weights = weights / np.sqrt(1 + misfit) / (inflation * float(np.hypot(noise_mm, _NOISE_FLOOR_MM)))
    return _Residuals(seen, points, normals, errors, weights.astype(np.float32, copy=False))


def _summed_around(values: Floats, neighbours: Ints) -> Floats:
    """Add to each point's value those of its neighbours, three times over."""
    for _ in range(3):
        values = values + values.take(neighbours).sum(axis=0)
    return values


def _normal_equations(
    head: HeadModel, residuals: _Residuals, bias_mm: Floats, size_doubt: float
) -> tuple[Floats, Floats]:
    """JᵀJ and Jᵀe of the weighted errors."""
    rows = np.empty((len(residuals.seen), head.components.shape[2] + 9), np.float32)
    _write_jacobian(head.components, *residuals, bias_mm, size_doubt, rows)
    products = rows.T @ rows
    return products[:-1, :-1], products[-1, :-1]


@kernel
def _write_jacobian(
    components: Floats,
    seen: Ints,
    points: Floats,
    normals: Floats,
    errors_mm: Floats,
    weights: Floats,
    bias_mm: Floats,
    size_doubt: float,
    rows: Floats,
) -> None:
    """For each point seen, how its weighted error changes with each coefficient, and then that error."""
    count = components.shape[2]
    for n in range(len(seen)):
        p = np.uint64(seen[n])
        point, normal = column(points, 0, p), times(weights[p], column(normals, 0, p))
        for k in range(count):
            rows[n, k] = dot(normal, (components[p, 0, k], components[p, 1, k], components[p, 2, k]))
        rows[n, count], rows[n, count + 1] = _BIAS_DOUBT * bias_mm[p] * weights[p], size_doubt * dot(point, normal)
        rows[n, count + 2], rows[n, count + 3], rows[n, count + 4] = times(_SHIFT_MM, normal)
        rows[n, count + 5], rows[n, count + 6], rows[n, count + 7] = times(_TURN_RADIANS, cross(point, normal))
        rows[n, count + 8] = errors_mm[p] * weights[p]


def _solved(information: Floats, prior: Floats, pull: Floats, first: int) -> tuple[Floats, Floats]:
    """The posterior mean, and a triangular R for which RᵀR is the covariance of the coefficients from `first` on."""
    from scipy.linalg import lapack

    precision = information.copy()
    precision[np.diag_indices(len(prior))] += prior
    factor, _ = lapack.spotrf(precision.T, lower=True, overwrite_a=True)
    return lapack.spotrs(factor, pull, lower=True)[0], lapack.strtri(factor[first:, first:], lower=True)[0]


def _strengths(coefficients: Floats, variances: Floats, prior: Floats) -> Floats:
    """New prior precisions (MacKay's update), so that a grimace gets more room and a calm face gives more evidence."""
    updated = prior.copy()
    for part in _SOFT_PARTS:
        measured = (1 - variances[part] * prior[part]).sum()
        updated[part] = (measured + _STRENGTH_PRIOR) / (np.square(coefficients[part]).sum() + _STRENGTH_PRIOR)
    return updated
