"""The Stanford polygon format, `.ply`."""

import io
import re
from typing import BinaryIO, Literal

import numpy as np

from facefuse.arrays import Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import HEAD_BYTES, check_counts, join
from facefuse.io.ply_elements import Element, Lists, Property, read_binary, read_text

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_HEADER = re.compile(rb"(?is)\W{0,3}ply\s.*?format\s+(ascii|binary_little|binary_big).*?[\r\n] *end_header *\r?\n")


def read_ply(file: BinaryIO) -> Mesh:
    """A mesh or a point cloud, in text or binary. Other elements and properties are passed over."""
    header = _HEADER.match(file.read(HEAD_BYTES))
    if not header:
        raise FacefuseError("it has no PLY header")
    encoding = header[1].lower()
    elements = _elements(header[0].decode("latin-1"), ">" if encoding == b"binary_big" else "<")
    for element in elements:
        limits.check(element.rows, limits.TRIANGLES if element.name == "face" else limits.VERTICES, "rows of data")
    size = file.seek(0, io.SEEK_END) - header.end()
    file.seek(header.end())
    data = file.read(size)  # without a size, the buffered start would be joined to the rest in a second copy
    if encoding != b"ascii" and header[0].endswith(b"\r\n") and data.count(b"\r\n") == data.count(b"\n") > 3:
        raise FacefuseError("it is binary, but its line ends were changed as if it were text; copy it again")
    tables = read_text(elements, data) if encoding == b"ascii" else read_binary(elements, data)
    if "vertex" not in tables:
        return join([])
    if not tables["vertex"].keys() >= set("xyz"):
        raise FacefuseError("its vertices have no x, y and z")
    vertices = np.stack([tables["vertex"][axis] for axis in "xyz"], axis=1, dtype=np.float64)
    if "face" not in tables:
        return join([(vertices, None)])
    faces = tables["face"]
    corners = faces.get("vertex_indices", faces.get("vertex_index", next(iter(faces.values()))))
    if isinstance(corners, Lists):
        corners = _fans(corners)
    if corners.ndim != 2 or corners.shape[1] < 3:
        raise FacefuseError("its faces have no list of three or more vertices")
    return join([(vertices, corners)])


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


def _fans(polygons: Lists) -> Ints:
    """Polygons of several sizes as triangles, each a fan around its first corner."""
    triangles_each = np.maximum(polygons.lengths - 2, 0)
    check_counts(0, triangles_each.sum())
    first = np.repeat(np.cumsum(polygons.lengths) - polygons.lengths, triangles_each)
    place = np.arange(len(first)) - np.repeat(np.cumsum(triangles_each) - triangles_each, triangles_each)
    return polygons.values[np.column_stack([first, first + place + 1, first + place + 2])]
