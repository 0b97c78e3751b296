"""A face's colour, from any kind of file, drawn from the front."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facefuse
from facefuse.datasets.synthetic import synthetic_appearance
from facefuse.faces.processing import _occluded
from facefuse.geometry import hog
from facefuse.geometry.images import IMAGE_KINDS, View
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.io.meshes import ply_bytes

FRONT, TURNED = 0, 3
ORTHOGRAPHIC = {"dataset.depth": {"pixel_mm": 1.125, "scale": 0.1}}


def painted(colours=None, sample=FRONT, subject=0, name="face.ply"):
    mesh, skin, _ = synthetic_appearance(0, subject, sample)
    Path(name).write_bytes(ply_bytes(mesh, skin if colours is None else colours))
    return facefuse.load_face(name)


def likeness(first, second):
    both = ~np.isnan(first + second)
    assert both.mean() > 0.4
    return np.corrcoef(first[both], second[both])[0, 1]


def depth_map_with_picture(exposure=1.0):
    (vertices, triangles), skin, _ = synthetic_appearance(0, 0, FRONT)
    x, y, z = vertices.T
    depth, *colour = rasterize(x / 1.125 + 98, 111 - y / 1.125, np.column_stack([z, skin]), triangles, (222, 196))
    Image.fromarray(np.nan_to_num(-10 * depth).round().astype(np.uint16)).save("depth.png")
    Image.fromarray(np.nan_to_num(255 * exposure * np.dstack(colour)).round().astype(np.uint8)).save("colour.png")
    return facefuse.load_face("depth.png", ORTHOGRAPHIC, colour="colour.png")


@pytest.mark.parametrize("sample", [FRONT, TURNED])
def test_a_spot_is_drawn_where_it_lies_on_the_face(sample):
    face = painted(sample=sample)
    x, y, _ = face.pose.frontal(synthetic_appearance(0, 0, sample).mesh.vertices).T
    spotted = painted(np.where(np.hypot(x + 12, y - 60) < 6, 0.2, 0.7)[:, None], sample)
    dark = spotted.image("grey") < -0.8
    assert [axis[dark].mean() for axis in spotted.view.grid.xy] == pytest.approx([-12, 60], abs=1)


def test_every_kind_of_file_gives_the_same_image():
    wanted = painted().image("grey")
    (vertices, _), skin, _ = synthetic_appearance(0, 0, FRONT)
    Path("cloud.ply").write_bytes(ply_bytes(Mesh(vertices, np.empty((0, 3), np.int32)), skin))
    assert likeness(facefuse.load_face("cloud.ply").image("grey"), wanted) > 0.95
    assert likeness(depth_map_with_picture().image("grey"), wanted) > 0.95
    assert likeness(painted(subject=1).image("grey"), wanted) < 0.9


def test_exposure_does_not_matter():
    bright, dim = (depth_map_with_picture(exposure).image("grey") for exposure in (1.0, 0.5))
    assert np.nanmean(np.abs(bright - dim)) < 0.02


def test_what_the_camera_did_not_see_is_unseen():
    face = painted()
    image, (x, y) = face.image("grey"), face.view.grid.xy
    assert np.isnan(image[~face.view.grid.mask]).all() and np.isfinite(image[face.view.grid.mask]).mean() > 0.85
    behind_scarf = _occluded(face, "scarf", False).image("grey")
    assert np.isnan(behind_scarf[y < -22]).all() and likeness(behind_scarf, image) > 0.85

    turned = np.isnan(painted(sample=TURNED).image("grey")) & face.view.grid.mask
    near_side, far_side = sorted([turned[x < 0].sum(), turned[x > 0].sum()])
    assert far_side > 3 * near_side


def test_simplification_keeps_the_picture_and_the_colours():
    face = painted()
    small = face.simplified(10)
    np.testing.assert_array_equal(small.image("grey"), face.image("grey"))
    brightness = small.view.grid.rasterize(small.mesh, np.column_stack([small.mesh.vertices[:, 2], small.colours]))[2]
    assert likeness(brightness, face.photographs.draw("colour", face.view.grid)[..., 1]) > 0.85


def test_a_scan_without_a_picture_is_wholly_unseen():
    Path("plain.ply").write_bytes(ply_bytes(synthetic_appearance(0, 0, FRONT).mesh))
    face = facefuse.load_face("plain.ply")
    assert np.isnan(face.image("grey")).all() and np.isnan(painted().image("ir")).all()
    assert face.colours is None and not face.picture("colour").any()


def test_a_bad_picture_is_opened_only_when_it_is_asked_for():
    depth_map_with_picture()
    Image.new("RGB", (50, 40)).save("colour.png")
    face = facefuse.load_face("depth.png", ORTHOGRAPHIC, colour="colour.png")
    assert np.isfinite(face.image("ri")).any()
    for _ in range(2):
        with pytest.raises(facefuse.FacefuseError, match=r"depth\.png.*colour\.png.*50"):
            face.image("grey")


def test_hog_takes_the_other_side_for_one_that_is_unseen():
    face = painted()
    image = IMAGE_KINDS["grey"](View(face.mesh, hog.GRID, face.photographs.draw))
    symmetric = np.where(hog.GRID.xy[0] < 0, image, image[:, ::-1])
    half = np.where(hog.GRID.xy[0] < 0, image, np.nan)
    whole, halved = (hog.describe(each).reshape(hog.CHANNELS + 1, -1) for each in (symmetric, half))
    assert np.corrcoef(*((each[:-1] / (each[-1] + 1e-3)).ravel() for each in (whole, halved)))[0, 1] > 0.9
    assert halved[-1].sum() < 0.75 * whole[-1].sum()


def test_hog_stays_comparable_with_the_vectors_in_stored_galleries():
    x, y = hog.GRID.xy
    image = np.where(x < 40, np.sin(x / 7 + y / 13) * np.cos(y / 9), np.nan).astype(np.float32)
    cells = hog.describe(image).reshape(10, 225)
    stored = [-0.603, -0.585, -0.427, 0.728, 0.903, 0.403, 0.052, -0.472, 0.417, 0.965]
    assert cells[:, 100] == pytest.approx(stored, abs=2e-3)
    assert np.abs(cells).sum() == pytest.approx(981.4, rel=1e-3)
