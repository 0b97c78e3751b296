"""The surfaces in a VRML 1 or 2 file. Other nodes, such as those that inline another file, are passed over."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh, check_indices
from facefuse.io import limits
from facefuse.io.meshes import fan_corners, join
from facefuse.io.paint import PaintedMesh, Texture, as_shades, join_painted
from facefuse.io.side_files import SideFiles
from facefuse.io.text import parse_numbers

_STRINGS_AND_COMMENTS = re.compile(rb'"(?:[^"\\]|\\.)*+"|#[^\r\n]*')
# A whole run of numbers is one token, so that Python never loops over them.
_TOKEN = re.compile(rb"(?P<numbers>[-+.\d][-+.\d\s,eE]*(?![A-Za-z]))|[{}]|[^\s,{}\[\]]+")
_MOST_NODES = 100_000
_MOVES = {b"Transform", b"MatrixTransform", b"Translation", b"Rotation", b"Scale"}


@dataclass
class _Node:
    kind: bytes
    fields: dict[bytes, bytes] = field(default_factory=dict)
    children: list["_Node"] = field(default_factory=list)

    def numbers(self, name: bytes, default: tuple[float, ...] = ()) -> Floats:
        values = parse_numbers(self.fields[name]) if name in self.fields else np.array(default, float)
        if default and len(values) != len(default):
            raise FacefuseError(f"a '{name.decode()}' has {len(values)} numbers, not {len(default)}")
        return values

    @cached_property
    def points(self) -> Floats:
        """Several face sets may share them."""
        return self.numbers(b"point")

    def child(self, kind: bytes) -> "_Node | None":
        return next((child for child in self.children if child.kind == kind), None)


@dataclass
class _State:
    """What a node leaves for the face sets inside it or, in VRML 1, after it."""

    matrix: Floats
    coordinates: _Node | None = None
    texture: _Node | None = None
    texture_coordinates: _Node | None = None


def read_vrml(file: BinaryIO) -> Mesh:
    """Every face set and point set, in its place, as one mesh."""
    return join(_mesh(node, state) for node, state in _sets_in(file))


def vrml_paint(file: BinaryIO) -> PaintedMesh | None:
    """The same with their colours and texture coordinates. A material goes by the address of its texture."""
    text = file.read()
    if b"Texture" not in text and not re.search(rb"Color\s*\{", text):
        return None
    return join_painted(_painted(node, state) for node, state in _sets_in(file))


def vrml_textures(file: BinaryIO, files: SideFiles) -> dict[str, Texture]:
    """The texture of each face set, by its address."""
    if b"Texture" not in file.read():
        return {}
    addresses = (_address(state.texture) for _, state in _sets_in(file))
    return {address: Texture(files.referred(address)) for address in addresses if address}


def _sets_in(file: BinaryIO) -> Iterator[tuple[_Node, _State]]:
    file.seek(0)
    version = re.search(rb"#VRML +V([12])", file.read(32))
    if not version:
        raise FacefuseError("it does not start with '#VRML V1.0' or '#VRML V2.0'")
    file.seek(0)
    root = _parse(_STRINGS_AND_COMMENTS.sub(_as_word, file.read()))
    visits = iter(range(_MOST_NODES))
    return _surfaces(root, _State(np.eye(4)), version[1] == b"1", visits, 0)


def _as_word(found: re.Match[bytes]) -> bytes:
    """A comment is dropped. A string is written in hexadecimal, so that nothing in it can pass for VRML."""
    return b" " if found[0].startswith(b"#") else b' "' + found[0][1:-1].hex().encode() + b" "


def _address(texture: _Node | None) -> str:
    word = texture.fields.get(b"url", texture.fields.get(b"filename", b"")) if texture else b""
    return os.fsdecode(bytes.fromhex(word[1:].decode())).strip() if word.startswith(b'"') else ""


def _mesh(node: _Node, state: _State) -> Mesh:
    points = state.coordinates.points if state.coordinates else np.empty(0)
    if len(points) % 3:
        raise FacefuseError("a list of points does not hold three numbers a point")
    indices = _indices(node, b"coordIndex")
    triangles = indices[_fan_corners(indices)]
    check_indices(triangles, len(points) // 3)
    return Mesh(points.reshape(-1, 3) @ state.matrix[:3, :3].T + state.matrix[:3, 3], triangles)


def _painted(node: _Node, state: _State) -> PaintedMesh:
    mesh, colours, uv = _mesh(node, state), None, None
    indices = _indices(node, b"coordIndex")
    corners = _fan_corners(indices)
    if state.texture_coordinates and len(pairs := state.texture_coordinates.points.reshape(-1, 2)):
        own = _indices(node, b"texCoordIndex" if b"texCoordIndex" in node.fields else b"textureCoordIndex")
        uv = pairs[own[corners] if (own >= 0).any() else mesh.triangles]
    if (palette := node.child(b"Color")) and len(levels := palette.numbers(b"color").reshape(-1, 3)):
        own = _indices(node, b"colorIndex")
        colours = np.full((len(mesh.vertices), 3), np.nan)
        if node.fields.get(b"colorPerVertex") == b"FALSE":
            faces = np.cumsum(indices < 0)[corners]
            colours[mesh.triangles] = as_shades(levels)[own[faces] if len(own) else faces]
        elif len(own):
            colours[mesh.triangles] = as_shades(levels)[own[corners]]
        else:
            colours[: len(levels)] = as_shades(levels)[: len(colours)]
    return PaintedMesh(mesh, colours, uv, [_address(state.texture)])


def _parse(text: bytes) -> _Node:
    stack = [_Node(b"Separator")]
    named: dict[bytes, _Node] = {}
    before = word = name = b""
    for count, token in enumerate(_TOKEN.finditer(text)):
        limits.check(count, 10 * _MOST_NODES, "words")
        if word == b"DEF":
            name = token[0]
        elif word == b"USE":
            if token[0] not in named:
                raise FacefuseError("it has a USE of a node that no DEF has named")
            stack[-1].children.append(named[token[0]])
        elif token["numbers"] or token[0].startswith(b'"') or token[0] == b"FALSE":
            stack[-1].fields[word] = token[0]
        elif token[0] == b"{":
            node = _Node(word)
            if before == name:
                named[name] = node
            stack[-1].children.append(node)
            stack.append(node)
            limits.check(len(stack), 4 * limits.NESTING, "levels of nesting")
        elif token[0] == b"}":
            if len(stack) == 1:
                raise FacefuseError("it has a '}' with no '{'")
            stack.pop()
        before, word = word, token[0]
    if len(stack) > 1:
        raise FacefuseError("it ends inside a node")
    return stack[0]


def _surfaces(
    node: _Node, state: _State, version_1: bool, visits: Iterator[int], depth: int
) -> Iterator[tuple[_Node, _State]]:
    limits.check(next(visits, _MOST_NODES + 1), _MOST_NODES, "nodes")
    limits.check(depth, 4 * limits.NESTING, "levels of nesting")
    if node.kind == b"Separator" or (not version_1 and node.kind not in (b"Coordinate", b"TextureCoordinate")):
        state = replace(state)
    if node.kind in _MOVES:
        state.matrix = state.matrix @ _matrix(node)
    if node.kind in (b"Coordinate", b"Coordinate3"):
        state.coordinates = node
    elif node.kind in (b"TextureCoordinate", b"TextureCoordinate2"):
        state.texture_coordinates = node
    elif node.kind == b"Texture2":
        state.texture = node
    elif appearance := node.child(b"Appearance"):
        state.texture = appearance.child(b"ImageTexture")
    children = node.children
    if node.kind == b"LOD":
        children = children[:1]
    elif node.kind == b"Switch":
        choice = node.numbers(b"whichChild" if version_1 else b"whichChoice", (-1,))[0]
        children = [child for index, child in enumerate(children) if choice in (index, -3)]
    for child in children:
        yield from _surfaces(child, state, version_1, visits, depth + 1)
    if node.kind in (b"IndexedFaceSet", b"PointSet"):
        yield node, replace(state)


def _matrix(node: _Node) -> Floats:
    if node.kind == b"MatrixTransform":
        return node.numbers(b"matrix", tuple(np.eye(4).ravel())).reshape(4, 4).T

    def turn(name: bytes) -> Floats:
        *axis, angle = node.numbers(name, (0, 0, 1, 0))
        cross = np.cross(np.eye(3), np.array(axis) / (np.linalg.norm(axis) or 1))
        return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross

    scale = node.numbers(b"scaleFactor" if b"scaleFactor" in node.fields else b"scale", (1, 1, 1))
    along, centre = turn(b"scaleOrientation"), node.numbers(b"center", (0, 0, 0))
    matrix = np.eye(4)
    matrix[:3, :3] = turn(b"rotation") @ along @ np.diag(scale) @ along.T
    matrix[:3, 3] = node.numbers(b"translation", (0, 0, 0)) + centre - matrix[:3, :3] @ centre
    return matrix


def _indices(node: _Node, name: bytes) -> Ints:
    try:
        indices = parse_numbers(node.fields.get(name, b""), np.int64)
    except FacefuseError:  # some writers print whole numbers with a decimal point
        indices = node.numbers(name)
    if not ((indices >= -1) & (indices < 2**31) & (indices == np.floor(indices))).all():
        raise FacefuseError(f"a {name.decode()} holds a number that is not an index")
    return indices.astype(np.int64)


def _fan_corners(indices: Ints) -> Ints:
    """(triangles, 3) places in a list of polygons that each end with -1."""
    ends = np.append(np.flatnonzero(indices < 0), len(indices))
    starts = np.append(0, ends[:-1] + 1)
    return fan_corners(ends - starts, starts)
