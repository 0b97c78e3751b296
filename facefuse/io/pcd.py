"""Point Cloud Library files, `.pcd`."""

import io
import re
from typing import BinaryIO

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import HEAD_BYTES, join
from facefuse.io.paint import PaintedMesh, named_colours

_MOST_VALUES_A_POINT = 10_000
# Some opaque colours have the bits of a NaN, and are lost when they are printed as a float.
_BITS_OF_NAN = np.float32(np.nan).view(np.uint32)


def read_pcd(file: BinaryIO) -> Mesh:
    """A point cloud, in text, binary or compressed binary."""
    return _cloud(_points(file))


def pcd_paint(file: BinaryIO) -> PaintedMesh:
    """The cloud with its colours, which PCL packs into one number a point."""
    points = _points(file)
    columns = {name.lower(): points[name] for name in points.dtype.names or ()}
    packed = columns.get("rgb", columns.get("rgba"))
    if packed is None:
        return PaintedMesh(_cloud(points), named_colours(columns))
    if packed.dtype == np.float64:  # from text, which has either the whole number or the float with the same bits
        is_whole = ((packed == packed.round()) & (np.abs(packed) < 2**32)).all()
        packed = packed.astype(np.int64).astype(np.uint32) if is_whole else packed.astype(np.float32)
    bits = np.ascontiguousarray(packed).view(np.uint32)
    colours = (bits[:, None] >> np.array([16, 8, 0]) & 255) / 255
    colours[bits == _BITS_OF_NAN] = np.nan
    return PaintedMesh(_cloud(points), colours)


def _cloud(points: np.ndarray) -> Mesh:
    return join([(np.column_stack([points[axis] for axis in "xyz"]), None)])


def _points(file: BinaryIO) -> np.ndarray:
    from pypcd4 import MetaData, PointCloud

    head = file.read(HEAD_BYTES)
    last_line = re.search(rb"^DATA[ \t]+\w+[ \t]*\r?\n", head, re.MULTILINE)
    if not last_line:
        raise FacefuseError("it has no PCD header")
    header = MetaData.parse_header(_as_version_7(head[: last_line.end()].decode("latin-1")))
    limits.check(header.points, limits.VERTICES, "points")
    limits.check(sum(header.count), _MOST_VALUES_A_POINT, "values a point")
    if not set(header.fields) >= set("xyz"):
        raise FacefuseError("its points have no x, y and z")
    file.seek(last_line.end())
    data = file.read()
    size = header.points * header.build_dtype().itemsize
    if header.data == "ascii":
        lines = [b" ".join(words) for words in map(bytes.split, data.splitlines()) if words]
        data, is_whole = b"\n".join(lines), len(lines) >= header.points
        # Some writers print a colour as a fraction, whatever type they give it.
        header = header.model_copy(update={"type": ("F",) * len(header.fields), "size": (8,) * len(header.fields)})
    elif header.data == "binary":
        is_whole = len(data) >= size
    else:
        packed, unpacked = (int.from_bytes(data[start : start + 4], "little") for start in (0, 4))
        limits.check(unpacked, limits.UNPACKED_BYTES, "bytes, when unpacked,")
        is_whole = len(data) >= 8 + packed and unpacked >= size
    if not is_whole:
        raise FacefuseError(f"it holds fewer than the {header.points:,} points that its header promises")
    return PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(header.compose_header().encode() + data))).pc_data


def _as_version_7(header: str) -> list[str]:
    """The lines of a header, with those that older versions may leave out. pypcd4 knows only version 0.7."""
    lines = {words[0]: words[1:] for words in map(str.split, header.splitlines()) if words}
    fields = lines.get("FIELDS", [])
    defaults = {"SIZE": ["4"] * len(fields), "TYPE": ["F"] * len(fields), "COUNT": ["1"] * len(fields), "WIDTH": ["0"]}
    return [" ".join([key, *values]) for key, values in (defaults | lines | {"VERSION": ["0.7"]}).items()]
