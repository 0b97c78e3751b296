"""The formats that trimesh reads, with the checks that it leaves out, and PLY output."""

import io
import json
import re
import struct
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh, check_indices
from facefuse.io import limits

_HEAD_BYTES = 1 << 16


def read_ply(file: BinaryIO) -> Mesh:
    from trimesh.exchange.ply import load_ply

    header, end, _ = file.read(_HEAD_BYTES).partition(b"end_header")
    if not end or b"ply" not in header[:8].lower():
        raise FacefuseError("it has no PLY header")
    counts = {name: int(count) for name, count in re.findall(rb"^element +(\w+) +(\d+)", header, re.MULTILINE)}
    vertices, faces = counts.get(b"vertex", 0), counts.get(b"face", 0)
    _check_counts(vertices, faces)
    if b"format ascii" in header:
        held, promised = _count(file, b"\n") - header.count(b"\n"), sum(counts.values())
        if held < promised:
            raise FacefuseError(f"its header promises {promised:,} lines of data, but it holds {held:,}")
    file.seek(0)
    loaded = load_ply(file, fix_texture=False, skip_materials=True)
    return _as_promised(join([(loaded.get("vertices", ()), loaded.get("faces"))]), vertices, faces)


def read_off(file: BinaryIO) -> Mesh:
    header = re.search(rb"OFF\s*(\d+)\s+(\d+)", re.sub(rb"#.*", b"", file.read(_HEAD_BYTES)))
    if not header:
        raise FacefuseError("it has no OFF header")
    vertices, faces = int(header[1]), int(header[2])
    _check_counts(vertices, faces)
    return _as_promised(_load(_as_text(file), "off"), vertices, faces)


def read_obj(file: BinaryIO) -> Mesh:
    """Only the `v` and `f` lines reach trimesh, so that no texture, material or group can split the surface."""
    _check_counts(_count(file, b"\nv "), _count(file, b"\nf "))
    lines = re.findall(r"^ *([vf] [^#\n]*)", _as_text(file).getvalue().replace("\\\n", " "), re.MULTILINE)
    vertices = [line for line in lines if line[0] == "v"]
    faces = re.sub(r"/\S*", "", "\n".join(line for line in lines if line[0] == "f"))
    if re.search(r" 0\b", faces):
        raise FacefuseError("a face uses vertex 0, but OBJ counts vertices from 1")
    if "-" in faces:
        # A negative index counts back from its own line, where trimesh would count from the end of the file.
        counts = np.cumsum([line[0] == "v" for line in lines])[[line[0] == "f" for line in lines]].tolist()
        corners = ([int(word) for word in face.split()[1:]] for face in faces.split("\n"))
        absolute = (
            [index if index > 0 else max(count + 1 + index, 0) or 2**31 for index in face]
            for face, count in zip(corners, counts, strict=True)
        )
        faces = "\n".join(" ".join(["f", *map(str, face)]) for face in absolute)
    if re.search(r"^f(?: +\S+){0,2} *$", faces, re.MULTILINE) or (vertices and len(vertices[-1].split()) < 4):
        raise FacefuseError("it has a line that is cut short")
    return _load(io.StringIO("\n".join([*vertices, faces, ""])), "obj", skip_materials=True)


def read_stl(file: BinaryIO) -> Mesh:
    head = file.read(512)
    if b"\0" not in head and head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(b"solid"):
        _check_counts(0, _count(file, b"endfacet"))
        text = _as_text(file).getvalue()
        if "endsolid" not in text[-300:].lower():
            raise FacefuseError("it ends before its 'endsolid' line")
        return _load(io.BytesIO(text.encode()), "stl")
    promised, held = int.from_bytes(head[80:84], "little"), max(file.seek(0, io.SEEK_END) - 84, 0) // 50
    if promised != held or len(head) < 84:
        raise FacefuseError(f"read as binary STL, its header promises {promised:,} triangles, but it holds {held:,}")
    _check_counts(0, promised)
    file.seek(0)
    return _load(io.BytesIO(file.read(84 + 50 * held)), "stl")


def read_glb(file: BinaryIO) -> Mesh:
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
    _check_counts(0, sum(accessor["count"] for accessor in contents.get("accessors", ())) // 6)
    file.seek(0)
    return _load(file, "glb", skip_materials=True)


def read_xyz(file: BinaryIO) -> Mesh:
    _check_counts(_count(file, b"\n"), 0)
    # Exporters start with comments, column names or the number of points.
    rows = re.sub(r"\A(?:[ \t]*(?:[#/\"A-Za-z].*|\d*)[ \t]*\n)+", "", _as_text(file).getvalue())
    return _load(io.StringIO(rows), "xyz")


def ply_bytes(mesh: Mesh) -> bytes:
    import trimesh

    return bytes(trimesh.exchange.ply.export_ply(trimesh.Trimesh(*mesh, process=False)))


def join(parts: Iterable[tuple[Any, Any]]) -> Mesh:
    """One mesh from (vertices, polygons) pairs. Loose points count only where no part has a surface."""
    vertices: list[Floats] = [np.empty((0, 3))]
    triangles: list[Ints] = [np.empty((0, 3), np.int32)]
    offset = count = 0
    for points, polygons in parts:
        vertices.append(np.asarray(points, np.float64).reshape(-1, 3))
        if polygons is not None and len(polygons):
            polygons = np.column_stack([*np.transpose(polygons)])  # packed rows are slow to copy one by one
            check_indices(polygons, len(points))
            fans = [[0, corner - 1, corner] for corner in range(2, polygons.shape[1])]
            triangles.append(
                (polygons if len(fans) == 1 else polygons[:, fans]).reshape(-1, 3).astype(np.int32, copy=False) + offset
            )
            count += len(triangles[-1])
        offset += len(points)
        limits.check(offset, 3 * limits.TRIANGLES, "corners")
        _check_counts(0, count)
    return Mesh(np.concatenate(vertices), np.concatenate(triangles))


def _load(file: Any, file_type: str, **options: Any) -> Mesh:
    import trimesh

    # A stream with no name gives trimesh no folder in which to follow a reference.
    stream = file if isinstance(file, io.StringIO) else io.BytesIO(file.read())
    scene = trimesh.load_scene(stream, file_type=file_type, process=False, **options)
    placed = ((matrix, scene.geometry[name]) for matrix, name in map(scene.graph.get, scene.graph.nodes_geometry))
    return join(
        (trimesh.transform_points(part.vertices, matrix), getattr(part, "faces", None)) for matrix, part in placed
    )


def _as_text(file: BinaryIO) -> io.StringIO:
    """Only comments and names can be anything but ASCII, and they do not matter."""
    file.seek(0)
    return io.StringIO(file.read().decode("utf-8-sig", "replace").replace("\t", " "), newline=None)


def _count(file: BinaryIO, mark: bytes) -> int:
    file.seek(0)
    return sum(block.count(mark) for block in iter(lambda: file.read(1 << 22), b""))


def _check_counts(vertices: int, triangles: int) -> None:
    limits.check(vertices, limits.VERTICES, "vertices")
    limits.check(triangles, limits.TRIANGLES, "triangles")


def _as_promised(mesh: Mesh, vertices: int, faces: int) -> Mesh:
    if len(mesh.vertices) < vertices or len(mesh.triangles) < faces:
        raise FacefuseError("it holds fewer vertices or faces than its header promises")
    return mesh
