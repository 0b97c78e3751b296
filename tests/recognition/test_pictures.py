"""Models and galleries that use colour and infrared."""

import pandas as pd
import pytest

from tests.support import cli, json_lines, refusal

CAMERA = "--set", "dataset.depth.fx=365"


def test_depth_maps_are_compared_with_their_pictures_or_without(outside):
    folder = outside / "rap3df-colour"
    table = pd.read_csv(folder / "v1.csv").query("subject < 'p05'")[["path", "subject", "colour"]]
    table = table.assign(**{column: f"{folder}/" + table[column] for column in ("path", "colour")})
    table.groupby("subject").head(2).to_csv("scans.csv", index=False)
    said = cli("enroll", "-g", "g", "-c", "rgbd", "-i", "scans.csv", *CAMERA).stdout
    assert "goes without ir, ir-hog:" in " ".join(said.split())

    scan, subject, colour = table.iloc[3]
    both, shape = json_lines("verify", "-g", "g", subject, scan, scan, "--colour", colour, "--colour", "-")
    assert both["accepted"] and both["score"] > shape["score"]
    assert json_lines("identify", "-g", "g", scan)[0]["candidates"][0]["score"] == pytest.approx(shape["score"])
    assert "--ir is ignored" in cli("identify", "-g", "g", scan, "--ir", colour).stderr


def test_pictures_must_exist_and_be_one_for_each_scan():
    assert "--colour is given for 1 of 2 scans" in refusal("match", "a.png", "b.png", "--colour", "a.jpg")
    assert "--ir: there is no file b.jpg" in refusal("match", "a.png", "b.png", "--ir", "-", "--ir", "b.jpg")
    assert "go with --subject" in refusal("enroll", "-g", "g", "-i", "scans", "--colour", "a.jpg")
