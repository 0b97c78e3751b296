"""Comparing scans with no training."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

import facefuse
from tests.support import classes, cli, json_lines, refusal, results, write_tables


def test_match_needs_no_config_and_agrees_with_python(faces):
    first, own, other = (faces / name for name in ("synthetic000/00.ply", "synthetic000/01.ply", "synthetic001/00.ply"))
    trimesh.creation.icosphere(3, 90).export("ball.ply")
    lines = json_lines("match", first, own, other, "ball.ply")
    assert list(lines[0]) == ["path", "other", "status", "score", "threshold", "accepted"]
    assert [(line["status"], line["accepted"]) for line in lines] == [("ok", True), ("ok", False), ("no face", False)]
    assert facefuse.match(first, own) == pytest.approx(lines[0]["score"], abs=1e-4)
    assert facefuse.match(facefuse.load_face(own), first) == pytest.approx(lines[0]["score"], abs=1e-3)
    assert json_lines("match", first, own, "--far", 1e-4)[0]["threshold"] > lines[0]["threshold"]
    assert "ball.ply: no face" in cli("match", "ball.ply", first).stdout
    assert "Cannot read gone.ply" in refusal("match", first, "gone.ply")
    assert [path.name for path in Path().iterdir()] == ["ball.ply"]


def test_one_scan_a_person_and_nobody_to_train(faces):
    protocol = "-i", faces / "scans.csv", "--set", "protocol.gallery_where={pose: front}", "--set", "ratios=[100]"
    assert "Nobody trains in this protocol" in refusal("evaluate", *protocol)
    done = cli("run", "-c", "best", *protocol)
    assert "nobody trains, 8 scans of 8 people are the gallery, and 56 probe" in " ".join(done.stdout.split())
    assert "left out: ri, head" in done.stderr
    best = results("runs/best").loc["best"]
    assert best["accuracy"] > 0.85 and best["shared_subjects"] == 0 and Path("runs/best/report.html").exists()
    assert "dt cannot do without" in refusal("evaluate", "-c", "best", *protocol, "--method", "dt")


def test_best_does_without_training_where_there_is_too_little(faces):
    done = cli(
        "evaluate", "-c", "best", "-i", faces, "--ratio", 100, "--set", "protocol={train_subjects: 2, repeats: 1}"
    )
    assert "Too few people" in " ".join(done.stdout.split()) and results("runs/best")["accuracy"]["best"] > 0.85


def test_ready_features_need_no_training_but_then_have_no_threshold():
    sets, labels = classes(spread=(2, 2, 2))
    write_tables(sets, labels, "extract.skip: [a]", split=np.where(np.arange(80) % 8, "probe", "gallery"))
    cli("run")
    assert list(results().index) == ["a", "mean"] and results()["accuracy"]["a"] > 0.9
    assert results()[["far", "frr", "threshold"]].isna().all(axis=None)


def test_columns_pick_the_gallery_and_the_training_scans():
    sets, labels = classes(people=12)
    pose = np.where((np.arange(96) % 8 >= 5) & (labels != 11), "Front", "side")
    settings = "protocol: {gallery_where: {pose: front}, gallery: 2, train_where: {day: [1, 2]}}"
    write_tables(sets, labels, settings, pose=pose, day=[f"0{label // 3 + 1}" for label in labels])
    assert "1 people have no scan that may enrol" in " ".join(cli("evaluate").stdout.split())
    roles = pd.read_csv("runs/paper/assignments.csv").groupby("role")["scan"].agg(list)
    assert roles["train"] == [f"x{row}" for row in range(48)] and len(roles["probe"]) == 30
    assert roles["gallery"] == [f"x{row}" for row in range(48, 88) if row % 8 in (5, 6)]
    cli("evaluate", "--set", "protocol.open_set=true")
    assert results()["strangers"]["dt"] == 8
    assert "The values are: Front, side" in refusal("evaluate", "--set", "protocol.gallery_where.pose=up")
