"""Move the face model from simulated people towards real ones, and towards their sensor."""

from dataclasses import dataclass

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.lda import class_means
from facefuse.geometry.head_fit import COARSENESS, FACE, FEATURES, HEAD, MEANS, VARIANCES, VIEW

# These settings were tuned on real Kinect scans (RAP3DF).
# The built-in model weighs as much as this many people, for the mean and for how people differ,
_MEAN_PRIOR, _BETWEEN_PRIOR = 5.0, 50.0
# and as much as this many repeated scans, for the effect of the view, the size of errors, and their correlation.
_VIEW_PRIOR, _SPREAD_PRIOR, _WITHIN_PRIOR = 3.0, 40.0, 80.0
_VIEW_TERMS = 5
# The kinship of strangers with no training, and with a great deal.
_KINSHIP, _TRAINED_KINSHIP = 0.6, 0.42


@dataclass(frozen=True, eq=False)
class Population:
    """Components in which people are standard normal, and the errors of their scans are uncorrelated."""

    offsets: Floats  # (conditions, FEATURES): the mean measurement, by sensor and view
    components: Floats  # (FEATURES, FEATURES)
    noise_mixing: Floats  # (FEATURES, FEATURES): from the variances of an observation to those of the components
    # The correlation between two strangers, who share whatever the model misses of their population and sensor.
    kinship: Floats

    @classmethod
    def simulated(cls) -> "Population":
        """The deformable head's own components are such already."""
        unchanged = np.eye(FEATURES, dtype=np.float32)
        return cls(
            np.zeros((2 * (1 + _VIEW_TERMS), FEATURES), np.float32),
            unchanged,
            unchanged,
            np.array(_KINSHIP, np.float32),
        )

    def measure(self, observations: Floats) -> tuple[Floats, Floats]:
        """(scans, components) unbiased measurements of identity, and the variances of their errors."""
        values, noise = _measurements(observations)
        return (values - _conditions(observations) @ self.offsets) @ self.components, noise @ self.noise_mixing


def adapt(observations: Floats, labels: Ints) -> Population:
    """Estimate the mean and the two covariances, each shrunk towards the built-in model's. NaN rows are left out."""
    usable = ~np.isnan(observations).any(axis=1)
    if not usable.any():
        return Population.simulated()
    observations = observations[usable].astype(np.float64)
    people = np.unique(np.asarray(labels)[usable], return_inverse=True)[1]
    (values, noise), conditions = _measurements(observations), _conditions(observations)
    # A noisy scan counts for less.
    usual_noise = np.median(noise, axis=0)
    weights = 1 / (noise / usual_noise).mean(axis=1)
    totals = np.bincount(people, weights)

    def by_person(rows: Floats) -> Floats:
        return class_means(rows * weights[:, None], people, len(totals)) * (np.bincount(people) / totals)[:, None]

    def deviations(rows: Floats) -> Floats:
        return (rows - by_person(rows)[people]) * np.sqrt(weights)[:, None]

    sensors, views = conditions[:, :2], conditions[:, 2:]
    view_offsets = _ridge(deviations(views), deviations(values), _VIEW_PRIOR)
    values = values - views @ view_offsets
    sensor_offsets = _ridge(by_person(sensors), by_person(values), _MEAN_PRIOR)
    values = values - sensors @ sensor_offsets

    errors, repeats = deviations(values), len(people) - len(totals)
    spreads = (np.square(errors).sum(axis=0) + _SPREAD_PRIOR * usual_noise) / (repeats + _SPREAD_PRIOR)
    within = (errors.T @ errors + _WITHIN_PRIOR * np.diag(spreads)) / (repeats + _WITHIN_PRIOR)
    # One step of expectation-maximization from the built-in model, in which people are standard normal.
    reliability = 1 / (1 + usual_noise / totals[:, None])
    means = by_person(values) * reliability
    between = means.T @ means + np.diag((1 - reliability).sum(axis=0) + _BETWEEN_PRIOR)
    between /= len(totals) + _BETWEEN_PRIOR

    components, variances = np.zeros((FEATURES, FEATURES)), np.empty(FEATURES)
    for part in HEAD, FACE:
        whitening = np.linalg.inv(np.linalg.cholesky(between[part, part])).T
        variances[part], axes = np.linalg.eigh(whitening.T @ within[part, part] @ whitening)
        components[part, part] = whitening @ axes
    mixing = np.square(components) * variances / (usual_noise @ np.square(components))
    kinship = _TRAINED_KINSHIP + (_KINSHIP - _TRAINED_KINSHIP) * _MEAN_PRIOR / (_MEAN_PRIOR + len(totals))
    parts = np.vstack([sensor_offsets, view_offsets]), components, mixing, kinship
    return Population(*(np.asarray(part, np.float32) for part in parts))


def _measurements(observations: Floats) -> tuple[Floats, Floats]:
    """Take the standard normal prior out of an observation's posterior."""
    variances = np.clip(observations[:, VARIANCES], 1e-4, 0.999)
    return observations[:, MEANS] / (1 - variances), variances / (1 - variances)


def _conditions(observations: Floats) -> Floats:
    """Each scan's kind of sensor, and then a quadratic in its view for each kind."""
    coarseness, (x, y, _) = observations[:, COARSENESS, None], observations[:, VIEW].T
    view = np.column_stack([x, y, 2 * x * x, 2 * y * y, 2 * x * y])
    return np.hstack([coarseness, 1 - coarseness, coarseness * view, (1 - coarseness) * view])


def _ridge(inputs: Floats, outputs: Floats, prior: float) -> Floats:
    return np.linalg.solve(inputs.T @ inputs + prior * np.eye(inputs.shape[1]), inputs.T @ outputs)
