"""How a scan's surface looks, in colour or in infrared."""

from typing import NamedTuple

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh


class Appearance(NamedTuple):
    """A surface with a value at each vertex, or with a picture laid on it.

    The mesh is in the frame and units of `Scan.mesh`. Its indices are checked and its vertices are finite, but it need
    not be welded, and a point cloud has no triangles.

    With no picture, `values` is (vertices, channels). With one, it is (vertices, 2): each vertex's column and row in
    the picture, from 0 at the centre of the first pixel to the centre of the last, and never NaN. The picture is
    (rows, columns, channels), and several textures share one. There are 3 channels or 1, all float32 from 0 to 1, and
    NaN where the value is unknown.
    """

    mesh: Mesh
    values: Floats
    picture: Floats | None = None


class NoPicture(FacefuseError):
    """A scan refers to a material or texture that is absent, or may not be opened. Its shape is still of use."""
