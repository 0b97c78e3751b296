"""Experiments with colour."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import facefuse
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.faces.descriptors import DESCRIPTORS
from facefuse.io.meshes import ply_bytes
from tests.support import cli, refusal, results

SETTINGS = """
extends: rgbd
dataset: {path: scans.csv}
ratios: [100]
images: [ri, grey, ir]
face_model: false
methods: [shape=score-blend@shape, appearance=score-blend@appearance, best=score-blend]
protocol: {train: 2, repeats: 1}
output: runs/paper
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def study(faces, cache):
    """Writes a study of five people, in which some scans have no colour."""

    def write(plain=lambda subject, sample: False, **columns):
        rows = []
        for subject, sample in np.ndindex(5, 4):
            path = faces / f"synthetic{subject:03d}/{sample:02d}.ply"
            if plain(subject, sample):
                path = Path(f"{subject}-{sample}.ply")
                path.write_bytes(ply_bytes(synthetic_scan(0, subject, sample)))
            rows.append({"path": path, "subject": f"p{subject}"})
        pd.DataFrame(rows).assign(**columns).to_csv("scans.csv", index=False)
        Path("facefuse.yaml").write_text(f"{SETTINGS}cache: {cache}\n")

    return write


def test_colour_tells_people_apart_and_absent_infrared_is_left_out(study):
    study()
    assert "No scan has a picture in infrared" in cli("evaluate").stderr
    accuracy = results()["accuracy"]
    assert not accuracy.index.str.startswith("ir").any()
    for name, least in ("grey", 0.5), ("grey-hog", 0.8), ("appearance", 0.8), ("best", 0.8):
        assert accuracy[name] >= least, name


def test_without_pictures_best_is_shape_alone(study):
    study(plain=lambda *_: True)
    cli("evaluate")
    table = results()
    assert "appearance" not in table.index
    pd.testing.assert_series_equal(table.loc["best"], table.loc["shape"], check_names=False)
    only_grey = "--set", "images=[grey]", "--set", "descriptors=[]", "--set", "methods=[]"
    for stage in "evaluate", "render":
        assert "No scan has a picture for grey" in refusal(stage, *only_grey)


@pytest.mark.parametrize("plain", [lambda subject, sample: (subject + sample) % 3 == 0, lambda *scan: scan != (0, 0)])
def test_a_scan_without_a_picture_fails_in_no_fusion(study, plain):
    study(plain)
    fusions = ["sensor-concat", "concat", "flda", "cca", "probabilistic", "dt", "score-sum", "vote-bayes", "best"]
    cli("evaluate", *(f"--method={name}" for name in fusions))
    table = results()
    assert table.loc["grey", "fta"] > 0
    for name in fusions:
        assert table.loc[name, "fta"] == 0 and table.loc[name, "accuracy"] >= 0.5, name


def test_a_picture_that_cannot_be_read_is_named_and_may_be_skipped(study):
    study(ir=["gone.png"] + [""] * 19)
    message = refusal("evaluate")
    assert "gone.png" in message and "00.ply" in message
    assert "gone.png" in cli("evaluate", "--set", "dataset.skip_unreadable=true").stderr
    assert results().loc["best", "fta"] == 0


def test_pictures_are_what_a_descriptor_is_given(study):
    study(plain=lambda *scan: scan == (1, 1))
    cli("render", "--png")
    listed = pd.read_csv("runs/paper/pictures/manifest.csv")
    assert listed["kind"].value_counts().to_dict() == {"ri": 20, "grey": 19, "colour": 19}
    for row in listed.groupby("kind").last().reset_index().itertuples():
        face = facefuse.load_face(row.scan, {"preprocess.crop_mm": 170})
        np.testing.assert_array_equal(Image.open(f"runs/paper/pictures/{row.path}"), face.picture(row.kind))


@patch.dict(DESCRIPTORS)
def test_a_descriptor_of_colour_is_missing_where_the_colour_is(study):
    study(plain=lambda subject, sample: subject == 1)
    facefuse.add_descriptor("net", lambda face: face.picture("colour")[::4, ::4].ravel())
    cli("evaluate", "--set", "descriptors=[net]", "--set", "images=[ri]")
    assert results().loc["net", "fta"] == pytest.approx(0.2) and results().loc["best", "fta"] == 0


def test_a_changed_picture_is_read_again_and_a_repeated_one_is_pointed_out(outside):
    folder = outside / "rap3df-colour"
    table = pd.read_csv(folder / "v1.csv").head(12)
    for name in table["colour"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((folder / name).read_bytes())
    table.assign(path=[folder / name for name in table["path"]], ir="").to_csv("scans.csv", index=False)
    render = "render", "-i", "scans.csv", "--ratio", 100, "--set", "dataset.depth.fx=365", "--set", "images=[grey]"
    assert "very same picture" not in cli(*render).stderr
    before = np.load("runs/paper/images/100/grey.npz")["images"]

    Path(table["colour"][1]).write_bytes(Path(table["colour"][0]).read_bytes())
    assert "very same picture" in cli(*render).stderr
    after = np.load("runs/paper/images/100/grey.npz")["images"]
    assert [scan for scan in range(12) if not np.array_equal(before[scan], after[scan], equal_nan=True)] == [1]
