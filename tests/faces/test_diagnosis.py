"""What the commands say of a scan's scale, and of a scan with no face."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facefuse
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.geometry.template import mean_mesh
from facefuse.io.meshes import ply_bytes
from tests.support import cli, json_lines, refusal

MEAN = mean_mesh()


def write_mesh(name, times):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(ply_bytes(Mesh(MEAN.vertices * times, MEAN.triangles)))


def depth_map(perspective=True):
    """In millimetres, with fx 400 or pixels of 1.5 mm."""
    x, y, z = (MEAN.vertices - (0, 0, 450)).T
    zoom = -400 / z if perspective else 1 / 1.5
    return -np.nan_to_num(rasterize(99.5 + zoom * x, 99.5 - zoom * y, z[:, None], MEAN.triangles, (200, 200))[0])


def inspected(name, *settings):
    (facts,) = json_lines("inspect", name, "--json", *(f"--set=dataset.{setting}" for setting in settings))
    return facts


@pytest.mark.parametrize(
    ("perspective", "times", "setting", "key", "right"),
    [
        (True, 0.001, "fx=400", "scale", 1000),
        (True, 8, "fx=400", "scale", 0.125),
        (True, 1, "fx=1500", "fx", 400),
        (False, 1, "pixel_mm=0.3", "pixel_mm", 1.5),
        (False, 10, "pixel_mm=1.5", "scale", 0.1),
    ],
)
def test_the_reason_names_the_camera_setting_that_would_fit(perspective, times, setting, key, right):
    np.save("a.npy", depth_map(perspective) * times)
    facts = inspected("a.npy", f"depth.{setting}")
    assert (facts["status"], facts["scale"]) == ("no face", None)
    assert float(re.search(rf"dataset\.depth\.{key} near (\d+(\.\d+)?)", facts["reason"])[1]) == pytest.approx(
        right, 0.15
    )


def test_the_reason_says_what_was_seen_and_the_picture_is_drawn():
    np.save("wall.npy", np.full((50, 50), 800.0))
    reason = inspected("wall.npy", "depth.fx=100")["reason"]
    assert "2,500 points" in reason and "800 mm from the camera" in reason and "A face fits" not in reason
    cli("inspect", "wall.npy", "--set", "dataset.depth.fx=100", "--png", "wall.png")
    assert Path("wall.png").stat().st_size > 1000


def test_wrong_units_are_named():
    write_mesh("a.ply", 1 / 25.4)
    assert "dataset.units: in" in inspected("a.ply", "units=mm")["reason"]
    with pytest.raises(facefuse.FacefuseError, match=r"dataset\.units: in"):
        facefuse.load_face("a.ply", {"dataset.units": "mm"})


@pytest.mark.parametrize(("units", "scale"), [("in", 25.4), ("25.4", 25.4), ("24", 24), ("auto", 25.4)])
def test_units_may_be_inches_or_a_number(units, scale):
    write_mesh("a.ply", 1 / 25.4)
    facts = inspected("a.ply", f"units={units}")
    assert (facts["status"], facts["scale"], facts["scale_estimated"], facts["reason"]) == ("ok", scale, False, None)


@pytest.mark.parametrize("units", ["ft", "0", "-1", "true", ".nan", "[1]"])
def test_other_units_are_refused(units):
    assert "dataset.units" in refusal("inspect", "a.ply", "--set", f"dataset.units={units}")


def test_scans_csv_has_the_scale_and_the_reason():
    write_mesh("scans/a/large.ply", 2)
    np.save("scans/a/metres.npy", depth_map() / 1000)
    cli("render", "-i", "scans", "-o", "out", "--ratio", "100", "--set", "dataset.depth.fx=400", "-j", "1")
    large, metres = pd.read_csv("out/scans.csv").itertuples()
    assert large.scale == pytest.approx(0.5, abs=0.01) and large.scale_estimated
    assert metres.status == "no face" and "dataset.depth.scale" in metres.reason
    assert facefuse.load_face("scans/a/large.ply").scale_is_estimated
