"""What a run was given stays as it is, and what it writes is for its owner and is never taken for a scan."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from facefuse.datasets.folders import read_folder
from facefuse.errors import FacefuseError
from facefuse.runtime.output import Output
from tests.support import classes, cli, refusal, write_tables


@pytest.fixture
def scans(faces):
    """Two people with two scans each, and a manifest of them."""
    names = [f"synthetic00{person}/0{scan}.ply" for person in (0, 1) for scan in (0, 1)]
    for name in names:
        Path("scans", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(faces / name, Path("scans", name))
    pd.DataFrame({"path": names, "subject": [name[:12] for name in names]}).to_csv("scans/m.csv", index=False)
    return Path("scans")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("given", ["runs/paper/meshes/50", "link", "runs/paper/meshes/50/synthetic000/00.ply", "m.csv"])
def test_a_run_does_not_remove_the_scans_that_it_was_given(scans, given):
    cli("simplify", "-i", scans, "--ratio", 50)
    Path("link").symlink_to("runs/paper/meshes/50")
    Path("one.ply").symlink_to("runs/paper/meshes/50/synthetic000/00.ply")
    Path("m.csv").write_text("path,subject\none.ply,a\n")
    before = contents("runs/paper")
    assert "is an input" in refusal("render", "-i", given, "--ratio", 100)
    assert contents("runs/paper") == before
    cli("render", "-i", given, "--ratio", 100, "-o", "other")


@pytest.mark.parametrize(
    "setting",
    [
        "protocol.assignments=runs/paper/assignments.csv",
        "sweep={protocol.assignments: [copy.csv, runs/paper/assignments.csv]}",
        "dataset.features={a: runs/paper/features/all/a.npz, b: runs/paper/features/all/b.npz}",
    ],
)
def test_a_run_does_not_replace_the_tables_that_it_was_given(setting):
    write_tables(*classes(widths=(9, 9), spread=(1, 1)), "methods: [concat]")
    cli("extract", "evaluate")
    shutil.copy("runs/paper/assignments.csv", "copy.csv")
    before = contents("runs/paper")
    assert "is an input" in refusal("evaluate", "--set", setting)
    assert contents("runs/paper") == before
    cli("evaluate", "-c", "runs/paper/config.yaml")
    assert Path("runs/paper/results.csv").read_bytes() == before[Path("runs/paper/results.csv")]


def test_a_refused_output_is_free_for_the_next_run():
    with Output(Path("out")) as output:
        output.adopt({"stage": "key"})
        output.write("stage", "scores/a.csv", b"1")
    with pytest.raises(FacefuseError, match="is an input"), Output(Path("out"), [Path("out/scores/../scores/a.csv")]):
        pass
    with Output(Path("out"), [Path("absent.csv")]) as output:
        assert output.names("stage") == ["scores/a.csv"]


def test_a_figure_replaces_only_an_earlier_figure(scans):
    scan = scans / "synthetic000/00.ply"
    Path("scores.png").write_text("# Drawn by facefuse\n1 0.9\n1 0.7\n-1 0.2\n-1 0.8\n")
    Path("link.png").symlink_to(scan)
    for _ in range(2):
        cli("inspect", scan, "--png", "drawn.png")
    before = contents(".")
    assert "Choose another name" in refusal("metrics", "scores.png", "--plot", "scores.png")
    assert "is an input" in refusal("inspect", scan, "--png", "link.png")
    assert "is an input" in refusal("inspect", scan, "drawn.png", "--png", "drawn.png")
    assert contents(".") == before


@pytest.mark.parametrize("output", ["scans", "scans/synthetic000", "scans/synthetic000/out", "scans/runs/one"])
def test_results_among_the_scans_neither_hide_a_person_nor_add_one(scans, output):
    before = read_folder(scans, None)
    cli("simplify", "render", "-i", scans / "m.csv", "-o", output, "--set", "ratios=[50]")
    Path(output, "meshes/50/synthetic000/00.ply").write_text("edited")
    cli("simplify", "render", "-i", scans / "m.csv", "-o", output, "--set", "ratios=[25]")
    after = read_folder(scans, None)
    assert (after.ids, after.subjects) == (before.ids, before.subjects)


def test_output_and_cache_are_for_their_owner_alone(scans):
    usual = os.umask(0)
    try:
        cli("simplify", "render", "-i", scans, "-o", "new/out", "--set", "cache=new/cache", "--set", "ratios=[50]")
    finally:
        os.umask(usual)
    made = [Path("new"), *Path("new").rglob("*")]
    assert len(made) > 20 and not [path for path in made if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("pattern", [None, r"^(\w+)/", r"(.+)/"])
def test_a_stray_character_after_a_folder_s_name_makes_no_new_person(pattern):
    for number, end in enumerate(["", " ", "\N{NO-BREAK SPACE}", "\N{ZERO WIDTH SPACE}"]):
        Path(f"scans/ann{end}").mkdir(parents=True)
        Path(f"scans/ann{end}/bob{end}_{number}.ply").touch()
    assert read_folder(Path("scans"), pattern).subjects == ["ann"] * 4
    assert read_folder(Path("scans"), "^(.+)_").subjects == ["bob"] * 4
