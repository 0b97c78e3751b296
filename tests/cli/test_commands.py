import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

from facefuse.cli import main
from facefuse.fusion.registry import METHODS
from tests.support import SMALL, classes, cli, json_lines, refusal, results, write_tables

TINY = "--set", "dataset.synthetic={subjects: 4, samples: 8}", "--set", "protocol.repeats=2"


@pytest.mark.parametrize(
    ("words", "written"),
    [
        (["simplify"], "meshes/6.25/synthetic003/07.ply"),
        (["render"], "images/sheet.png"),
        (["extract"], "features/12.5/aei.npz"),
        (["fuse", "--method", "dt"], "fused/100/dt.csv"),
        (["evaluate", "--missing", "0.2"], "scores/50/dt-probe.csv"),
    ],
)
def test_each_stage_works_alone_in_an_empty_folder(words, written):
    result = cli(*words, *TINY)
    assert all(Path("runs/paper", name).exists() for name in (written, "scans.csv", "config.yaml"))
    assert (
        "synthetic" in result.stdout and "\x1b" not in result.output and max(map(len, result.stdout.splitlines())) <= 80
    )


def test_a_chain_passes_its_choices_on_and_writes_the_promised_files():
    cli(
        "simplify",
        "--ratio",
        25,
        *TINY,
        "render",
        "extract",
        "fuse",
        "--method",
        "dt",
        "evaluate",
        "--missing",
        0.5,
        "--missing-samples",
        1,
    )
    out = Path("runs/paper")
    table = pd.read_csv(out / "results.csv")
    assert list(table)[:11] == [
        "ratio",
        "method",
        "missing",
        "accuracy",
        "far",
        "frr",
        "eer",
        "probes",
        "fmr",
        "fnmr",
        "fta",
    ]
    assert ({*table["ratio"]}, {*table["missing"]}) == ({25}, {0, 0.5})
    assert list(results().index) == ["mpci", "aei", "ri", "mean", "mpci-pca", "aei-pca", "ri-pca", "dt"]
    assert results()["eer"]["mean"] == pytest.approx(results()["eer"][:3].mean())
    assert list(pd.read_csv(out / "scans.csv"))[:9] == [
        "path",
        "subject",
        "status",
        "nose_x",
        "nose_y",
        "nose_z",
        "rotvec_x",
        "rotvec_y",
        "rotvec_z",
    ]
    assert list(pd.read_csv(out / "fused/25/dt.csv"))[:6] == ["level", "node", "weights", "mcc", "rank", "kept"]
    features, images = np.load(out / "features/25/ri.npz"), np.load(out / "images/25/ri.npz")
    assert features["features"].shape == (32, 3) and (features["role"] == "train").sum() == 24
    assert images["scan"].tolist() == features["scan"].tolist() and len(images["images"]) == 32
    assert "ratios: [100.0, 50.0" in (out / "config.yaml").read_text()


@pytest.mark.parametrize("decision", ["{}", "{prior: 0.1, cost_fr: 3}"])
@pytest.mark.parametrize("people", [10, 200])
def test_metrics_on_our_scores_repeats_the_split(decision, people):
    write_tables(*classes(people, 12), f"decision: {decision}\nmethods: dt")
    cli("evaluate")
    row = pd.read_csv("runs/paper/splits.csv").query("method == 'dt' and missing == 0 and repeat == 0").iloc[0]
    dev, probe = sorted(Path("runs/paper/scores/all").glob("dt-*"))
    assert probe.suffix == (".npz" if people > 100 else ".csv")
    (both,) = json_lines("metrics", dev, "--test", probe, *["--threshold", np.log(3)] * (decision != "{}"))
    (alone,) = json_lines("metrics", probe)
    assert [both["test"][key] for key in ("fmr", "fnmr", "far", "frr")] == pytest.approx(
        row[["fmr", "fnmr", "far", "frr"]].tolist()
    )
    assert (alone["eer"], alone["rank1"], both["fmr"]) == pytest.approx(
        (row["eer"], row["accuracy"], row["promised_fmr"])
    )


@pytest.mark.parametrize("name", main.commands)
def test_help_has_an_example(name):
    assert f"facefuse {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, facefuse.cli; sys.exit(any(name in sys.modules for name in ('numpy', 'pydantic', 'rich')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_methods_are_listed():
    assert [line.split()[0] for line in cli("methods").stdout.splitlines()[2:] if line[:1].strip()] == list(METHODS)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "-i", "nowhere"], "does not exist"),
        (["run", "-i", "."], "holds no scans"),
        (["run", "-c", "quik"], "Did you mean 'quick'"),
        (["simplify", "evaluate", "--method", "tree"], "not a fusion method"),
        (["simplify", "--ratio", "0.5"], "per cent"),
        (["simplify", "evaluat"], "Did you mean 'evaluate'"),
        (["run", "--set", "train"], "KEY=VALUE"),
        (["inspect", "gone.ply"], "no such file"),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(words, message):
    assert message in refusal(*words)
    assert not list(Path().iterdir())


def test_inspect(faces):
    trimesh.creation.box([200] * 3).export("box.stl")
    face, box = json_lines("inspect", faces / "synthetic000/03.ply", "--png", "a.png", "box.stl")
    assert (face["status"], face["units"]) == ("ok", "mm") and 0.4 < face["rotvec"][1] < 0.8
    assert (box["vertices"], box["triangles"], box["status"], box["nose"]) == (8, 12, "no face", None)
    cli("inspect", "box.stl", "--png", "a.png")
    Path("mine.png").write_text("mine")
    assert "did not draw" in refusal("inspect", "box.stl", "--png", "mine.png")


@pytest.mark.parametrize("layout", ["manifest", "folders", "flat"])
def test_init_writes_a_config_that_runs(faces, layout):
    shutil.copytree(faces, "my scans")
    if layout != "manifest":
        Path("my scans/scans.csv").unlink()
        for path in sorted(Path("my scans/synthetic003").iterdir())[1:]:
            path.unlink()
    for path in list(Path("my scans").glob("*/*.ply")) * (layout == "flat"):
        path.rename(f"my scans/{path.parent.name}_{path.name}")
    assert "8 subjects" in cli("init", "my scans").stdout
    cli("evaluate", "--ratio", 100, "--set", "protocol.repeats=1")
    assert results("runs/facefuse")["accuracy"]["ri"] > 0.6
    assert "exists already" in refusal("init", "my scans")


def test_synth_writes_what_the_built_in_dataset_holds(faces):
    cli("evaluate", "-i", faces, "-o", "files", *SMALL)
    cli("evaluate", "--set", "dataset.synthetic={subjects: 8, samples: 8}", *SMALL)
    pd.testing.assert_frame_equal(results("files"), results(), atol=1e-3)
    assert "other files" in refusal("synth", ".")


def test_scans_can_be_taken_as_they_lie(faces):
    cli("simplify", "-i", faces / "synthetic000/00.ply", "--ratio", 100, "--set", "preprocess.register=false")
    written = trimesh.load("runs/paper/meshes/100/synthetic000/00.ply")
    np.testing.assert_allclose(written.bounds, trimesh.load(faces / "synthetic000/00.ply").bounds)
