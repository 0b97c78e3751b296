"""Real scans, and files that others made."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.support import ROOT, cli, invoke, json_lines, results


def test_other_libraries_files(outside):
    found = {}
    for path in outside.glob("formats/*/*.*"):
        if path.stem == "empty":
            assert "the file is empty" in invoke("inspect", path).stderr, path
        else:
            (found[path.name],) = json_lines("inspect", path)
            assert found[path.name]["status"] == "no face", path
    cubes = [name for name in found if "cube" in name.lower() or "box" in name]
    sizes = dict.fromkeys([*cubes, "negative_indices.obj", "whitespace.off"], (8, 12))
    sizes |= {"polygonfaces.obj": (5, 3), "triangle_with_two_solids.stl": (6, 2)}
    for name, size in sizes.items():
        assert (found[name]["vertices"], found[name]["triangles"]) == size, name
    assert found["points_agisoft.xyz"]["vertices"] == 100
    assert found["points_cloudcompare.xyz"]["vertices"] == 101
    assert found["Wuson.wrl"]["triangles"] == 3732


@pytest.mark.parametrize(
    ("name", "nose"), [("james.obj", (-8.7, -30.7, 38.3)), ("perry-smith.stl", (0.8, 256.2, 155.5))]
)
def test_real_heads(outside, name, nose):
    assert np.linalg.norm(np.subtract(json_lines("inspect", outside / "heads" / name)[0]["nose"], nose)) < 4


# `paper` and `best` are the least accuracy and the greatest EER. On both datasets the range image is far better than
# the other two, and the tree does not beat it: it is about 1 point behind on the first and 4 on the second.
@pytest.mark.parametrize(
    ("version", "paper", "tree_behind", "best"),
    [(1, (0.78, 0.12), 0.03, (0.90, 0.05)), (2, (0.55, 0.15), 0.07, (0.75, 0.08))],
)
def test_kinect_scans(outside, version, paper, tree_behind, best):
    config = outside / f"rap3df-v{version}/rap3df-v{version}.yaml"
    cli("evaluate", "-c", config, "--ratio", 100, "-o", "paper", "--set", "cache=cache")
    ri, dt = results("paper").loc["ri"], results("paper").loc["dt"]
    assert ri["accuracy"] >= paper[0] and ri["eer"] <= paper[1]
    assert dt["accuracy"] >= ri["accuracy"] - tree_behind
    for name in "mpci", "aei":
        assert dt["accuracy"] >= results("paper")["accuracy"][name] + 0.1, name
    cli("evaluate", "-c", config, "--set", "extends=best", "--ratio", 100, "-o", "best", "--set", "cache=cache")
    assert results("best")["accuracy"]["best"] >= best[0] and results("best")["eer"]["best"] <= best[1]


def test_preparing_rap3df(outside, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/prepare_rap3df.py", outside / "rap3df-raw", "out"], check=True)
    made = list((tmp_path / "out").glob("*/*/*.png"))
    assert len(made) == 20
    assert all(
        np.array_equal(Image.open(path), Image.open(outside / path.relative_to(tmp_path / "out"))) for path in made
    )
    for version in "v1", "v2":
        rows = pd.read_csv(f"out/rap3df-{version}/scans.csv", keep_default_na=False)
        expected = pd.read_csv(outside / f"rap3df-colour/{version}.csv", keep_default_na=False)[: len(rows)]
        assert rows["gender"].tolist() == expected["gender"].tolist()
        for ours, theirs in zip(*(table[["colour", "ir"]].stack() for table in (rows, expected)), strict=True):
            picture = Image.open(f"out/rap3df-{version}/{ours}")
            assert np.array_equal(picture, Image.open(outside / "rap3df-colour" / theirs))
    cli("evaluate", "-c", "out/rap3df-v2/rap3df-v2.yaml", "--ratio", 100)


def test_published_score_files(outside):
    folder, keys = outside / "scores", ("eer", "eer_hull", "cllr", "min_cllr")
    (bob,) = json_lines("metrics", folder / "bob/dev-1.txt", "--test", folder / "bob/test-1.txt")
    assert [bob[key] for key in keys] == pytest.approx([0.062355, 0.061579, 0.735468, 0.318285], abs=5e-7)
    assert (bob["failed"], bob["fmr"], bob["fnmr"], bob["test"]["fmr"], bob["test"]["fnmr"]) == (
        54,
        31 / 495,
        28 / 451,
        27 / 479,
        29 / 473,
    )
    assert bob["threshold"] == pytest.approx(-0.008025286)
    (pyeer,) = json_lines(
        "metrics", "--genuine", folder / "pyeer/exp1_true.txt", "--impostor", folder / "pyeer/exp1_false.txt"
    )
    assert [pyeer[key] for key in keys] == pytest.approx([0.080963, 0.080392, 0.876519, 0.273504], abs=5e-7)


def test_bssr1(outside):
    cli("fuse-scores", *sorted(outside.glob("scores/bssr1/*.csv")), "--method", "all")
    eer = results("runs/fuse-scores")["eer"]
    assert eer[:4].tolist() == pytest.approx([0.043, 0.058, 0.089, 0.056], abs=1e-3)
    for name in "score-sum", "score-logistic":
        assert eer[name] <= 0.005, name
    for name, value in eer[4:].items():
        if name in ("vote-majority", "vote-and", "vote-or"):  # they only accept or reject, and so have no curve
            assert np.isnan(value), name
        else:
            assert value < eer[:4].min(), name


def test_multiple_features(outside):
    tables = ", ".join(f"{name}: {outside}/mfeat/{name}.csv" for name in ("fac", "fou", "zer"))
    cli("evaluate", "--set", f"dataset.features={{{tables}}}", "--set", "protocol.train=10")
    accuracy = results()["accuracy"]
    assert accuracy["dt"] >= 0.94 and accuracy["dt"] > accuracy[:3].max()


def test_phone_frames_match_each_other_and_nobody_else(outside):
    camera = "--set", "dataset.depth={fx: 298.6, scale: 1000}"
    first, *others = sorted(
        path for path in outside.glob("truedepth/*") if path.suffix in (".npy", ".tif", ".tiff", ".png")
    )
    lines = json_lines("match", first, *others, outside / "heads/james.obj", *camera)
    assert [line["accepted"] for line in lines] == [True, True, False]


def test_a_model_from_another_sensor_keeps_other_people_out(outside, faces):
    cli("train", "-c", "best", "-i", faces, "--set", "ratios=[100]", "--model", "m.model")
    first, *others = sorted(outside.glob("rap3df-v1/*/0_front.png"))
    lines = json_lines("match", first, *others, "--model", "m.model", "--set", "dataset.depth.fx=365")
    assert len(lines) == 37 and sum(line["accepted"] for line in lines) <= 1


# Version 1 gains least: the "frontal" scan of one of its people is a profile of somebody else.
@pytest.mark.parametrize(("version", "share_of_eer"), [(1, 1.0), (2, 0.75)])
def test_colour_adds_to_shape(outside, version, share_of_eer):
    config, rows = outside / f"rap3df-colour/v{version}.yaml", ("--method", "shape", "--method", "best")
    protocol = "protocol={gallery_where: {pose: front}, train_subjects: 19, repeats: 4}"
    cli("evaluate", "-c", config, "--set", "extends=rgbd", "--set", protocol, "--ratio", 100, *rows, "-o", "rgbd")
    shape, both = results("rgbd").loc["shape"], results("rgbd").loc["best"]
    assert both["eer"] <= share_of_eer * shape["eer"] and both["accuracy"] >= shape["accuracy"]
