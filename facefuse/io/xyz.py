"""Points as lines of text, `.xyz`."""

import io
import re
from typing import BinaryIO

from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import as_text, check_counts, count_marks, load_with_trimesh


def read_xyz(file: BinaryIO) -> Mesh:
    """A point cloud, from the first three numbers of each line."""
    check_counts(count_marks(file, b"\n"), 0)
    # Exporters start with comments, column names or the number of points.
    rows = re.sub(r"\A(?:[ \t]*(?:[#/\"A-Za-z].*|\d*)[ \t]*\n)+", "", as_text(file).getvalue())
    return load_with_trimesh(io.StringIO(rows), "xyz")
