"""Binary glTF, `.glb`."""

import io
import json
import struct
from typing import BinaryIO

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import check_counts, load_with_trimesh


def read_glb(file: BinaryIO) -> Mesh:
    """All the meshes of the scene. References to other files are refused."""
    magic, _, length, json_length, _ = struct.unpack("<4s4I", file.read(20))
    if magic != b"glTF" or length > file.seek(0, io.SEEK_END):
        raise FacefuseError("it is not a whole GLB file")
    limits.check(json_length, limits.UNPACKED_BYTES // 10, "bytes of JSON")
    file.seek(20)
    contents = json.loads(file.read(json_length))
    if any(not buffer.get("uri", "data:").startswith("data:") for buffer in contents.get("buffers", ())):
        raise FacefuseError("it keeps its mesh in another file, and such references are never followed")
    if compression := [name for name in contents.get("extensionsRequired", ()) if "compression" in name]:
        raise FacefuseError(f"it is packed with {compression[0]}; export it without mesh compression")
    check_counts(0, sum(accessor["count"] for accessor in contents.get("accessors", ())) // 6)
    file.seek(0)
    return load_with_trimesh(file, "glb", skip_materials=True)
