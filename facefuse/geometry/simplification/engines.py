"""Simplify a mesh to several ratios, with either engine."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from facefuse.extras import import_extra
from facefuse.geometry.mesh import Mesh, weld
from facefuse.geometry.simplification import collapse


class Engine(NamedTuple):
    """A way to simplify: begin from a mesh, reduce to a number of triangles, and give a mesh back."""

    start: Callable[[Mesh], Any]
    decimate: Callable[[Any, int], Any]  # may use up the state that it is given
    mesh: Callable[[Any], Mesh]


def _to_open3d(mesh: Mesh) -> Any:
    open3d = import_extra("open3d")
    vectors = open3d.utility
    return open3d.geometry.TriangleMesh(vectors.Vector3dVector(mesh.vertices), vectors.Vector3iVector(mesh.triangles))


ENGINES = {
    "native": Engine(collapse.start, collapse.decimate, lambda state: state.mesh),
    "open3d": Engine(
        _to_open3d,
        lambda mesh, target: mesh.simplify_quadric_decimation(target),
        lambda mesh: weld(np.asarray(mesh.vertices), np.asarray(mesh.triangles)),
    ),
}


def simplify(mesh: Mesh, ratios: Sequence[float], engine: str = "native") -> list[Mesh]:
    """The mesh at each ratio, in per cent of triangles kept.

    Each is reached by halving from 100 %, so that it does not depend on which others were asked for.
    """
    start, decimate, to_mesh = ENGINES[engine]
    meshes = {100.0: mesh}
    halved = 100.0
    state = start(mesh) if min(ratios) < 100 else None

    def step(state: Any, ratio: float) -> Any:
        return decimate(state, max(round(len(mesh.triangles) * ratio / 100), 1))

    for ratio in sorted(set(ratios) - {100}, reverse=True):
        while halved / 2 >= ratio:
            halved /= 2
            state = step(state, halved)
        meshes[ratio] = to_mesh(state if ratio == halved else step(deepcopy(state), ratio))
    return [meshes[ratio] for ratio in ratios]
