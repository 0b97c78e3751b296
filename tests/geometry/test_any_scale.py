"""Faces at any scale, among clutter and in profile; and things that are no face at any scale."""

import numpy as np
import pytest
import trimesh
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.geometry.mesh import Mesh, weld
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration.search import find_face
from facefuse.geometry.rotations import angles_of, turn
from facefuse.geometry.template import mean_mesh
from facefuse.geometry.triangulate import triangulate_grid
from facefuse.io.depth import Camera, unproject
from facefuse.io.scans import plausible_scales, read_scan

HEAD = synthetic_scan(3, 0, 1)
MEAN = weld(*mean_mesh())


@pytest.fixture(scope="module")
def nose():
    return find_face(HEAD).nose


def find(mesh, times=1.0):
    mesh = Mesh(mesh.vertices * times, mesh.triangles)
    return find_face(mesh, plausible_scales(mesh), any_scale=True)


def blob(radii, centre=(0, 0, 0)):
    return trimesh.creation.icosphere(3).apply_scale(radii).apply_translation(centre)


def rod(start, end, radius):
    return trimesh.creation.cylinder(radius, segment=[start, end], sections=16).subdivide_to_size(25)


def range_scan(mesh):
    x, y, z = mesh.vertices.T
    depth = rasterize(x / 2 + 100, 100 - y / 2, z[:, None], mesh.triangles, (200, 200))[0]
    down, across = np.indices(depth.shape)
    return triangulate_grid(np.dstack([2 * across - 200, 200 - 2 * down, depth]))


def joined(*parts):
    whole = trimesh.util.concatenate([trimesh.Trimesh(*part) if isinstance(part, Mesh) else part for part in parts])
    return weld(whole.vertices, whole.faces)


@pytest.mark.parametrize("seed", range(10))
def test_a_head_is_found_however_it_is_moved_turned_and_scaled(seed, nose):
    rng = np.random.default_rng(seed)
    times = np.geomspace(0.001, 1000, 10)[seed]
    rotation, shift = Rotation.random(rng=rng).as_matrix(), rng.normal(0, 500, 3)
    pose = find(Mesh(HEAD.vertices @ rotation.T + shift, HEAD.triangles), times)
    assert np.linalg.norm(pose.nose / (pose.scale * times) - (rotation @ nose + shift)) < 5
    assert 0.7 < pose.scale * times < 1.35


@pytest.mark.parametrize("unit", [1.0, 10.0, 1000.0, 25.4])
@pytest.mark.parametrize("size", [0.72, 1.0, 1.23])
def test_a_standard_unit_is_taken_exactly_from_a_child_to_a_large_adult(unit, size):
    pose = find(MEAN, size / unit)
    assert (pose.scale, pose.scale_is_estimated) == (unit, False)
    assert np.linalg.norm(pose.nose) < 3 and np.abs(angles_of(pose.rotation)).max() < 2


@pytest.mark.parametrize("size", [0.3, 0.65, 1.3, 2, 3])
def test_any_other_scale_is_estimated(size):
    pose = find(MEAN, size)
    assert pose.scale_is_estimated and pose.scale * size == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("size", [0.4, 2, 3])
def test_a_known_unit_is_never_replaced_by_a_guess(size):
    assert find_face(Mesh(HEAD.vertices * size, HEAD.triangles), from_front=True) is None


def test_a_cloud_is_found_at_any_scale(nose):
    pose = find(Mesh(HEAD.vertices[::2], HEAD.triangles[:0]), 0.37)
    assert np.linalg.norm(pose.nose / (pose.scale * 0.37) - nose) < 5


def test_a_whole_figure_with_eyeballs_and_teeth_is_found():
    limbs = [rod((x, -250, -110), (1.5 * x, -900, -110), 45) for x in (-230, 230)]
    limbs += [rod((x, -700, -110), (x, -1600, -110), 70) for x in (-90, 90)]
    inside = [blob([12] * 3, (x, 35, -48)) for x in (-31, 31)] + [blob((28, 18, 25), (0, -35, -48))]
    figure = joined(MEAN, blob((68, 100, 70), (0, 15, -115)), blob((200, 330, 110), (0, -450, -110)), *limbs, *inside)
    pose = find(Mesh(figure.vertices @ turn(130, 40, 20).T, figure.triangles), 0.0043)
    assert np.linalg.norm(pose.nose) < 5 and pose.scale * 0.0043 == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_a_rough_room_does_not_hide_a_face(quarter_turns):
    x, y, z = (MEAN.vertices - (0, 0, 450)).T
    face = rasterize(119.5 - 400 * x / z, 119.5 + 400 * y / z, z[:, None], MEAN.triangles, (240, 240))[0]
    depth = np.where(np.isnan(face), np.random.default_rng(0).normal(3000, 60, face.shape), -face)
    pose = find_face(unproject(np.rot90(depth, quarter_turns), Camera(fx=400)), from_front=True)
    assert np.linalg.norm(pose.nose - (0, 0, -450)) < 3


@pytest.mark.parametrize("yaw", [-88, 88])
def test_a_full_profile_is_registered(yaw):
    head = joined(MEAN, blob((68, 100, 70), (0, 15, -115)))
    pose = find_face(range_scan(Mesh(head.vertices @ turn(yaw).T, head.triangles)), from_front=True)
    assert np.linalg.norm(pose.nose) < 6 and angles_of(pose.rotation)[0] == pytest.approx(yaw, abs=6)


def teapot():
    handle = trimesh.creation.torus(40, 8).apply_translation((-100, 0, 0))
    return joined(blob((90, 65, 90)), blob([12] * 3, (0, 72, 0)), rod((70, -10, 0), (150, 55, 0), 13), handle)


def animal():
    legs = [rod((x, 0, z), (x, -130, z), 14) for x in (-70, 70) for z in (-30, 30)]
    ears = [blob((8, 25, 14), (135, 105, z)) for z in (-25, 25)]
    return joined(blob((120, 55, 50)), blob((45, 38, 35), (140, 60, 0)), blob((35, 18, 18), (185, 50, 0)), *legs, *ears)


def machine_part():
    bolts = [rod((70 * np.cos(a), 70 * np.sin(a), 0), (70 * np.cos(a), 70 * np.sin(a), 35), 9) for a in range(6)]
    return joined(rod((0, 0, -10), (0, 0, 10), 95), rod((0, 0, 0), (0, 0, 70), 25), *bolts)


def back_of_a_head():
    skull = trimesh.creation.icosphere(4)
    hair = gaussian_filter(np.random.default_rng(0).normal(0, 0.04, len(skull.vertices)), 1)
    skull.vertices = skull.vertices * (1 + hair[:, None]) * (76, 105, 95)
    ears = [blob((9, 30, 16), (x, -15, -5)) for x in (-80, 80)]
    return joined(skull, rod((0, -60, 10), (0, -170, 10), 55), *ears)


@pytest.mark.parametrize(
    ("shape", "times"),
    [(teapot, 1), (animal, 0.013), (machine_part, 0.1), (back_of_a_head, 1), (lambda: joined(blob([90] * 3)), 55)],
)
def test_other_things_are_no_face_at_any_scale(shape, times):
    assert find(shape(), times) is None


@pytest.mark.parametrize("seed", [5, 9, 10, 17])
def test_an_ear_seen_from_behind_is_no_nose(outside, seed):
    model, rng = np.load(outside / "ict/ict.npz"), np.random.default_rng(seed)
    head = model["mean"] + np.tensordot(rng.standard_normal(100), model["identity"], 1)
    for yaw in 150, 165, 200:
        assert (
            find_face(range_scan(Mesh(head @ turn(yaw).T, model["triangles"].astype(np.int32))), from_front=True)
            is None
        )


def real_face(path, **camera):
    with path.open("rb") as file:
        scan = read_scan(file, path.name, camera=Camera(**camera))
    return find_face(scan.mesh, scan.scales, None, scan.from_front, scan.any_scale)


@pytest.mark.parametrize(("frame", "tip"), [(10, (67, 108, -334)), (40, (61, 26, -271)), (50, (66, 1, -246))])
def test_raw_phone_frames(outside, frame, tip):
    assert np.linalg.norm(real_face(outside / f"truedepth/{frame}.npy", fx=298.6, scale=1000).nose - tip) < 5


@pytest.mark.parametrize("name", ["p07/4_right", "p19/3_left", "p26/4_right", "p30/4_right", "p37/4_right"])
def test_real_profiles(outside, name):
    yaw, pitch, roll = angles_of(real_face(outside / f"rap3df-v2/{name}.png", fx=365).rotation)
    assert 35 < (yaw if "right" in name else -yaw) < 100 and abs(pitch) < 35 and abs(roll) < 35
