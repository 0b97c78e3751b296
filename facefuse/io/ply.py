"""The Stanford polygon format, `.ply`."""

import io
import os
import re
from typing import BinaryIO, Literal

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import HEAD_BYTES, fan_corners, join
from facefuse.io.paint import CHANNEL_NAMES, PaintedMesh, Texture, named_colours
from facefuse.io.ply_elements import Columns, Element, Property, read_binary, read_text
from facefuse.io.side_files import SideFiles
from facefuse.io.text import Lists

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_HEADER = re.compile(rb"(?is)\W{0,3}ply\s.*?format\s+(ascii|binary_little|binary_big).*?[\r\n] *end_header *\r?\n")
_UV_NAMES = (("s", "t"), ("texture_u", "texture_v"), ("texture_s", "texture_t"), ("u", "v"))
_TEXTURE_FILE = re.compile(rb"(?im)^ *(?:comment|obj_info)[ \t]+TextureFile[ \t]+(\S.*)")


def read_ply(file: BinaryIO) -> Mesh:
    """A mesh or a point cloud, in text or binary. Other elements and properties are passed over."""
    return _mesh(_tables(file))


def ply_paint(file: BinaryIO) -> PaintedMesh | None:
    """The mesh with its vertex colours, and the texture coordinates of its faces or vertices."""
    properties = {
        each.name for element in _elements(_header(file)[0].decode("latin-1"), "<") for each in element.properties
    }
    if not any(properties.issuperset(names) for names in (*CHANNEL_NAMES, *_UV_NAMES, ["texcoord"])):
        return None
    tables = _tables(file)
    mesh, vertices, faces = _mesh(tables), tables.get("vertex", {}), tables.get("face", {})
    painted = PaintedMesh(mesh, named_colours(vertices))
    if not len(mesh.triangles):
        return painted
    sizes = _as_lists(_corners(faces)).lengths
    if "texcoord" in faces:
        pairs = _as_lists(faces["texcoord"])
        is_whole = pairs.lengths == 2 * sizes  # a face with no texture may have an empty list
        uv = np.full((sizes.sum(), 2), np.nan, np.float32)
        uv[np.repeat(is_whole, sizes)] = pairs.values[np.repeat(is_whole, pairs.lengths)].reshape(-1, 2)
        painted = painted._replace(uv=uv.take(fan_corners(sizes), axis=0))
    elif names := next((names for names in _UV_NAMES if vertices.keys() >= set(names)), None):
        painted = painted._replace(uv=np.column_stack([vertices[name] for name in names]).take(mesh.triangles, axis=0))
    # A material goes by the number of its texture in the header.
    used, numbers = np.unique(faces.get("texnumber", np.zeros(len(sizes))), return_inverse=True)
    materials = [str(int(number)) for number in used]
    return painted._replace(materials=materials, material_numbers=np.repeat(numbers, np.maximum(sizes - 2, 0)))


def ply_textures(file: BinaryIO, files: SideFiles) -> dict[str, Texture]:
    """The textures that the header names, by their numbers."""
    names = [os.fsdecode(name).strip('" \t\r') for name in _TEXTURE_FILE.findall(_header(file)[0])]
    return {str(number): Texture(files.referred(name)) for number, name in enumerate(names)}


def _header(file: BinaryIO) -> re.Match[bytes]:
    file.seek(0)
    header = _HEADER.match(file.read(HEAD_BYTES))
    if not header:
        raise FacefuseError("it has no PLY header")
    return header


def _tables(file: BinaryIO) -> dict[str, Columns]:
    header = _header(file)
    encoding = header[1].lower()
    elements = _elements(header[0].decode("latin-1"), ">" if encoding == b"binary_big" else "<")
    for element in elements:
        limits.check(element.rows, limits.TRIANGLES if element.name == "face" else limits.VERTICES, "rows of data")
    size = file.seek(0, io.SEEK_END) - header.end()
    file.seek(header.end())
    data = file.read(size)  # without a size, the buffered start would be joined to the rest in a second copy
    if encoding != b"ascii" and header[0].endswith(b"\r\n") and data.count(b"\r\n") == data.count(b"\n") > 3:
        raise FacefuseError("it is binary, but its line ends were changed as if it were text; copy it again")
    return read_text(elements, data) if encoding == b"ascii" else read_binary(elements, data)


def _mesh(tables: dict[str, Columns]) -> Mesh:
    if "vertex" not in tables:
        return join([])
    if not tables["vertex"].keys() >= set("xyz"):
        raise FacefuseError("its vertices have no x, y and z")
    vertices = np.stack([tables["vertex"][axis] for axis in "xyz"], axis=1, dtype=np.float64)
    if "face" not in tables:
        return join([(vertices, None)])
    corners = _corners(tables["face"])
    if isinstance(corners, Lists):
        corners = corners.values[fan_corners(corners.lengths)]
    if corners.ndim != 2 or corners.shape[1] < 3:
        raise FacefuseError("its faces have no list of three or more vertices")
    return join([(vertices, corners)])


def _corners(faces: Columns) -> np.ndarray | Lists:
    return faces.get("vertex_indices", faces.get("vertex_index", next(iter(faces.values()))))


def _as_lists(column: np.ndarray | Lists) -> Lists:
    return column if isinstance(column, Lists) else Lists(np.full(len(column), column.shape[1]), column.ravel())


def _elements(header: str, byte_order: Literal["<", ">"]) -> list[Element]:
    """The elements that hold any data."""

    def number_type(name: str) -> np.dtype:
        return np.dtype(_TYPES.get(name, name)).newbyteorder(byte_order)

    elements: list[Element] = []
    for line in header.lower().split("\n"):
        match line.split():
            case ["element", name, rows] if rows.isdecimal():
                elements.append(Element(name, int(rows), []))
            case ["property", "list", length_type, value_type, name] if elements:
                elements[-1].properties.append(Property(name, number_type(value_type), number_type(length_type)))
            case ["property", value_type, name] if elements:
                elements[-1].properties.append(Property(name, number_type(value_type)))
            case ["element" | "property", *_]:
                raise FacefuseError(f"its header has the damaged line {line.strip()[:60]!r}")
    if any(each.dtype.kind not in "iuf" for element in elements for each in element.properties):
        raise FacefuseError("its header has a property that is not a number")
    if any(element.rows and not element.properties for element in elements if element.name in ("vertex", "face")):
        raise FacefuseError("its header gives the vertices or the faces no properties")
    return [element for element in elements if element.rows and element.properties]
