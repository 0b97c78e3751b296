"""How far a simplified mesh lies from the original."""

import numpy as np

from facefuse.geometry.mesh import Mesh

_SAMPLES, _NEIGHBOURS = 300, 12


def rms_distance(original: Mesh, simplified: Mesh) -> float:
    """From a sample of the original's vertices to the nearest of the simplified triangles around each."""
    from scipy.spatial import KDTree
    from trimesh.triangles import closest_point

    points = original.vertices[np.linspace(0, len(original.vertices) - 1, _SAMPLES).astype(int)]
    corners = simplified.vertices[simplified.triangles]
    centres = KDTree((corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3, balanced_tree=False)
    _, near = centres.query(points, k=range(1, min(_NEIGHBOURS, len(corners)) + 1))
    queries = np.repeat(points, near.shape[1], axis=0)
    with np.errstate(all="ignore"):
        squares = ((closest_point(corners[near.ravel()], queries) - queries) ** 2).sum(axis=1)
    return float(np.sqrt(np.nanmean(np.fmin.reduce(squares.reshape(near.shape), axis=1))))
