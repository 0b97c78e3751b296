import numpy as np
import pytest

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.geometry import head
from facefuse.geometry.grid import Grid
from facefuse.geometry.images import IMAGE_KINDS, View, principal_curvatures
from facefuse.geometry.mesh import Mesh, submesh, triangles_among
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.template import mean_mesh
from facefuse.geometry.triangulate import triangulate_grid

GRID = Grid(2.0, (40.0, 40.0))


@pytest.mark.parametrize(
    ("surface", "expected"),
    [
        (lambda x, y: np.sqrt(80**2 - x**2 - y**2), (1 / 80, 1 / 80)),
        (lambda x, y: -np.sqrt(80**2 - x**2 - y**2), (-1 / 80, -1 / 80)),
        (lambda x, y: np.sqrt(60**2 - x**2), (1 / 60, 0)),
    ],
    ids=["cap", "cup", "cylinder"],
)
def test_curvatures_of_known_surfaces(surface, expected):
    x, y = GRID.xy
    for image, value in zip(principal_curvatures(surface(x, y - 12), GRID, 3.0), expected, strict=True):
        np.testing.assert_allclose(image[10:-10, 10:-10], value, atol=4e-4)


def test_curvatures_of_a_saddle():
    x, y = GRID.xy
    larger, smaller = principal_curvatures(x * (y - 12) / 50, GRID, 3.0)
    assert (larger[21, 21], smaller[21, 21]) == pytest.approx((0.02, -0.02), abs=2e-4)


def test_depth_agrees_with_ray_casting():
    scene = pytest.importorskip("open3d").t.geometry.RaycastingScene()
    scan = synthetic_scan(0, 0, 3)
    mesh, (x, y) = crop(scan, find_face(scan), 100), GRID.xy
    scene.add_triangles(mesh.vertices.astype("f4"), mesh.triangles.astype("u4"))
    cast = 100 - scene.cast_rays(np.dstack([x, y, 100 + 0 * x, 0 * x, 0 * x, -1 + 0 * x]).astype("f4"))["t_hit"].numpy()
    view = View(mesh, GRID)
    assert (view.seen == np.isfinite(cast)).all()
    np.testing.assert_allclose(view.depth[view.seen], cast[view.seen], atol=2e-3)


def test_aei_is_the_log_of_the_mean_edge():
    y, x = np.mgrid[90:-90:-3, -90:90:3]
    image = View(triangulate_grid(np.dstack([x, y, 0.0 * x])), GRID).draw("aei", IMAGE_KINDS["aei"])
    np.testing.assert_allclose(image[GRID.mask], np.log(3 * (4 + 2 * np.sqrt(2)) / 6), atol=1e-4)


def test_an_unseen_side_comes_from_the_other():
    vertices, triangles = mean_mesh()
    whole = Mesh(vertices + np.outer(4 * np.cos(vertices[:, 0] / 12), [0, 0, 1]), triangles)
    half = submesh(whole, triangles_among(whole.triangles, vertices[:, 0] > -6))
    full, filled = (
        {name: View(mesh, GRID).draw(name, kind) for name, kind in IMAGE_KINDS.items()} for mesh in (whole, half)
    )
    np.testing.assert_allclose(filled["ri"], full["ri"], atol=0.1)
    assert np.abs(filled["head"] - full["head"])[head.MASK].mean() < 0.3
    assert all((np.isnan(filled[kind]) == np.isnan(full[kind])).all() for kind in full)


def test_gaps_are_filled_from_the_mirror_and_then_by_two_gaussians():
    def spread(image):
        known = ~np.isnan(image)
        total, weight = (GRID.smooth(a, 2.5) + 1e-3 * GRID.smooth(a, 10) for a in (np.nan_to_num(image), known))
        return np.where(known, image, (total + 1e-7 * np.nanmean(image)) / (weight + 1e-7))

    image = np.random.default_rng(0).normal(size=GRID.mask.shape)
    image[5:20, :12] = image[30:] = np.nan
    mirrored = image[:, ::-1]
    expected = spread(np.where(np.isnan(image), mirrored + spread(image - mirrored), image))
    np.testing.assert_allclose(GRID.fill(image), expected, atol=1e-5)


def test_the_foremost_of_many_layers_is_drawn():
    depths = np.random.default_rng(0).permutation(40).astype(float)
    x, y = np.tile([-1.0, 90, -1], 40), np.tile([-1.0, -1, 90], 40)
    values, triangles = np.column_stack([depths.repeat(3), x]), np.arange(120, dtype=np.int32).reshape(-1, 3)
    depth, columns = rasterize(x, y, values, triangles, (20, 30))
    np.testing.assert_allclose(depth, 39)
    np.testing.assert_allclose(columns, np.indices((20, 30))[1], atol=1e-9)
