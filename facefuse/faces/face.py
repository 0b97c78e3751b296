"""A registered face, and the meshes, images and feature vectors that can be made of it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError, suggest
from facefuse.faces.options import RenderOptions
from facefuse.faces.photographs import Photographs, Pictures
from facefuse.geometry import quality
from facefuse.geometry.eight_bit import eight_bit
from facefuse.geometry.grid import shared_grid
from facefuse.geometry.images import IMAGE_KINDS, View
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.registration.search import Pose, crop
from facefuse.geometry.simplification.engines import simplify
from facefuse.geometry.triangulate import triangulate_cloud


@dataclass(eq=False)
class Face:
    """The face in one scan. `facefuse.load_face` makes one, and a descriptor is given one."""

    name: str  # of the scan, for messages
    scan: Mesh = field(repr=False)  # all of it, in the file's own frame and units
    pose: Pose = field(repr=False)
    options: RenderOptions = field(repr=False)
    pictures: Pictures = field(repr=False)
    registered: bool = True  # or else the scan is taken as it lies
    ratio: float = 100.0  # per cent of the triangles kept

    @property
    def nose(self) -> Floats:
        """Where the tip of the nose was in the scan, in millimetres."""
        return self.pose.nose.copy()

    @property
    def rotation(self) -> Floats:
        """The (3, 3) matrix that turns the frontal face into the pose that it had in the scan."""
        return self.pose.rotation.copy()

    @property
    def scale_is_estimated(self) -> bool:
        """Whether the file's unit was unknown. The face then has the mean face's size, which says nothing of it."""
        return self.pose.scale_is_estimated

    @cached_property
    def mesh(self) -> Mesh:
        """The frontal surface in millimetres: the nose is near the origin and points along +z, and +y is up."""
        if self.ratio < 100:
            return replace(self, ratio=100.0).simplified(self.ratio).mesh
        if self.registered:
            return crop(self.scan, self.pose, self.options.crop_mm)
        vertices = self.scan.vertices * self.pose.scale
        return Mesh(vertices, self.scan.triangles) if len(self.scan.triangles) else triangulate_cloud(vertices)

    @cached_property
    def view(self) -> View:
        """The mesh on the grid of the images, which is what an image kind is given."""
        return View(self._mesh_in_view, shared_grid(self.options.pixel_mm, self.options.mask_mm), self.photographs.draw)

    @cached_property
    def photographs(self) -> Photographs:
        """The scan's colour and infrared, in the frame of `view`. No file is read until one of them is drawn."""
        if self.ratio < 100:
            return replace(self, ratio=100.0).photographs
        if self.registered:
            return Photographs(self.pictures, self.mesh, self.pose.frontal, self.options.crop_mm)
        return Photographs(self.pictures, self._mesh_in_view, self.pose._replace(origin=self._shift_mm).frontal, np.inf)

    @property
    def colours(self) -> Floats | None:
        """(vertices, 3): the red, green and blue of each vertex of `mesh`, from 0 to 1; None if the scan has none."""
        colours = self.photographs.colours_at(self.view.mesh.vertices)
        return None if colours is None else np.broadcast_to(colours, self.mesh.vertices.shape).copy()

    @cached_property
    def _mesh_in_view(self) -> Mesh:
        return self.mesh if self.registered else Mesh(self.mesh.vertices - self._shift_mm, self.mesh.triangles)

    @cached_property
    def _shift_mm(self) -> Floats:
        """A scan that is taken as it lies keeps its place, unless it lies wholly to one side of the z axis."""
        vertices = self.mesh.vertices
        if len(vertices):
            low, high = vertices.min(axis=0), vertices.max(axis=0)
            if (low[:2] * high[:2] > 0).any():
                return (low + high) * (0.5, 0.5, 0)
        return np.zeros(3)

    @property
    def is_in_view(self) -> bool:
        """Whether any of the mesh falls in the images. If not, the face has no features."""
        return bool(self.view.seen.any())

    @property
    def quality(self) -> float:
        """From 0 to 100: how well the scan shows the face. Poor scans cause most errors."""
        is_at_hand = not self.registered or (self.options.crop_mm, self.ratio) == (quality.RADIUS_MM, 100)
        return quality.quality_of(
            self.mesh if is_at_hand else crop(self.scan, self.pose, quality.RADIUS_MM), self.pose.fit
        )

    def simplified(self, ratio: float) -> "Face":
        """The face with `ratio` per cent of its triangles."""
        return self.at_ratios([ratio])[0]

    def at_ratios(self, ratios: Sequence[float]) -> list["Face"]:
        """`simplified` at each ratio, in about the time that the smallest takes alone."""
        for ratio in ratios:
            if not 0 < ratio <= 100:
                raise FacefuseError(f"A ratio is the per cent of triangles kept, above 0 and at most 100, not {ratio}.")
        if self.ratio < 100:
            return replace(self, ratio=100.0).at_ratios([self.ratio * ratio / 100 for ratio in ratios])
        faces = [replace(self, ratio=float(ratio)) for ratio in ratios]
        for face, mesh in zip(faces, simplify(self.mesh, ratios, self.options.engine), strict=True):
            face.mesh, face.photographs = mesh, self.photographs
        return faces

    def image(self, kind: str) -> Floats:
        """An image such as "ri", as (rows, columns) with NaN outside its mask.

        "grey" and "ir" are NaN too where the camera did not see the face, and all over if the scan has no such picture.
        """
        kinds = {**IMAGE_KINDS, **self.options.kinds_for_descriptors, **self.options.kinds}
        if kind not in kinds:
            raise FacefuseError(f"'{kind}' is not an image kind. {suggest(str(kind), kinds)}")
        self.check_in_view()
        return self.view.draw(kind, kinds[kind])

    def picture(self, kind: str) -> np.ndarray:
        """An image in eight bits, as `render --png` writes it, with 0 for NaN. "colour" is (rows, columns, 3)."""
        if kind != "colour":
            return eight_bit(kind, self.image(kind), self.registered)
        channels = self.photographs.draw(kind, self.view.grid)
        return eight_bit(kind, np.broadcast_to(channels, (*channels.shape[:2], 3)))

    def images(self) -> dict[str, Floats]:
        """The image of each kind in the options; none if the face is not in view."""
        return {kind: self.image(kind) for kind in self.options.kinds} if self.is_in_view else {}

    def descriptors(self) -> dict[str, Floats]:
        """The vector of each descriptor in the options; none if the face is not in view."""
        if not self.is_in_view:
            return {}
        return {name: each.describe(self._with_own_mesh()) for name, each in self.options.descriptors.items()}

    def check_in_view(self) -> None:
        """Refuse a face of which nothing falls in the images."""
        if not self.is_in_view:
            raise FacefuseError(
                f"Nothing of {self.name} lies in the image at {self.ratio:g} %. "
                "Check dataset.units and preprocess.register, or keep more triangles."
            )

    def _with_own_mesh(self) -> "Face":
        """A descriptor may centre or scale the vertices in place, and that must not reach the next one."""
        face = copy(self)
        face.mesh = Mesh(self.mesh.vertices.copy(), self.mesh.triangles.copy())
        return face
