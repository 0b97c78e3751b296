"""glTF, as text with its data embedded (`.gltf`) or in binary (`.glb`)."""

import base64
import io
import json
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh, check_indices
from facefuse.io import limits
from facefuse.io.meshes import check_counts, join
from facefuse.io.paint import PaintedMesh, Texture, as_shades, join_painted
from facefuse.io.side_files import SideFile, SideFiles

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6

Json = dict[str, Any]


def read_gltf(file: BinaryIO) -> Mesh:
    """All the meshes of a scene, each in its place. A mesh in another file is refused."""
    return join(mesh for _, mesh in _Scene(file).primitives())


def gltf_paint(file: BinaryIO) -> PaintedMesh:
    """The same with their colours and texture coordinates. A material goes by its number."""
    scene = _Scene(file)
    return join_painted(scene.painted(primitive, mesh) for primitive, mesh in scene.primitives())


def gltf_textures(file: BinaryIO, files: SideFiles) -> dict[str, Texture]:
    """The base colour texture of each material that has one."""
    scene = _Scene(file)
    images: dict[int, SideFile] = {}
    textures = {}
    for number, material in enumerate(scene.json.get("materials", ())):
        if use := _base_colour(material):
            texture = scene.json["textures"][use["index"]]
            source = texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")
            if source is not None:
                images[source] = images.get(source) or scene.image(source, files)
                textures[str(number)] = Texture(images[source])
    return textures


class _Scene:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if file.read(4) == b"glTF":
            _, length, json_length, _ = struct.unpack("<4I", file.read(16))
            if length > size:
                raise FacefuseError("it is not a whole GLB file")
            limits.check(json_length, limits.UNPACKED_BYTES // 10, "bytes of JSON")
            self.json: Json = json.loads(file.read(json_length))
        else:
            limits.check(size, limits.UNPACKED_BYTES, "bytes of JSON")
            file.seek(0)
            self.json = json.loads(file.read())
        if any(not buffer.get("uri", "data:").startswith("data:") for buffer in self.json.get("buffers", ())):
            raise FacefuseError(
                "it keeps its mesh in another file, and such references are never followed; export it as one GLB file"
            )
        if compression := [name for name in self.json.get("extensionsRequired", ()) if "compression" in name]:
            raise FacefuseError(f"it is packed with {compression[0]}; export it without mesh compression")
        check_counts(0, sum(accessor["count"] for accessor in self.json.get("accessors", ())) // 6)

    def primitives(self) -> Iterator[tuple[Json, Mesh]]:
        """Each part of each mesh of the default scene, in its place."""
        scene = (self.json.get("scenes") or [{}])[self.json.get("scene", 0)]
        waiting = [(number, np.eye(4)) for number in reversed(scene.get("nodes", ()))]
        seen = set()
        while waiting:
            number, above = waiting.pop()
            if number in seen:  # a node has one parent, so only a damaged file leads back to it
                continue
            seen.add(number)
            node = self.json["nodes"][number]
            matrix = above @ _matrix(node)
            waiting += [(child, matrix) for child in reversed(node.get("children", ()))]
            for primitive in self.json["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
                vertices = self._array(primitive["attributes"]["POSITION"]).astype(np.float64)
                if not np.array_equal(matrix, np.eye(4)):
                    vertices = vertices @ matrix[:3, :3].T + matrix[:3, 3]
                yield primitive, Mesh(vertices, self._triangles(primitive, len(vertices)))

    def painted(self, primitive: Json, mesh: Mesh) -> PaintedMesh:
        """A part with its colours and texture coordinates."""
        attributes, colours, uv = primitive["attributes"], None, None
        if "COLOR_0" in attributes:
            colours = as_shades(self._array(attributes["COLOR_0"])[:, :3])
        use = _base_colour(self.json["materials"][primitive["material"]]) if "material" in primitive else {}
        move = use.get("extensions", {}).get("KHR_texture_transform", {})
        if (name := f"TEXCOORD_{move.get('texCoord', use.get('texCoord', 0))}") in attributes:
            cos, sin = np.cos(move.get("rotation", 0)), np.sin(move.get("rotation", 0))
            from_top = (self._array(attributes[name]) * move.get("scale", 1)) @ [[cos, -sin], [sin, cos]]
            uv = ((from_top + move.get("offset", 0)) * [1, -1] + [0, 1])[mesh.triangles]
        return PaintedMesh(mesh, colours, uv, [str(primitive.get("material"))])

    def image(self, number: int, files: SideFiles) -> SideFile:
        """A picture that the file embeds or refers to."""
        image = self.json["images"][number]
        if "bufferView" in image:
            return SideFile(f"number {number + 1}", data=bytes(self._view(image["bufferView"])))
        if image["uri"].startswith("data:"):
            return SideFile(f"number {number + 1}", data=_embedded(image["uri"]))
        return files.referred(unquote(image["uri"]))

    @cached_property
    def _buffers(self) -> list[bytes]:
        """One with no address is the next chunk of a GLB file."""
        return [_embedded(each["uri"]) if "uri" in each else self._next_chunk() for each in self.json["buffers"]]

    def _next_chunk(self) -> bytes:
        length, _ = struct.unpack("<2I", self._file.read(8))
        limits.check(length, limits.FILE_BYTES, "bytes")
        return self._file.read(length)

    def _view(self, number: int) -> memoryview:
        view = self.json["bufferViews"][number]
        return memoryview(self._buffers[view["buffer"]])[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _array(self, number: int) -> np.ndarray:
        """(count, width) values. NumPy checks that they lie within their view."""
        accessor = self.json["accessors"][number]
        dtype, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        stride = self.json["bufferViews"][accessor["bufferView"]].get("byteStride") or width * dtype.itemsize
        data = self._view(accessor["bufferView"])[accessor.get("byteOffset", 0) :]
        if not len(data) and accessor["count"]:
            raise FacefuseError("it is not a whole glTF file")
        values = np.ndarray((accessor["count"], width), dtype, data, strides=(stride, dtype.itemsize))
        return values / np.iinfo(dtype).max if accessor.get("normalized") and dtype.kind in "iu" else values

    def _triangles(self, primitive: Json, vertex_count: int) -> Ints:
        mode = primitive.get("mode", _TRIANGLES)
        if mode not in (_TRIANGLES, _STRIP, _FAN):
            return np.empty((0, 3), np.int32)
        indices = self._array(primitive["indices"]).ravel() if "indices" in primitive else np.arange(vertex_count)
        check_indices(indices, vertex_count)
        if mode == _TRIANGLES:
            return indices.reshape(-1, 3).astype(np.int32)
        firsts = indices[:-2] if mode == _STRIP else np.repeat(indices[:1], len(indices[2:]))
        triangles = np.column_stack([firsts, indices[1:-1], indices[2:]]).astype(np.int32)
        if mode == _STRIP:
            triangles[1::2] = triangles[1::2, ::-1]
        return triangles


def _embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])


def _base_colour(material: Json) -> Json:
    """How a material uses its colour texture. It is empty if there is none."""
    older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
    base = material.get("pbrMetallicRoughness", {}).get("baseColorTexture")
    return dict(base or older.get("diffuseTexture") or material.get("emissiveTexture", {}))


def _matrix(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    quaternion = np.array(node.get("rotation", (0, 0, 0, 1)), float)
    *axis, real = quaternion / (np.linalg.norm(quaternion) or 1)
    cross = np.cross(np.eye(3), axis)
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * real * cross + 2 * cross @ cross) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix
