from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import SMALL, classes, cli, json_lines, refusal, results, write_tables

SETS, LABELS = classes(people=20)
PLACE = np.arange(len(LABELS)) % 8
FIXED = np.where(LABELS < 12, "train", np.where(PLACE == 0, "gallery", "probe"))


def assignments():
    table = pd.read_csv("runs/paper/assignments.csv")
    index = table["scan"].str[1:].astype(int)
    return table.assign(person=LABELS[index], place=PLACE[index])


def test_a_split_column_fixes_the_roles():
    write_tables(SETS, LABELS, split=FIXED)
    assert "Subject-disjoint" in " ".join(cli("evaluate").stdout.split())
    assert (results()["probes"]["dt"], results()["repeats"]["dt"]) == (56, 1)
    assert (assignments().query("role == 'train'").groupby("person")["fold"].nunique() == 1).all()


@pytest.mark.parametrize(
    "protocol", ["train: 3", "train_subjects: 12, gallery: 2, gallery_from: random", "strangers: 4"]
)
def test_assignments_repeat_a_run(protocol):
    write_tables(SETS, LABELS, f"protocol: {{{protocol}}}")
    cli("evaluate")
    cli(
        "evaluate",
        "-o",
        "again",
        "--set",
        "protocol={assignments: runs/paper/assignments.csv, train_subjects: null, strangers: 0, open_set: true}",
    )
    assert Path("again/results.csv").read_bytes() == Path("runs/paper/results.csv").read_bytes()


@pytest.mark.parametrize("shared", [True, False])
def test_a_group_never_straddles_a_split_or_a_fold(shared):
    session = PLACE // 2 + 10 * LABELS * (not shared)
    write_tables(SETS, LABELS, "protocol: {group: session, train: 4}", session=session)
    cli("evaluate")
    table = assignments().fillna(-1)
    own_session = ["repeat", "person", session[table["person"] * 8 + table["place"]]]
    assert (table.groupby(own_session)[["role", "fold"]].nunique() == 1).all(axis=None)


def test_training_sets_grow_one_inside_the_next():
    write_tables(SETS, LABELS, "protocol: {probes: 2}\nsweep: {protocol.train: [2, 4, 6], extract.components: [5, 20]}")
    cli("run")
    scans = assignments().query("repeat == 1").groupby(["role", "protocol.train"])["scan"].agg(set)
    assert scans["train", 2] < scans["train", 4] < scans["train", 6] and scans["probe", 2] == scans["probe", 6]
    accuracy = results().loc["dt"].set_index(["protocol.train", "extract.components"])["accuracy"]
    assert len(accuracy) == 6 and accuracy[6, 20] > accuracy[2, 5]
    assert Path("runs/paper/figures/sweep-2.pdf").exists()


def test_pairs_as_a_list_and_as_a_mask_agree():
    write_tables(SETS, LABELS)
    ids = np.array([f"x{index}" for index in np.flatnonzero(LABELS >= 12)])
    mask = np.random.default_rng(0).random((64, 64)) < 0.5
    rows, columns = np.nonzero(mask)
    pd.DataFrame({"probe": ids[rows], "gallery": ids[columns]}).to_csv("list.csv", index=False)
    pd.DataFrame(mask.astype(int), ids, ids)[::-1].to_csv("mask.csv")
    for name in "list", "mask":
        cli("evaluate", "-o", name, "--set", f"protocol.pairs={name}.csv")
    assert Path("list/results.csv").read_bytes() == Path("mask/results.csv").read_bytes()
    row = results("list").loc["dt"]
    assert row["genuine"] + row["impostor"] == (rows != columns).sum() and row["eer"] < 0.4
    assert json_lines("metrics", "list/scores/all/dt-probe.csv")[0]["eer"] == pytest.approx(row["eer"])


def test_open_set_thresholds_hold_for_strangers():
    write_tables(*classes(people=60, spread=(1, 1, 1)), "protocol: {strangers: 25}\ndecision: {far: 0.05}")
    cli("run", "--method", "concat")
    row = results().loc["concat"]
    assert row["strangers"] == 200 and row["fpir"] < 0.12 and row["dir"] > 0.7
    assert Path("runs/paper/figures/open-set.png").exists()


def test_a_target_far_is_kept_for_new_people():
    write_tables(*classes(people=80), "protocol: {train_subjects: 50}\ndecision: {far: 0.02}")
    cli("evaluate")
    assert results().loc[["a", "concat", "dt"], "fmr"].between(0.008, 0.035).all()


def test_attempts_and_breakdowns():
    write_tables(
        *classes(people=20, spread=(0.4,) * 3),
        "protocol: {train: 4, by: side}",
        side=np.where(PLACE % 2, "left", "right"),
    )
    cli("evaluate", "-o", "single")
    cli("evaluate", "--set", "protocol.attempt=2")
    assert results()["probes"]["dt"] == 40 and results()["accuracy"]["dt"] > results("single")["accuracy"]["dt"]
    parts = pd.read_csv("single/breakdown.csv").query("method == 'dt' and missing == 0")
    assert sorted(parts["value"]) == ["left", "right"] and parts["probes"].sum() == 80


def test_a_set_of_pure_noise_costs_the_tree_less_than_a_point():
    write_tables(*classes(38, 10, (60, 40, 60), (0.8, 0.7, 0)), "methods: [dt@a+b, dt]")
    cli("evaluate", "--set", "protocol.repeats=5")
    assert results()["accuracy"]["dt"] > results()["accuracy"]["dt@a+b"] - 0.01 > 0.9


def test_a_joined_table_helps_only_if_it_knows_the_subject(faces):
    manifest, rng = pd.read_csv(faces / "scans.csv"), np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(64, 16))).assign(scan=manifest["path"]).to_csv("noise.csv", index=False)
    telling = pd.DataFrame(np.repeat(np.eye(8), 8, axis=0)).assign(scan=manifest["path"])
    for name, table in ("plain", telling), ("shuffled", telling.sample(frac=1, random_state=0)):
        table.to_csv("who.csv", index=False)
        settings = (
            "dataset.features={noise: noise.csv, who: who.csv}",
            "methods=[dt@mpci, dt@mpci+noise, dt@mpci+who]",
            "cache=cache",
            "extract.skip=who",
        )
        cli("evaluate", "-i", faces, "-o", name, *SMALL, *(word for setting in settings for word in ("--set", setting)))
    accuracy = results("plain")["accuracy"]
    assert max(accuracy["dt@mpci"], accuracy["dt@mpci+noise"]) < accuracy["dt@mpci+who"] == 1
    assert Path("plain/results.csv").read_bytes() == Path("shuffled/results.csv").read_bytes()
    telling.replace("synthetic000/03.ply", "nobody.ply").to_csv("who.csv", index=False)
    assert "line 5 (nobody.ply)" in refusal("evaluate", "-i", faces, "--set", "dataset.features={who: who.csv}")


def test_probes_at_another_ratio_or_partly_hidden(faces):
    cli("evaluate", "-i", faces, *SMALL, "--set", "missing={regions: [scarf], fractions: []}")
    table = pd.read_csv("runs/paper/results.csv").query("method == 'mpci'")
    assert table["hidden"].fillna("").tolist() == ["", "scarf"] and table["fmr"].iloc[1] != table["fmr"].iloc[0]
    before = results()["accuracy"]
    cli("evaluate", "-i", faces, *SMALL, "--set", "protocol.probe_ratio=6.25")
    assert results()["accuracy"]["aei"] < before["aei"] and results()["accuracy"]["ri"] > 0.8


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({}, "protocol.train: 8", "p0 has 8.*--set protocol.train=7"),
        ({}, "protocol.train: 1", "two or more scans"),
        ({}, "protocol.train_subjects: 19", "fewer than 2 to enrol"),
        ({}, "protocol.group: day", "no column 'day'"),
        ({"split": np.where((LABELS == 15) & (PLACE == 0), "probe", FIXED)}, "", "no gallery scan: x120, x121"),
        ({"split": np.where(np.arange(160) == 3, "test", FIXED)}, "", r"x3 \('test'\)"),
        ({"split": np.where(np.arange(160) == 3, "train+probe", FIXED)}, "", "cannot also be.*x3"),
        ({"split": FIXED, "day": PLACE // 2}, "protocol.group: day", "share their day.*x97"),
    ],
)
def test_a_protocol_that_cannot_be_filled_is_refused_at_once(columns, settings, message):
    write_tables(SETS, LABELS, settings, **columns)
    assert pd.Series([refusal("run")]).str.contains(message).all()
    assert not Path("runs").exists()
