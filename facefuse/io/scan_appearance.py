"""Read the appearance of a scan of any format."""

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh, number_rows
from facefuse.geometry.triangulate import triangulate_grid
from facefuse.io import depth
from facefuse.io.appearance import Appearance, NoPicture
from facefuse.io.photographs import Photograph
from facefuse.io.scans import format_of, parse_scan
from facefuse.io.side_files import SideFile, SideFiles


def read_appearance(
    file: BinaryIO, files: SideFiles, kind: str, picture: Path | None, units: str | float, camera: depth.Camera
) -> Appearance | None:
    """The scan's "colour" or "ir", from the picture that the user names or else from its own. None if it has none."""
    if picture is None:
        return None
    named = files.named(picture)
    if named.fault:
        raise FacefuseError(
            f"its {kind} picture {named.name} {named.fault}; correct or empty that cell of the manifest"
        )
    with warnings.catch_warnings(action="ignore"):
        contents = parse_scan(file, format_of(files.scan.name))
        if isinstance(contents, Mesh):
            raise NoPicture(f"it has no grid or texture coordinates by which to lay {named.name} on it")
        return _on_grid(depth.grid_points(contents, camera) if contents.ndim == 2 else contents, named)


def find_side_files(file: BinaryIO, files: SideFiles, kind: str, picture: Path | None) -> None:
    """Have `files` look for all that `read_appearance` would open, without the work of reading the mesh."""
    if picture is not None:
        files.named(picture)


def _on_grid(points: Floats, file: SideFile) -> Appearance | None:
    """A range image with a picture of the same view, which may have a whole multiple of its size."""
    rows, columns, _ = points.shape
    photograph = Photograph(file)
    multiple = photograph.columns // columns
    if (photograph.columns, photograph.rows) != (multiple * columns, multiple * rows):
        raise FacefuseError(
            f"its picture {file.name} is {photograph.columns} × {photograph.rows} pixels, but the scan is "
            f"{columns} × {rows}; register the picture to the scan's grid"
        )
    picture, mesh = photograph.pixels(), triangulate_grid(points)
    if not len(mesh.triangles):
        return None
    # Each vertex is a copy of one point of the grid.
    numbers = number_rows(np.concatenate([points.reshape(-1, 3), mesh.vertices]).view(np.int64))
    pixels = np.empty(rows * columns, np.int32)
    pixels[numbers[: len(pixels)]] = np.arange(len(pixels))
    row, column = np.divmod(pixels[numbers[len(pixels) :]], columns)
    return Appearance(mesh, (np.column_stack([column, row]).astype(np.float32) + 0.5) * multiple - 0.5, picture)
