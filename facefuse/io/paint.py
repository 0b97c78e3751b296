"""What a mesh file says of its own colours, in a form that is the same for every format."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import check_size, join
from facefuse.io.side_files import SideFile

# What writers call the channels of a vertex's colour.
CHANNEL_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
# The texture of this material also serves every material that has no entry.
ANY_MATERIAL = "\n"


class PaintedMesh(NamedTuple):
    """A mesh with its vertex colours and texture coordinates. Each is NaN where unknown, or None if wholly so."""

    mesh: Mesh
    colours: Floats | None = None  # (vertices, 3), from 0 to 1
    uv: Floats | None = None  # (triangles, 3, 2), from 0 at a texture's lower left to 1 at its upper right
    materials: Sequence[str] = ("",)
    material_numbers: Ints | None = None  # each triangle's place in `materials`; by default the first

    def check(self) -> None:
        """Refuse arrays that do not fit the mesh."""
        vertices, triangles = map(len, self.mesh)
        shapes = (self.colours, (vertices, 3)), (self.uv, (triangles, 3, 2)), (self.material_numbers, (triangles,))
        if any(array is not None and array.shape != shape for array, shape in shapes):
            raise FacefuseError("they do not match its vertices and faces")


class Texture(NamedTuple):
    """A material's picture, and what it does to the texture coordinates."""

    file: SideFile
    scale: Sequence[float] = (1, 1)
    offset: Sequence[float] = (0, 0)


def join_painted(parts: Iterable[PaintedMesh]) -> PaintedMesh:
    """The parts of a scene, which have one material each, as one mesh."""
    meshes, colours, uv, materials = [], [], [], []
    vertex_count = triangle_count = 0
    for part in parts:
        vertices, triangles = map(len, part.mesh)
        vertex_count, triangle_count = vertex_count + vertices, triangle_count + triangles
        check_size(vertex_count, triangle_count)
        meshes.append(part.mesh)
        is_coloured = part.colours is not None and not is_uniform(part.colours)
        colours.append(np.broadcast_to(np.asarray(part.colours if is_coloured else np.nan), (vertices, 3)))
        uv.append(np.broadcast_to(np.nan if part.uv is None else part.uv, (triangles, 3, 2)))
        materials.append(part.materials[0])
    if not meshes:
        return PaintedMesh(join([]))
    numbers = np.repeat(np.arange(len(meshes)), [len(mesh.triangles) for mesh in meshes])
    return PaintedMesh(join(meshes), np.concatenate(colours), np.concatenate(uv), materials, numbers)


def is_uniform(values: Floats) -> bool:
    """Whether colours or pixels, with their channels last, are all alike or unknown, as an exporter's default is."""
    return not any(
        np.fmax.reduce(channel, axis=None, initial=-np.inf) > np.fmin.reduce(channel, axis=None, initial=np.inf)
        for channel in np.moveaxis(values, -1, 0)
    )


def as_shades(levels: np.ndarray) -> Floats:
    """Colours from 0 to 1, whether the file counts to 1, 255 or 65,535. The type that it declares is no guide."""
    shades = (levels.astype(np.uint8) if levels.dtype == np.int8 else levels).astype(np.float32)
    shades[~np.isfinite(shades)] = np.nan
    brightest = np.nanmax(shades, initial=0)
    white = 1 if brightest < 2 else 255 if brightest < 512 else 65535
    return (shades / white).clip(0, 1)


def named_colours(columns: Mapping[str, Any]) -> Floats | None:
    """The colours in a table of points, if it has columns with their names."""
    for names in CHANNEL_NAMES:
        if all(name in columns for name in names):
            return as_shades(np.column_stack([columns[name] for name in names]))
    return None


def unnamed_colours(columns: Floats) -> Floats | None:
    """The last three neighbouring columns that look like colours: bytes, or fractions that are not a normal."""
    for first in reversed(range(columns.shape[1] - 2)):
        levels = columns[:, first : first + 3]
        levels = levels[np.isfinite(levels).all(axis=1)]
        if not len(levels) or levels.min() < 0 or not np.ptp(levels, axis=0).all():
            continue
        are_bytes = levels.max() <= 255 and (levels == levels.round()).all()
        if are_bytes or (levels.max() <= 1 and not _overlaps_normals(columns, first)):
            return as_shades(columns[:, first : first + 3])
    return None


def _overlaps_normals(columns: Floats, first: int) -> bool:
    triples = (columns[:1000, start : start + 3] for start in range(max(first - 2, 0), first + 3))
    return any(np.mean(np.abs(np.linalg.norm(triple, axis=1) - 1) < 0.01) > 0.5 for triple in triples)
