from unittest.mock import Mock, patch

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from facefuse.datasets.synthetic import POSES, synthetic_scan
from facefuse.geometry import template
from facefuse.geometry.mesh import Mesh, weld
from facefuse.geometry.registration import icp, patches
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.registration.sweep import Sweep
from facefuse.geometry.registration.views import Fit, View
from facefuse.geometry.rotations import rotation_vector, turn
from facefuse.geometry.template import mean_mesh
from facefuse.geometry.triangulate import triangulate_grid

HEAD = synthetic_scan(3, 0, 1)


@pytest.fixture(scope="module")
def nose():
    return find_face(HEAD).nose


@pytest.mark.parametrize("angles", [(0, 0, 0), (40, 10, 5), (-55, -20, -15)])
def test_a_known_pose_is_recovered(angles):
    vertices, triangles = mean_mesh()
    pose = find_face(weld(vertices @ turn(*angles).T + [30, -200, -900], triangles))
    assert np.degrees(np.linalg.norm(rotation_vector(pose.rotation.T @ turn(*angles)))) < 1
    assert np.linalg.norm(pose.nose - [30, -200, -900]) < 3


@pytest.mark.parametrize("rotation", Rotation.create_group("O").as_matrix()[1::3])
def test_any_axis_may_be_up(rotation, nose):
    assert np.linalg.norm(rotation.T @ find_face(Mesh(HEAD.vertices @ rotation.T, HEAD.triangles)).nose - nose) < 1


def test_a_cloud_facing_away_is_found(nose):
    pose = find_face(Mesh(HEAD.vertices @ turn(180).T, HEAD.triangles[:0]))
    assert np.linalg.norm(turn(180).T @ pose.nose - nose) < 3


def test_winding_changes_nothing():
    inwards = Mesh(HEAD.vertices, np.ascontiguousarray(HEAD.triangles[:, ::-1]))
    first, second = (crop(mesh, find_face(mesh), 100) for mesh in (HEAD, inwards))
    np.testing.assert_allclose(
        first.vertices[first.triangles].mean(axis=1), second.vertices[second.triangles].mean(axis=1), atol=0.05
    )
    assert (trimesh.Trimesh(*second, process=False).face_normals[:, 2] > 0).mean() > 0.95


def test_clutter_changes_nothing(nose):
    y, x = np.mgrid[500:-500:-6, -500:500:6]
    wall = triangulate_grid(np.dstack([x, y, np.full(x.shape, -1100.0)]))
    shoulders = trimesh.creation.icosphere(4).apply_scale([220, 90, 90]).apply_translation([0, -230, -860])
    fragment = trimesh.creation.icosphere(2, 8).apply_translation([150, 60, -600])
    scene = trimesh.util.concatenate([trimesh.Trimesh(*HEAD), trimesh.Trimesh(*wall), shoulders, fragment])
    assert np.linalg.norm(find_face(weld(scene.vertices, scene.faces)).nose - nose) < 1


@pytest.mark.parametrize("with_desk", [False, True])
def test_a_face_in_a_room_is_found_in_front_or_further_back(nose, with_desk):
    y, x = np.mgrid[500:-500:-4, -500:500:4]
    depth = np.where(with_desk & (y < -400), nose[2] + 400, nose[2] - 500)
    room = triangulate_grid(np.dstack([x, y, depth]))
    scene = weld(np.r_[HEAD.vertices, room.vertices], np.r_[HEAD.triangles, room.triangles + len(HEAD.vertices)])
    assert np.linalg.norm(find_face(scene, from_front=True).nose - nose) < 0.1


@pytest.mark.parametrize(("shift_mm", "wins"), [(5, True), (60, False)])
def test_a_better_fit_is_not_taken_for_luck_if_it_is_to_the_same_face(shift_mm, wins):
    first = Fit(1.0, np.eye(3), np.zeros(3), 1.0, 0.185)
    better = Fit(1.0, turn(12), np.array([shift_mm, 0, 0]), 0.84, 0.26)
    view = Mock(is_scene=False, upright=lambda: [first], any_way_up=lambda _: better, resized=lambda _: None)
    view.configure_mock(foreground=view, rolled=lambda _: view, coverage=lambda *_: 1, side_shown=lambda _: 0)
    with patch.object(View, "of", return_value=view):
        assert Sweep(HEAD, (1.0,), from_front=True).search(any_scale=False) is (better if wins else first)


def _field(depth):
    y, x = np.mgrid[120:-120:-2, -120:120:2]
    return triangulate_grid(np.dstack([x, y, depth(x.shape)]))


@pytest.mark.parametrize(
    "shape",
    [
        lambda: trimesh.creation.box([180] * 3).subdivide_to_size(8),
        lambda: trimesh.creation.icosphere(4, 90),
        lambda: _field(np.zeros),
        lambda: _field(lambda shape: np.random.default_rng(0).normal(0, 3, shape)),
    ],
    ids=["cube", "sphere", "plane", "noise"],
)
def test_other_shapes_are_no_face(shape):
    mesh = shape()
    assert find_face(mesh if isinstance(mesh, Mesh) else weld(mesh.vertices, mesh.faces)) is None


def test_a_given_nose_is_accepted_where_the_search_gives_up(nose):
    keep = np.linalg.norm(HEAD.vertices - nose, axis=1)[HEAD.triangles].max(axis=1) < 17
    scrap = weld(HEAD.vertices, HEAD.triangles[keep])
    assert find_face(scrap) is None
    assert np.linalg.norm(find_face(scrap, nose_mm=nose).nose - nose) < 5


@pytest.mark.parametrize("sample", range(10))
def test_synthetic_scans_are_dense_faces_in_their_pose(sample):
    scan = synthetic_scan(0, sample, sample)
    error = find_face(scan).rotation.T @ turn(*list(POSES.values())[sample])
    assert len(scan.triangles) >= 22_000
    assert np.degrees(np.linalg.norm(rotation_vector(error))) < 18


def test_rotation_vectors_agree_with_scipy():
    for rotation in (*Rotation.random(20, rng=0), *Rotation.create_group("O")):
        np.testing.assert_allclose(
            Rotation.from_rotvec(rotation_vector(rotation.as_matrix())).as_matrix(), rotation.as_matrix(), atol=1e-9
        )


def test_icp_fits_a_scan_to_the_target_that_it_is_given():
    x, y = icp.target_xy()
    depth = template.mean_face(x, y) + 12 * template.bump(x, y, 35, 50, 20, 20)
    inside = template.oval(x, y) < 0.9
    rotation, nose = turn(6, -4, 3), np.array([3.0, -2.0, 4.0])
    points = np.dstack([x, y, np.where(inside, depth, np.nan)]) @ rotation.T + nose
    source = icp.Source.from_patches(patches.sample(triangulate_grid(points), 4.0))
    target = icp.Target.from_depth(depth, inside.astype(float), area_mm2=inside.sum())
    (pose,), _ = icp.refine(source, target, np.eye(3, 4)[None], (8,) * 12)
    assert np.abs(pose[:, :3] - rotation).max() < 0.003
    assert np.linalg.norm(pose[:, 3] - nose) < 0.2
