"""A scan's colour and infrared, read when they are first asked for, and drawn from the front of its face."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Source
from facefuse.errors import FacefuseError
from facefuse.faces.options import LoadOptions
from facefuse.geometry.grid import Grid
from facefuse.geometry.images import View
from facefuse.geometry.mesh import Mesh, triangles_among
from facefuse.geometry.raster import rasterize
from facefuse.io.appearance import Appearance, NoPicture

log = logging.getLogger(__name__)


class PictureStatus(NamedTuple):
    """Whether a scan has a picture of some kind, and what is wrong if it should have one."""

    is_present: bool
    problem: str = ""
    is_unreadable: bool = False  # or else the scan only refers to a texture that is not there


@dataclass
class Pictures:
    """The "colour" and the "ir" of one scan, in the file's own frame."""

    name: str  # of the scan, for messages
    source: Source
    load_options: LoadOptions
    _read: dict[str, tuple[Appearance | None, PictureStatus]] = field(default_factory=dict)

    def status(self, kind: str) -> PictureStatus:
        """Read the picture, for a caller who reports any problem itself. `get` then takes a bad one for none."""
        if kind not in self._read:
            try:
                appearance = self.source.appearance(kind, self.load_options.units, self.load_options.camera)
                self._read[kind] = appearance, PictureStatus(appearance is not None)
            except FacefuseError as error:
                self._read[kind] = None, PictureStatus(False, str(error), not isinstance(error, NoPicture))
        return self._read[kind][1]

    def get(self, kind: str) -> Appearance | None:
        """The picture on its surface, or None if the scan has none."""
        if kind not in self._read:
            status = self.status(kind)
            if status.is_unreadable:
                del self._read[kind]
                raise FacefuseError(f"Cannot use {self.name}: {status.problem}.")
            if status.problem:
                log.warning("%s is taken for a scan with no picture: %s.", self.name, status.problem)
        return self._read[kind][0]


@dataclass
class Photographs:
    """The pictures as they lie on a face's full mesh. A simplified face shares them, as it would share a texture."""

    pictures: Pictures
    mesh: Mesh
    frontal: Callable[[Floats], Floats]  # takes points of the scan to the frame of `mesh`
    radius_mm: float  # of the crop
    lacked: bool = False  # set whenever a picture is asked for that the scan does not have
    _drawn: dict[tuple[str, Grid], Floats] = field(default_factory=dict)

    def draw(self, kind: str, grid: Grid) -> Floats:
        """(rows, columns, channels) from 0 to 1, with NaN for what the camera did not see."""
        appearance = self.pictures.get(kind)
        if appearance is None:
            self.lacked = True
            return np.full((*grid.mask.shape, 1), np.nan, np.float32)
        if (kind, grid) not in self._drawn:
            self._drawn[kind, grid] = self._photograph(appearance, grid)
        return self._drawn[kind, grid]

    def colours_at(self, points: Floats) -> Floats | None:
        """(points, channels): the colour nearest to each point of the face, if the scan has colour."""
        appearance = self.pictures.get("colour")
        return None if appearance is None else _looked_up(appearance, self._nearest_values(appearance, points))

    def _photograph(self, appearance: Appearance, grid: Grid) -> Floats:
        mesh, values = self._painted_mesh(appearance)
        # Four samples for each pixel keep the fine detail of a sharp picture from turning into noise.
        layers = _supersampled(mesh, np.column_stack([mesh.vertices[:, 2], values]), grid)
        samples = _looked_up(appearance, np.moveaxis(layers[1:], 0, -1))
        # A camera that is not the depth camera leaves pure black where it could not see the surface.
        is_known = samples.sum(axis=-1, keepdims=True) > 0
        with np.errstate(invalid="ignore"):
            image = np.where(is_known, samples, 0).sum(axis=0) / is_known.sum(axis=0, dtype=np.float32)
        return np.where((View(self.mesh, grid).on_face & grid.mask)[..., None], image, np.nan).astype(np.float32)

    def _painted_mesh(self, appearance: Appearance) -> tuple[Mesh, Floats]:
        """The frontal surface, and the appearance's value at each of its vertices."""
        vertices, triangles = appearance.mesh
        if not len(triangles):
            return self.mesh, self._nearest_values(appearance, self.mesh.vertices)
        vertices = self.frontal(vertices)
        near = np.einsum("ij,ij->i", vertices, vertices) < self.radius_mm**2
        return Mesh(vertices, triangles[triangles_among(triangles, near)]), appearance.values

    def _nearest_values(self, appearance: Appearance, points: Floats) -> Floats:
        from scipy.spatial import KDTree

        return appearance.values[KDTree(self.frontal(appearance.mesh.vertices), balanced_tree=False).query(points)[1]]


def _supersampled(mesh: Mesh, values: Floats, grid: Grid) -> Floats:
    """(k, 4, rows, columns): (vertices, k) values at the middle of each quarter of each pixel."""
    x, y = grid.xy
    rows, columns = x.shape
    across = 2 * (mesh.vertices[:, 0] - x[0, 0]) / grid.pixel_mm + 0.5
    down = 2 * (y[0, 0] - mesh.vertices[:, 1]) / grid.pixel_mm + 0.5
    fine = rasterize(across, down, values, mesh.triangles, (2 * rows, 2 * columns))
    return fine.reshape(-1, rows, 2, columns, 2).transpose(0, 2, 4, 1, 3).reshape(-1, 4, rows, columns)


def _looked_up(appearance: Appearance, values: Floats) -> Floats:
    """(..., channels) from (..., k) values, which are places in the appearance's picture if it has one."""
    if appearance.picture is None:
        return values
    is_known = ~np.isnan(values[..., :1])
    places = np.rint(np.where(is_known, values, 0)).astype(np.intp)
    return np.where(is_known, appearance.picture[places[..., 1], places[..., 0]], np.nan)
