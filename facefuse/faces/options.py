"""The settings that the work on a scan needs, as two small records."""

from collections.abc import Mapping
from typing import NamedTuple

from facefuse.faces.descriptors import Descriptor
from facefuse.geometry.images import ImageKind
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
