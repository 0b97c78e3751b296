"""Properties of the kernels. The last test runs the others again with Numba's bounds checks on."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.geometry.mesh import weld
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration.patches import Patches
from facefuse.geometry.registration.search import find_face
from facefuse.geometry.registration.surroundings import surroundings
from facefuse.geometry.simplification.distance import distances
from facefuse.geometry.simplification.engines import simplify
from facefuse.geometry.triangulate import triangulate_grid
from tests.support import ROOT, edge_uses

CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
COORDINATES = st.floats(-30, 30, width=32) | st.sampled_from([0.0, 1.0, np.nan, np.inf, 1e11, -1e300])


@st.composite
def soups(draw):
    count = draw(st.integers(1, 25))
    vertices = draw(arrays(np.float64, (count, 3), elements=COORDINATES, fill=st.nothing()))
    return weld(
        vertices,
        draw(arrays(np.int64, (draw(st.integers(1, 60)), 3), elements=st.integers(0, count - 1), fill=st.nothing())),
    )


@given(soups(), st.floats(1, 99))
def test_any_soup_simplifies_to_a_valid_mesh(mesh, ratio):
    small = simplify(mesh, [ratio])[0]
    assert len(small.triangles) <= len(mesh.triangles)
    assert np.isfinite(small.vertices).all()
    assert set(small.triangles.ravel()) == set(range(len(small.vertices)))


@given(st.integers(0, 2**32), st.integers(8, 40), st.floats(0, 0.1), st.sampled_from([50, 25, 12.5]))
def test_a_surface_with_holes_stays_a_surface(seed, size, holes, ratio):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[size:0:-1, :size]
    mesh = triangulate_grid(
        np.dstack([x, y, np.where(rng.random(x.shape) < holes, np.nan, rng.normal(0, 0.3, x.shape))])
    )
    vertices, triangles = simplify(mesh, [ratio])[0]
    a, b, c = vertices[triangles.T]
    assert abs(len(triangles) - len(mesh.triangles) * ratio / 100) <= 2
    assert edge_uses(triangles)[1].max() <= 2
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


@given(soups(), st.integers(1, 20), st.integers(1, 20))
def test_a_pixel_lies_between_the_vertices(mesh, rows, columns):
    x, y, z = mesh.vertices.T
    image = rasterize(x, y, z[:, None], mesh.triangles, (rows, columns))
    seen, slack = image[~np.isnan(image)], 1e-6 * np.abs(z).max(initial=1)
    assert ((seen >= z.min(initial=0) - slack) & (seen <= z.max(initial=0) + slack)).all()


@given(st.integers(0, 2**32), st.integers(0, 200), st.floats(1, 80))
def test_surroundings_are_those_of_a_full_search(seed, count, radius):
    rng = np.random.default_rng(seed)
    patches = Patches(rng.normal([0, 300, -900], 30, (count, 3)), rng.normal(size=(count, 3)))
    centres = rng.normal([0, 300, -900], 30, (20, 3))
    near = np.linalg.norm(centres[:, None] - patches.points, axis=2) < radius
    found, weights, any_near = surroundings(patches, centres, radius), near * patches.areas, near.any(axis=1)
    np.testing.assert_allclose(found.vectors, near @ patches.vectors, atol=1e-3)
    means = weights[any_near] @ patches.points / weights[any_near].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found.points[any_near], means, atol=1e-2)


@given(soups())
def test_every_vertex_lies_on_its_mesh(mesh):
    assume(len(mesh.triangles))
    assert (distances(mesh.vertices, mesh) <= 1e-6 * np.abs(mesh.vertices).max()).all()


@given(soups())
def test_welding_twice_changes_nothing(mesh):
    again = weld(*mesh)
    assert np.array_equal(again.vertices, mesh.vertices) and np.array_equal(again.triangles, mesh.triangles)


@pytest.mark.parametrize("index", [-1, 3, 2**40])
def test_an_index_out_of_range_is_refused(index):
    with pytest.raises(FacefuseError, match="only 3 vertices"):
        weld(np.eye(3), np.array([[0, 1, index]]))


def test_the_search_stays_in_bounds():
    assert find_face(synthetic_scan(0, 0, 4)).fit > 0.3


@pytest.mark.skipif(not CHECKED, reason="it needs the bounds checks, which the next test turns on")
def test_a_deliberate_overrun_is_caught():
    with pytest.raises(IndexError):
        rasterize(np.zeros(3), np.zeros(3), np.zeros((3, 1)), np.array([[0, 1, 3]], np.int32), (2, 2))


@pytest.mark.skipif(CHECKED, reason="this is that run")
def test_all_of_these_with_bounds_checks(tmp_path):
    # Numba's cache ignores the switch, so this run gets a cache of its own.
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", __file__], cwd=ROOT, env=env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
    assert "test_a_deliberate_overrun_is_caught PASSED" in run.stdout
