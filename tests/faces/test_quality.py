"""A scan's quality falls with each of its faults, and predicts errors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.datasets.synthetic import synthetic_scan
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.quality import POOR_QUALITY
from facefuse.io.meshes import ply_bytes
from tests.support import cli, json_lines

WHOLE = synthetic_scan(0, 0, 0)
X = WHOLE.vertices[:, 0]
FAULTS = {
    "noisy": Mesh(WHOLE.vertices + np.random.default_rng(0).normal(size=(len(X), 1)) * (0, 0, 1.5), WHOLE.triangles),
    "half": Mesh(WHOLE.vertices, WHOLE.triangles[(X[WHOLE.triangles] > -15).all(axis=1)]),
    "turned": synthetic_scan(0, 0, 3),
}


def quality(mesh):
    Path("a.ply").write_bytes(ply_bytes(mesh))
    return json_lines("inspect", "a.ply")[0]["quality"]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_lowers_it(fault):
    assert 0 < quality(FAULTS[fault]) < quality(WHOLE) - 10 < 90


def test_it_is_the_same_in_every_preset_and_enroll_names_a_poor_scan():
    poor = Mesh(FAULTS["noisy"].vertices, FAULTS["half"].triangles)
    value = quality(poor)
    cli("render", "-c", "best", "-i", "a.ply", "--ratio", 100)
    assert pd.read_csv("runs/best/scans.csv")["quality"][0] == value < POOR_QUALITY
    assert "a.ply is a poor scan" in cli("enroll", "-g", "g", "--subject", "a", "a.ply").stdout


@pytest.mark.parametrize("version", [1, 2])
def test_it_predicts_errors_on_real_scans(outside, version):
    config = outside / f"rap3df-v{version}/rap3df-v{version}.yaml"
    cli(
        "evaluate",
        "-c",
        config,
        "--set",
        "extends=best",
        "--set",
        "protocol.gallery_where.pose=front",
        "--set",
        "images=[]",
        "--ratio",
        100,
        "-o",
        "out",
    )
    scores = pd.read_csv("out/scores/100/best-probe.csv").query("probe_subject_id == bio_ref_subject_id").dropna()
    qualities = pd.read_csv("out/scans.csv").set_index("path")["quality"][scores["probe_template_id"]].to_numpy()
    rejected, (low, high) = scores["score"].to_numpy() < 2.5, np.percentile(qualities, [25, 75])
    assert rejected[qualities < low].mean() > 2 * rejected[qualities > high].mean()
