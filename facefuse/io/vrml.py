"""The surfaces in a VRML 1 or 2 file. Other nodes, and references to other files, are passed over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import Mesh
from facefuse.io import limits
from facefuse.io.meshes import join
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


@dataclass
class _State:
    """What a VRML 1 node leaves for the nodes after it."""

    matrix: Floats
    points: Floats


def read_vrml(file: BinaryIO) -> Mesh:
    """Every face set and point set, in its place, as one mesh."""
    version = re.search(rb"#VRML +V([12])", file.read(32))
    if not version:
        raise FacefuseError("it does not start with '#VRML V1.0' or '#VRML V2.0'")
    file.seek(0)
    root = _parse(_STRINGS_AND_COMMENTS.sub(b" ", file.read()))
    visits = iter(range(_MOST_NODES))
    return join(_surfaces(root, _State(np.eye(4), np.empty((0, 3))), version[1] == b"1", visits, 0))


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
        elif token["numbers"]:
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
) -> Iterator[tuple[Floats, Ints | None]]:
    limits.check(next(visits, _MOST_NODES + 1), _MOST_NODES, "nodes")
    limits.check(depth, 4 * limits.NESTING, "levels of nesting")
    if node.kind == b"Separator" or (not version_1 and node.kind != b"Coordinate"):
        state = _State(state.matrix, state.points)
    if node.kind in _MOVES:
        state.matrix = state.matrix @ _matrix(node)
    if node.kind in (b"Coordinate", b"Coordinate3"):
        points = node.numbers(b"point")
        if len(points) % 3:
            raise FacefuseError("a list of points does not hold three numbers a point")
        state.points = points.reshape(-1, 3)
    children = node.children
    if node.kind == b"LOD":
        children = children[:1]
    elif node.kind == b"Switch":
        choice = node.numbers(b"whichChild" if version_1 else b"whichChoice", (-1,))[0]
        children = [child for index, child in enumerate(children) if choice in (index, -3)]
    for child in children:
        yield from _surfaces(child, state, version_1, visits, depth + 1)
    if node.kind in (b"IndexedFaceSet", b"PointSet"):
        placed = state.points @ state.matrix[:3, :3].T + state.matrix[:3, 3]
        yield placed, _fan_triangles(node.numbers(b"coordIndex"))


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


def _fan_triangles(numbers: Floats) -> Ints:
    """Triangles from polygons that each end with -1."""
    if not ((numbers >= -1) & (numbers < 2**31) & (numbers == np.floor(numbers))).all():
        raise FacefuseError("a coordIndex holds a number that is not an index")
    indices = numbers.astype(np.int64)
    position = np.arange(len(indices))
    start = np.maximum.accumulate(np.where(indices < 0, position + 1, 0))
    last = position[position >= start + 2]
    return np.column_stack([indices[start[last]], indices[last - 1], indices[last]])
