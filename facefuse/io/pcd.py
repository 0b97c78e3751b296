"""Point Cloud Library files, through Open3D."""

import re
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.extras import import_extra
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits


def read_pcd(file: BinaryIO) -> Mesh:
    header = re.search(rb"^POINTS +(\d+)\s+DATA +(\w+)\s*?\n", file.read(4096), re.MULTILINE)
    if not header:
        raise FacefuseError("it has no PCD header")
    count = int(header[1])
    limits.check(count, limits.VERTICES, "points")
    open3d = import_extra("open3d")
    file.seek(0)
    data = file.read()
    quiet = open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error)
    with tempfile.TemporaryDirectory() as folder, quiet:
        path = Path(folder, "scan.pcd")
        path.write_bytes(data)
        points = np.array(open3d.io.read_point_cloud(str(path)).points)
    # Open3D makes up the points that a text file lacks.
    held = data[header.end() :].strip().count(b"\n") + 1 if header[2] == b"ascii" else len(points)
    if min(held, len(points)) < count:
        raise FacefuseError(f"it holds fewer than the {count:,} points that its header promises")
    return Mesh(points, np.empty((0, 3), np.int32))
