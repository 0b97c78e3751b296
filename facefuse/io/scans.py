"""Read a scan of any format. A format is a function of an open file, and a line in one of these tables."""

import io
import warnings
from collections.abc import Callable
from typing import BinaryIO, NamedTuple, TypeVar

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError, OwnFailureError
from facefuse.geometry.cracks import close_cracks
from facefuse.geometry.mesh import Mesh, weld
from facefuse.geometry.registration.scales import bulk_of
from facefuse.geometry.triangulate import triangulate_grid
from facefuse.io import depth, limits
from facefuse.io.abs import read_abs
from facefuse.io.bnt import read_bnt
from facefuse.io.depth_images import read_image
from facefuse.io.gltf import read_gltf
from facefuse.io.npy import read_npy
from facefuse.io.obj import read_obj
from facefuse.io.off import read_off
from facefuse.io.packed import gunzip
from facefuse.io.pcd import read_pcd
from facefuse.io.pgm import read_pgm
from facefuse.io.ply import read_ply
from facefuse.io.stl import read_stl
from facefuse.io.vrml import read_vrml
from facefuse.io.xyz import read_xyz

# A reader gives a mesh, or a grid of points to be triangulated.
MESH_FORMATS: dict[str, Callable[[BinaryIO], Mesh | Floats]] = {
    "ply": read_ply,
    "obj": read_obj,
    "stl": read_stl,
    "off": read_off,
    "glb": read_gltf,
    "gltf": read_gltf,
    "xyz": read_xyz,
    "txt": read_xyz,
    "csv": read_xyz,
    "pcd": read_pcd,
    "wrl": read_vrml,
    "vrml": read_vrml,
    "abs": read_abs,
    "bnt": read_bnt,
}
# A reader gives (rows, columns) counts. A NumPy array may hold points instead.
DEPTH_FORMATS: dict[str, Callable[[BinaryIO], Mesh | Floats]] = {
    "png": read_image,
    "tif": read_image,
    "tiff": read_image,
    "pgm": read_pgm,
    "npy": read_npy,
}
# The module that reads each format, as `code_version` names it.
READERS = {kind: read.__module__.removeprefix("facefuse.") for kind, read in (MESH_FORMATS | DEPTH_FORMATS).items()}
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}
# From a tight crop of a face to a room.
_EXTENT_MM = (70.0, 12_000.0)

Contents = TypeVar("Contents")


class Scan(NamedTuple):
    """What a file holds, in the file's own units and frame."""

    mesh: Mesh
    scales: tuple[float, ...]  # the millimetres per unit that it might be in, likeliest first
    from_front: bool = False  # whether the scanner is known to look down -z
    any_scale: bool = False  # whether its scale may be estimated from the face, if none of `scales` suits it
    is_depth_map: bool = False  # so that its camera settles its scale, and `dataset.units` does not

    @property
    def likeliest_scale(self) -> float:
        """The millimetres per unit to assume where no face has settled it."""
        return self.scales[0] if self.scales else 1.0


def format_of(name: str) -> str:
    """The extension, in lower case and without a final `.gz`."""
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def units_of(scale: float) -> str:
    """The name of the unit that is this many millimetres long, such as "cm" or "3.2 mm"."""
    return next((name for name, millimetres in MM_PER_UNIT.items() if millimetres == scale), f"{scale:.4g} mm")


def read_scan(file: BinaryIO, name: str, units: str | float = "auto", camera: depth.Camera | None = None) -> Scan:
    """Read, check and weld. Whatever is wrong with the file, the error is a `FacefuseError` that gives the cause."""
    kind, camera = format_of(name), camera or depth.Camera()
    if kind not in MESH_FORMATS | DEPTH_FORMATS:
        raise FacefuseError(f"'.{kind}' is not a scan format; use one of {', '.join(MESH_FORMATS | DEPTH_FORMATS)}")
    with warnings.catch_warnings(action="ignore"):
        contents = parse_as(file, kind, (MESH_FORMATS | DEPTH_FORMATS)[kind])
        if not isinstance(contents, Mesh) and contents.ndim == 2:
            # Its mesh is sound by construction. With no readings it is a capture that failed, not a damaged file.
            mesh = depth.unproject(contents, camera)
            return Scan(mesh, (1.0,), from_front=camera.pixel_mm is None, is_depth_map=True)
        mesh = close_cracks(weld(*contents)) if isinstance(contents, Mesh) else weld(*triangulate_grid(contents))
    if not len(mesh.vertices):
        raise FacefuseError(f"the file is empty: it holds no {kind.upper()} vertices")
    return scan_in_units(mesh, units)


def scan_in_units(mesh: Mesh, units: str | float) -> Scan:
    """A mesh with the scales that `dataset.units` allows it."""
    if units == "auto":
        return Scan(mesh, plausible_scales(mesh), any_scale=True)
    return Scan(mesh, (MM_PER_UNIT[units] if isinstance(units, str) else units,))


def plausible_scales(mesh: Mesh) -> tuple[float, ...]:
    """The units in which the bulk of the scan is large enough to hold a face, and no larger than a room."""
    extent = bulk_of(mesh).max()
    return tuple(scale for scale in MM_PER_UNIT.values() if _EXTENT_MM[0] < extent * scale < _EXTENT_MM[1])


def parse_as(file: BinaryIO, kind: str, reader: Callable[[BinaryIO], Contents]) -> Contents:
    """What a reader makes of the unpacked file. Only here can a failure be the file's fault, so no kernel runs here."""
    try:
        return reader(_unpacked(file))
    except (FacefuseError, OwnFailureError, MemoryError):
        raise
    except ImportError as error:
        raise OwnFailureError(f"A library does not import ({error}). Install facefuse again.") from error
    except Exception as error:  # the libraries raise every kind of exception on a damaged file
        raise FacefuseError(f"it is damaged, or not in {kind.upper()} format ({error})") from error


def _unpacked(file: BinaryIO) -> BinaryIO:
    size = file.seek(0, io.SEEK_END)
    limits.check(size, limits.FILE_BYTES, "bytes")
    if size == 0:
        raise FacefuseError("the file is empty")
    file.seek(0)
    packed = file.read(3) == b"\x1f\x8b\x08"
    file.seek(0)
    if not packed:
        return file
    return io.BytesIO(gunzip(file))
