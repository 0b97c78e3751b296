"""The object file format, `.off`."""

import re
from typing import BinaryIO

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import HEAD_BYTES, as_promised, as_text, check_counts, load_with_trimesh


def read_off(file: BinaryIO) -> Mesh:
    """A mesh, checked against the counts in its header."""
    header = re.search(rb"OFF\s*(\d+)\s+(\d+)", re.sub(rb"#.*", b"", file.read(HEAD_BYTES)))
    if not header:
        raise FacefuseError("it has no OFF header")
    vertices, faces = int(header[1]), int(header[2])
    check_counts(vertices, faces)
    return as_promised(load_with_trimesh(as_text(file), "off"), vertices, faces)
