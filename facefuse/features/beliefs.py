"""What scans say of a person's identity, and the likelihood ratio that two such beliefs are about one person."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.kernel import kernel


class Beliefs(NamedTuple):
    """(scans, components) posterior means, and reliabilities: the shares of the prior variance that are now known."""

    means: Floats
    reliabilities: Floats

    def nats(self) -> Floats:
        """How much each scan would say of another like it, of the same person: their mutual information."""
        return -0.5 * np.log(1 - np.square(self.reliabilities)).sum(axis=1)


def log_ratios(first: Beliefs, second: Beliefs, kinship: float) -> Floats:
    """(first, second) log likelihood ratios of one identity against two whose correlation is `kinship`.

    Posterior means a and b have the variances r and s, which are their reliabilities. If the identities have the
    correlation c, their covariance is crs. Against independent identities, each component then adds
    (cab - c²sa²/2 - c²rb²/2) / (1 - c²rs) - log(1 - c²rs) / 2. The result is that for c = 1, less that for `kinship`.
    """
    quadratics, determinants = _terms(*first, *second, np.float32(kinship))
    return quadratics - 0.5 * np.log(determinants).astype(np.float32)


@kernel
def _terms(a: Floats, r: Floats, b: Floats, s: Floats, kinship: np.float32) -> tuple[Floats, Floats]:
    """The sum of the fractions, and the product of the logarithms' arguments, which needs a double's range."""
    quadratics, determinants = np.empty((len(a), len(b)), np.float32), np.empty((len(a), len(b)))
    one, half, squared_kinship = np.float32(1), np.float32(0.5), kinship * kinship
    for i in range(len(a)):
        for j in range(len(b)):
            quadratic, determinant = np.float32(0), 1.0
            for k in range(a.shape[1]):
                product, overlap = a[i, k] * b[j, k], r[i, k] * s[j, k]
                squares = half * (s[j, k] * a[i, k] * a[i, k] + r[i, k] * b[j, k] * b[j, k])
                same, kin = one - overlap, one - squared_kinship * overlap
                inverse = one / (same * kin)  # one division serves both
                quadratic += (
                    (product - squares) * kin - (kinship * product - squared_kinship * squares) * same
                ) * inverse
                determinant *= same * same * inverse
            quadratics[i, j], determinants[i, j] = quadratic, determinant
    return quadratics, determinants
