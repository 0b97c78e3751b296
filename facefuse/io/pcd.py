"""Point Cloud Library files, through Open3D."""

import re
import tempfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facefuse.errors import FacefuseError, OwnFailureError
from facefuse.extras import import_extra
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits


def read_pcd(file: BinaryIO) -> Mesh:
    """A point cloud, in text or binary. Open3D reads only from a path, so it gets a temporary copy."""
    header = re.search(rb"^POINTS +(\d+)\s+DATA +(\w+)\s*?\n", file.read(4096), re.MULTILINE)
    if not header:
        raise FacefuseError("it has no PCD header")
    count = int(header[1])
    limits.check(count, limits.VERTICES, "points")
    try:
        open3d = import_extra("open3d")
    except FacefuseError as error:
        raise OwnFailureError(str(error)) from error
    file.seek(0)
    data = file.read()
    quiet = open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error)
    try:
        with tempfile.TemporaryDirectory() as folder, quiet:
            path = Path(folder, "scan.pcd")
            path.write_bytes(data)
            points = np.array(open3d.io.read_point_cloud(str(path)).points)
    except OSError as error:
        raise OwnFailureError(
            f"Cannot make a temporary copy of a PCD scan: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error
    # Open3D makes up the points that a text file lacks.
    held = data[header.end() :].strip().count(b"\n") + 1 if header[2] == b"ascii" else len(points)
    if min(held, len(points)) < count:
        raise FacefuseError(f"it holds fewer than the {count:,} points that its header promises")
    return Mesh(points, np.empty((0, 3), np.int32))
