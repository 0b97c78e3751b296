"""The settings that the work on a scan needs, as two small records."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS, Descriptor
from facefuse.geometry import hog
from facefuse.geometry.grid import shared_grid
from facefuse.geometry.images import APPEARANCE_KINDS, ImageKind
from facefuse.io.depth import Camera


class LoadOptions(NamedTuple):
    """The settings that decide where the face is."""

    units: str | float  # "auto", the name of a unit, or millimetres per unit
    camera: Camera
    register: bool


class RenderOptions(NamedTuple):
    """The settings that decide a face's meshes, images and descriptors."""

    crop_mm: float
    engine: str
    pixel_mm: float
    mask_mm: tuple[float, float]
    kinds: Mapping[str, ImageKind]  # the images that are feature sets
    descriptors: Mapping[str, Descriptor] = {}
    # A descriptor may ask for any kind of image, and a worker process does not know those that plug-ins added.
    kinds_for_descriptors: Mapping[str, ImageKind] = {}

    @property
    def appearance_sets(self) -> dict[str, str]:
        """The feature sets that show how a face looks, each with its picture: "colour" or "ir"."""
        kinds = {name: name for name in self.kinds} | {name: hog.SETS.get(name, "") for name in self.descriptors}
        return {name: APPEARANCE_KINDS[kind] for name, kind in kinds.items() if kind in APPEARANCE_KINDS}

    @property
    def pictures(self) -> list[str]:
        """The pictures that the work may read. A user's descriptor may ask for either."""
        if self.descriptors.keys() - BUILT_IN_DESCRIPTORS:
            return sorted(APPEARANCE_KINDS.values())
        return sorted(set(self.appearance_sets.values()))

    def columns(self, kind: str, images: Floats) -> Floats:
        """A stack of images of one kind as (scans, pixels in its mask)."""
        flat = images.reshape(len(images), -1)
        if kind in APPEARANCE_KINDS:
            return flat.compress(shared_grid(self.pixel_mm, self.mask_mm).mask.ravel(), axis=1)
        drawn = next(row for row in flat if not np.isnan(row).all())
        return flat.compress(~np.isnan(drawn), axis=1)
