"""The stereolithography format, `.stl`."""

import io
from typing import BinaryIO

from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io.meshes import as_text, check_counts, count_marks, load_with_trimesh


def read_stl(file: BinaryIO) -> Mesh:
    """Loose triangles, in text or binary."""
    head = file.read(512)
    if b"\0" not in head and head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(b"solid"):
        check_counts(0, count_marks(file, b"endfacet"))
        text = as_text(file).getvalue()
        if "endsolid" not in text[-300:].lower():
            raise FacefuseError("it ends before its 'endsolid' line")
        return load_with_trimesh(io.BytesIO(text.encode()), "stl")
    promised, held = int.from_bytes(head[80:84], "little"), max(file.seek(0, io.SEEK_END) - 84, 0) // 50
    if promised != held or len(head) < 84:
        raise FacefuseError(f"read as binary STL, its header promises {promised:,} triangles, but it holds {held:,}")
    check_counts(0, promised)
    file.seek(0)
    return load_with_trimesh(io.BytesIO(file.read(84 + 50 * held)), "stl")
