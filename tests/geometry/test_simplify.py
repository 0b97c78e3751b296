import numpy as np
import pytest
import trimesh

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.geometry.mesh import Mesh, weld
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.simplification import distance
from facefuse.geometry.simplification.distance import rms_distance
from facefuse.geometry.simplification.engines import simplify
from tests.support import edge_uses

RATIOS = [50, 25, 12.5, 6.25]


@pytest.fixture(scope="module")
def face():
    scan = synthetic_scan(1, 2, 0)
    return crop(scan, find_face(scan), 100)


def distances(points, mesh):
    scene = pytest.importorskip("open3d").t.geometry.RaycastingScene()
    scene.add_triangles(mesh.vertices.astype("f4"), mesh.triangles.astype("u4"))
    return scene.compute_distance(points.astype("f4")).numpy()


def test_each_ratio_is_hit_with_no_fold_or_fin(face):
    def facing_away(mesh):
        return (trimesh.Trimesh(*mesh, process=False).face_normals[:, 2] < 0).sum()

    for ratio, mesh in zip([*RATIOS, 30], simplify(face, [*RATIOS, 30]), strict=True):
        assert abs(len(mesh.triangles) - len(face.triangles) * ratio / 100) <= 2
        assert edge_uses(mesh.triangles)[1].max() == 2
        assert facing_away(mesh) <= facing_away(face)


def test_a_ratio_does_not_depend_on_the_others(face):
    np.testing.assert_array_equal(simplify(face, [12.5])[0].vertices, simplify(face, [70, *RATIOS])[3].vertices)


def test_mixed_winding_leaves_a_surface(face):
    flipped = np.random.default_rng(0).random((len(face.triangles), 1)) < 0.5
    (small,) = simplify(Mesh(face.vertices, np.where(flipped, face.triangles[:, ::-1], face.triangles)), [6.25])
    assert abs(len(small.triangles) - len(face.triangles) / 16) <= 2
    assert edge_uses(small.triangles)[1].max() == 2
    assert rms_distance(face, small) < 1.5 * rms_distance(face, simplify(face, [6.25])[0])


@pytest.mark.parametrize(
    "shape",
    [
        lambda: trimesh.creation.cylinder(40, 100, sections=3000),
        lambda: trimesh.creation.box([100] * 3).subdivide_to_size(4),
        lambda: trimesh.creation.torus(60, 4, 200, 12),
    ],
    ids=["fans", "planes", "tube"],
)
def test_closed_shapes_stay_closed(shape):
    whole = shape()
    mesh = weld(whole.vertices, whole.faces)
    small = trimesh.Trimesh(*simplify(mesh, [12.5])[0], process=False)
    assert abs(len(small.faces) - len(mesh.triangles) / 8) <= 2
    assert small.is_watertight and small.euler_number == whole.euler_number
    assert small.volume == pytest.approx(whole.volume, rel=0.15)


def test_it_is_nearly_as_close_as_open3d(face):
    pytest.importorskip("open3d")
    for ours, theirs in zip(simplify(face, RATIOS), simplify(face, RATIOS, "open3d"), strict=True):
        assert np.linalg.norm(distances(face.vertices, ours)) <= 1.25 * np.linalg.norm(distances(face.vertices, theirs))


def test_the_outline_keeps_its_shape(face):
    edges, uses = edge_uses(face.triangles)
    assert distances(face.vertices[edges[uses == 1].ravel()], simplify(face, [6.25])[0]).max() < 3


def test_distances_agree_with_open3d(face):
    points = face.vertices[::40] + np.random.default_rng(0).normal(0, 5, face.vertices[::40].shape)
    small = simplify(face, [6.25])[0]
    np.testing.assert_allclose(distance.distances(points, small), distances(points, small), atol=1e-3)


def test_the_printed_distance_agrees_with_open3d(face):
    small = simplify(face, [12.5])[0]
    assert rms_distance(face, small) == pytest.approx(
        np.sqrt(np.square(distances(face.vertices, small)).mean()), rel=0.15
    )
