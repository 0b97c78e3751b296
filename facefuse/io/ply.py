"""The Stanford polygon format, `.ply`."""

import re
from typing import BinaryIO

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import HEAD_BYTES, as_promised, check_counts, count_marks, join


def read_ply(file: BinaryIO) -> Mesh:
    """A mesh or a point cloud, in text or binary."""
    from trimesh.exchange.ply import load_ply

    header, end, _ = file.read(HEAD_BYTES).partition(b"end_header")
    if not end or b"ply" not in header[:8].lower():
        raise FacefuseError("it has no PLY header")
    counts = {name: int(count) for name, count in re.findall(rb"^element +(\w+) +(\d+)", header, re.MULTILINE)}
    vertices, faces = counts.get(b"vertex", 0), counts.get(b"face", 0)
    check_counts(vertices, faces)
    if b"format ascii" in header:
        held, promised = count_marks(file, b"\n") - header.count(b"\n"), sum(counts.values())
        if held < promised:
            raise FacefuseError(f"its header promises {promised:,} lines of data, but it holds {held:,}")
    file.seek(0)
    loaded = load_ply(file, fix_texture=False, skip_materials=True)
    return as_promised(join([(loaded.get("vertices", ()), loaded.get("faces"))]), vertices, faces)
