"""glTF, as text with its data embedded (`.gltf`) or in binary (`.glb`)."""

import io
import json
import struct
from typing import Any, BinaryIO

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import check_counts, load_with_trimesh


def read_glb(file: BinaryIO) -> Mesh:
    """All the meshes of a binary scene. References to other files are refused."""
    magic, _, length, json_length, _ = struct.unpack("<4s4I", file.read(20))
    if magic != b"glTF" or length > file.seek(0, io.SEEK_END):
        raise FacefuseError("it is not a whole GLB file")
    limits.check(json_length, limits.UNPACKED_BYTES // 10, "bytes of JSON")
    file.seek(20)
    _check_scene(json.loads(file.read(json_length)))
    file.seek(0)
    return load_with_trimesh(file, "glb", skip_materials=True)


def read_gltf(file: BinaryIO) -> Mesh:
    """All the meshes of a scene in JSON. References to other files are refused."""
    limits.check(file.seek(0, io.SEEK_END), limits.UNPACKED_BYTES, "bytes of JSON")
    file.seek(0)
    scene = json.loads(file.read())
    _check_scene(scene)
    return load_with_trimesh(io.BytesIO(json.dumps(scene).encode()), "gltf", skip_materials=True)


def _check_scene(scene: dict[str, Any]) -> None:
    if any(not buffer.get("uri", "data:").startswith("data:") for buffer in scene.get("buffers", ())):
        raise FacefuseError(
            "it keeps its mesh in another file, and such references are never followed; export it as one GLB file"
        )
    if compression := [name for name in scene.get("extensionsRequired", ()) if "compression" in name]:
        raise FacefuseError(f"it is packed with {compression[0]}; export it without mesh compression")
    check_counts(0, sum(accessor["count"] for accessor in scene.get("accessors", ())) // 6)
