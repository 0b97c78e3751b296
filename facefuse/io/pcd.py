"""Point Cloud Library files, `.pcd`."""

import io
import re
from typing import BinaryIO

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import HEAD_BYTES, join

_MOST_VALUES_A_POINT = 10_000


def read_pcd(file: BinaryIO) -> Mesh:
    """A point cloud, in text, binary or compressed binary."""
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
    points = PointCloud.from_fileobj(io.BufferedReader(io.BytesIO(header.compose_header().encode() + data))).pc_data
    return join([(np.column_stack([points[axis] for axis in "xyz"]), None)])


def _as_version_7(header: str) -> list[str]:
    """The lines of a header, with those that older versions may leave out. pypcd4 knows only version 0.7."""
    lines = {words[0]: words[1:] for words in map(str.split, header.splitlines()) if words}
    fields = lines.get("FIELDS", [])
    defaults = {"SIZE": ["4"] * len(fields), "TYPE": ["F"] * len(fields), "COUNT": ["1"] * len(fields), "WIDTH": ["0"]}
    return [" ".join([key, *values]) for key, values in (defaults | lines | {"VERSION": ["0.7"]}).items()]
