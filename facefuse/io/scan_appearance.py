"""Read the appearance of a scan of any format."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.geometry.triangulate import triangulate_grid
from facefuse.io import depth
from facefuse.io.appearance import Appearance, NoPicture
from facefuse.io.bnt import read_bnt_uv
from facefuse.io.gltf import gltf_paint, gltf_textures
from facefuse.io.mtl import obj_textures
from facefuse.io.npy import npy_paint
from facefuse.io.obj import obj_paint
from facefuse.io.off import off_paint
from facefuse.io.paint import ANY_MATERIAL, PaintedMesh, Texture, is_uniform
from facefuse.io.pcd import pcd_paint
from facefuse.io.photographs import Photograph
from facefuse.io.ply import ply_paint, ply_textures
from facefuse.io.scans import DEPTH_FORMATS, MESH_FORMATS, format_of, parse_as, scan_in_units
from facefuse.io.side_files import SideFile, SideFiles
from facefuse.io.texturing import textured
from facefuse.io.vrml import vrml_paint, vrml_textures
from facefuse.io.xyz import xyz_paint

# Each gives the mesh with its colours and texture coordinates. It may give None if it sees early that there are none.
_PAINT_READERS: dict[str, Callable[[BinaryIO], PaintedMesh | None]] = {
    "ply": ply_paint,
    "obj": obj_paint,
    "off": off_paint,
    "glb": gltf_paint,
    "gltf": gltf_paint,
    "xyz": xyz_paint,
    "txt": xyz_paint,
    "csv": xyz_paint,
    "pcd": pcd_paint,
    "wrl": vrml_paint,
    "vrml": vrml_paint,
    "npy": npy_paint,
}
# Each gives the texture of each material, without the work of reading the mesh.
_TEXTURE_FINDERS: dict[str, Callable[[BinaryIO, SideFiles], dict[str, Texture]]] = {
    "ply": ply_textures,
    "obj": obj_textures,
    "glb": gltf_textures,
    "gltf": gltf_textures,
    "wrl": vrml_textures,
    "vrml": vrml_textures,
}
_GRID_FORMATS = ("abs", "bnt", *DEPTH_FORMATS)


def read_appearance(
    file: BinaryIO, files: SideFiles, kind: str, picture: Path | None, units: str | float, camera: depth.Camera
) -> Appearance | None:
    """The scan's "colour" or "ir", from the picture that the user names or else from its own. None if it has none."""
    if picture is None and kind != "colour":
        return None
    named = None if picture is None else files.named(picture)
    if named and named.fault:
        raise FacefuseError(
            f"its {kind} picture {named.name} {named.fault}; correct or empty that cell of the manifest"
        )
    scan_format, appearance = format_of(files.scan.name), None
    with warnings.catch_warnings(action="ignore"):
        painted = _read_paint(file, scan_format)
        if painted is None and scan_format in _GRID_FORMATS:
            given = named or files.beside()
            return _of_grid(file, scan_format, given, units, camera) if given else None
        own = _of_vertices(painted) if painted and kind == "colour" else None
        try:
            if painted and painted.uv is not None and np.isfinite(painted.uv).any():
                textures = {ANY_MATERIAL: Texture(named)} if named else _own_textures(file, files)
                appearance = _under_textures(painted, textures, units)
            elif named:
                raise NoPicture(f"it has no grid or texture coordinates by which to lay {named.name} on it")
        except NoPicture:
            if own is None:
                raise
        return _with_finite_vertices(appearance or own)


def find_side_files(file: BinaryIO, files: SideFiles, kind: str, picture: Path | None) -> None:
    """Have `files` look for all that `read_appearance` might open, without the work of reading the mesh."""
    if picture is not None:
        files.named(picture)
    elif kind == "colour":
        _own_textures(file, files)


def _read_paint(file: BinaryIO, scan_format: str) -> PaintedMesh | None:
    """A fault here is no reason to stop a run. One that spoils the shape too shows when the shape is read."""
    if scan_format not in _PAINT_READERS:
        return None
    try:
        painted = parse_as(file, scan_format, _PAINT_READERS[scan_format])
        if painted:
            painted.check()
    except FacefuseError as error:
        raise NoPicture(f"its colours cannot be read: {error}") from error
    return painted


def _own_textures(file: BinaryIO, files: SideFiles) -> dict[str, Texture]:
    """The picture beside a scan serves if it names no texture, or only one that is not there."""
    scan_format, textures = format_of(files.scan.name), {}
    if find := _TEXTURE_FINDERS.get(scan_format):
        try:
            textures = parse_as(file, scan_format, lambda unpacked: find(unpacked, files))
        except FacefuseError as error:
            raise NoPicture(f"its materials cannot be read: {error}") from error
    named = {texture.file for texture in textures.values()}
    if len(named) <= 1 and all(each.fault for each in named) and (beside := files.beside()):
        replaced = {material: texture._replace(file=beside) for material, texture in textures.items()}
        return replaced or {ANY_MATERIAL: Texture(beside)}
    return textures


def _under_textures(painted: PaintedMesh, textures: dict[str, Texture], units: str | float) -> Appearance | None:
    if not textures:
        return None
    chosen = [textures.get(material, textures.get(ANY_MATERIAL)) for material in painted.materials]
    return textured(painted, chosen, scan_in_units(painted.mesh, units).likeliest_scale)


def _of_vertices(painted: PaintedMesh) -> Appearance | None:
    if painted.colours is None or is_uniform(painted.colours):
        return None
    return Appearance(painted.mesh, painted.colours.astype(np.float32))


def _with_finite_vertices(appearance: Appearance | None) -> Appearance | None:
    """Without the vertices that stand for no reading, and their triangles."""
    if appearance is None:
        return None
    vertices, triangles = np.ascontiguousarray(appearance.mesh.vertices), appearance.mesh.triangles
    if np.abs(vertices).max() < 1e12:
        return appearance._replace(mesh=Mesh(vertices, triangles))
    finite = np.abs(vertices).max(axis=1) < 1e12
    kept = (np.cumsum(finite, dtype=np.int32) - 1)[triangles[finite[triangles].all(axis=1)]]
    if not finite.any() or (len(triangles) and not len(kept)):
        return None
    return Appearance(Mesh(vertices[finite], kept), appearance.values[finite], appearance.picture)


def _of_grid(
    file: BinaryIO, scan_format: str, picture: SideFile, units: str | float, camera: depth.Camera
) -> Appearance | None:
    """A range image with a picture of the same view, which may have a whole multiple of its size."""
    grid = parse_as(file, scan_format, (MESH_FORMATS | DEPTH_FORMATS)[scan_format])
    assert isinstance(grid, np.ndarray)
    points = depth.grid_points(grid, camera) if grid.ndim == 2 else grid
    mesh = triangulate_grid(points)
    if not len(mesh.triangles):
        return None
    rows, columns, _ = points.shape
    pixels = _pixels_of(mesh.vertices, points)
    if scan_format == "bnt" and (uv := parse_as(file, scan_format, read_bnt_uv)) is not None:
        painted = PaintedMesh(mesh, uv=uv.reshape(-1, 2)[pixels][mesh.triangles])
        return _with_finite_vertices(_under_textures(painted, {ANY_MATERIAL: Texture(picture)}, units))
    photograph = Photograph(picture)
    multiple = photograph.columns // columns
    if (photograph.columns, photograph.rows) != (multiple * columns, multiple * rows):
        raise FacefuseError(
            f"its picture {picture.name} is {photograph.columns} × {photograph.rows} pixels, but the scan is "
            f"{columns} × {rows}; register the picture to the scan's grid"
        )
    places = (np.column_stack([pixels % columns, pixels // columns]).astype(np.float32) + 0.5) * multiple - 0.5
    values = photograph.pixels()
    return None if is_uniform(values) else _with_finite_vertices(Appearance(mesh, places, values))


def _pixels_of(vertices: Floats, points: Floats) -> Ints:
    """For each vertex, the point of the grid that it is a copy of, counted along the rows."""
    points = points.reshape(-1, 3)
    read = np.flatnonzero(~np.isnan(points[:, 2]))
    numbers = number_rows(np.concatenate([points[read], vertices], dtype=np.float64).view(np.int64))
    pixels = np.empty(len(read), np.int64)
    pixels[numbers[: len(read)]] = read
    return pixels[numbers[len(read) :]]
