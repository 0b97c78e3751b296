"""Images as 8-bit pictures, on a scale that is the same for every scan."""

import numpy as np

from facefuse.arrays import Floats

# The values that become 1 and 255.
_RANGES = {
    "ri": (-85.0, 15.0),
    "mpci": (-0.15, 0.15),
    "aei": (-1.5, 3.5),
    "head": (-20.0, 20.0),
    "normals": (-1.0, 1.0),
    "grey": (-1.0, 1.0),
    "ir": (-1.0, 1.0),
    "colour": (0.0, 1.0),
}


def eight_bit(kind: str, image: Floats, registered: bool = True) -> np.ndarray:
    """The image from 1 to 255, with 0 for NaN.

    A plug-in's kind has no known range, and nor has the depth of a face that was not registered. Those fill the range.
    """
    if np.isnan(image).all():
        return np.zeros(image.shape, np.uint8)
    if kind in _RANGES and (registered or kind != "ri"):
        low, high = _RANGES[kind]
    else:
        low, high = float(np.nanmin(image)), float(np.nanmax(image))
    levels = 1 + 254 * np.clip((image - low) / (high - low or 1), 0, 1)
    return np.nan_to_num(np.rint(levels)).astype(np.uint8)
