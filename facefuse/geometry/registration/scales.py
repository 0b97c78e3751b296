"""The scales at which a scan of unknown units could hold a face."""

import numpy as np

from facefuse.arrays import Floats
from facefuse.geometry.mesh import Mesh

# ICP makes up the difference between two steps.
_STEP = 1.4
# The longest side of a scan, from a tight crop of a face to a person in a room. A head is likeliest.
_HEAD_MM, _STEPS = 270.0, (0, -1, 1, 2, -2, 3, 4, 5, 6, 7, 8)


def bulk_of(scan: Mesh) -> Floats:
    """The scan's width, height and depth in its own units, without its few outermost points."""
    sample = np.sort(scan.vertices[:: max(len(scan.vertices) // 2000, 1)], axis=0)
    margin = len(sample) // 50
    return sample[-1 - margin] - sample[margin]


def trial_scales(scan: Mesh) -> list[float]:
    """Millimetres per unit, likeliest first."""
    extent = float(bulk_of(scan).max())
    return [_HEAD_MM * _STEP**step / extent for step in _STEPS] if extent > 1e-30 else []
