"""Ways to compare (probes, components) features with classes, on the components that each probe has."""

from collections.abc import Callable

import numpy as np

from facefuse.arrays import Floats, Ints


def cosine(probes: Floats, means: Floats, *_: object) -> Floats:
    """(probes, classes): the cosine to each class mean; NaN for a probe with no value."""
    present = ~np.isnan(probes)
    probes = np.where(present, probes, 0)
    lengths = np.sqrt(np.einsum("ij,ij->i", probes, probes))[:, None]
    probes /= np.where(present.any(axis=1, keepdims=True), lengths + 1e-20, np.nan).astype(probes.dtype)
    if (present == present[:1]).all():  # then the means have the same lengths for every probe
        present = present[:1]
    scores = probes @ means.T
    scores /= np.sqrt(present @ (means * means).T) + 1e-20
    return scores


def squared_distances(probes: Floats, means: Floats) -> Floats:
    """(probes, classes): the squared Euclidean distance to each class mean."""
    present = ~np.isnan(probes)
    probes = np.where(present, probes, 0)
    return np.maximum(
        (probes * probes).sum(axis=1, keepdims=True) - 2 * probes @ means.T + present @ (means * means).T, 0
    )


def euclidean(probes: Floats, means: Floats, *_: object) -> Floats:
    """Minus the root mean square difference, so that a probe with fewer components is not nearer to everyone."""
    components = (~np.isnan(probes)).sum(axis=1, keepdims=True, dtype=probes.dtype)
    with np.errstate(invalid="ignore"):
        return -np.sqrt(squared_distances(probes, means) / components)


def nearest(probes: Floats, means: Floats, gallery: Floats, labels: Ints) -> Floats:
    """The cosine to a class's nearest scan."""
    scores = np.full((len(means), len(probes)), np.nan, probes.dtype)
    np.fmax.at(scores, labels, cosine(probes, np.nan_to_num(gallery)).T)
    return scores.T


MATCHERS: dict[str, Callable[[Floats, Floats, Floats, Ints], Floats]] = {
    "cosine": cosine,
    "euclidean": euclidean,
    "nearest": nearest,
}
