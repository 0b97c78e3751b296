"""Models: trained once, saved, and used on other people."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facefuse
from facefuse.fusion.registry import METHODS
from tests.support import classes, cli, json_lines, refusal, results, write_tables

SETS, LABELS = classes(people=20)
PLACE = np.arange(len(LABELS)) % 8
SPLITS = {
    "new people": np.where(LABELS < 12, "train", np.where(PLACE < 2, "gallery", "probe")),
    "known people": np.where(PLACE < 5, "train", "probe"),
    "some of each": np.where(PLACE < 4, np.where(LABELS < 12, "train+gallery", "gallery"), "probe"),
}


def table(folder):
    return pd.read_csv(Path(folder, "results.csv"))


@pytest.mark.parametrize("split", SPLITS)
def test_an_applied_model_gives_the_numbers_of_the_direct_run(split):
    write_tables(
        SETS, LABELS, f"methods: {'all' if split == 'new people' else '[dt, svm, score-sum]'}", split=SPLITS[split]
    )
    cli("evaluate", "-o", "direct")
    cli("train", "--model", "m.model")
    assert "the model m.model is applied" in " ".join(cli("evaluate", "--set", "model=m.model").stdout.split())
    pd.testing.assert_frame_equal(table("runs/paper"), table("direct"), atol=1e-4)


def test_a_model_needs_nothing_of_its_training_data_and_suits_any_gallery():
    write_tables(SETS, LABELS, split=SPLITS["new people"])
    cli("evaluate", "-o", "direct")
    write_tables([data[:96] for data in SETS], LABELS[:96])
    cli("train", "--model", "m.model")
    write_tables([data[96:] for data in SETS], LABELS[96:], "model: m.model\nprotocol.gallery: 2")
    cli("run")
    pd.testing.assert_frame_equal(table("runs/paper"), table("direct"), atol=1e-4)
    assert json_lines("metrics", "runs/paper/scores/all/dt-dev.csv")[0]["fmr"] == pytest.approx(
        results()["promised_fmr"]["dt"]
    )


def test_a_model_is_never_tested_on_what_it_learnt_from():
    write_tables(SETS, LABELS)
    cli("train", "--model", "m.model")
    assert "m.model learnt from these scans, so they cannot probe" in refusal("evaluate", "--set", "model=m.model")
    write_tables(*classes(people=6, seed=1))
    assert "6 of the 6 tested people have the id of" in " ".join(
        cli("evaluate", "--set", "model=m.model").stdout.split()
    )
    assert (results()["shared_subjects"] == 6).all()


def test_what_does_not_fit_a_model_is_named():
    write_tables(SETS, LABELS)
    cli("train", "--model", "m.model")
    write_tables(*classes(seed=1), "model: m.model")
    assert "other 'extract' settings" in refusal("evaluate", "--set", "extract.components=5")
    assert "trained without sensor-sum" in refusal("evaluate", "--method", "sensor-sum")
    assert "needs the feature table 'a'" in refusal("match", "a.ply", "b.ply", "--model", "m.model")
    write_tables(*classes(widths=(30, 20, 9), seed=1), "model: m.model")
    assert "12 columns of 'c', and this dataset has 9" in refusal("evaluate")
    write_tables(*classes(widths=(30, 20), spread=(1, 1), seed=1), "model: m.model")
    assert "feature sets a, b, c, and this dataset gives a, b" in refusal("evaluate")


def test_the_file_is_private_holds_no_pickle_and_replaces_nothing_else():
    write_tables(SETS, LABELS)
    before = Path("a.csv").read_bytes()
    assert "is not a facefuse model" in refusal("train", "--model", "a.csv")
    assert Path("a.csv").read_bytes() == before
    for _ in range(2):
        cli("train", "--model", "m.model")
    assert Path("m.model").stat().st_mode & 0o777 == 0o600
    assert all(array.dtype.kind in "biuf" for array in np.load("m.model", allow_pickle=False).values())


def test_a_damaged_or_newer_model_is_refused():
    write_tables(SETS, LABELS)
    cli("train", "--model", "m.model")
    whole = Path("m.model").read_bytes()
    middle = len(whole) // 2
    for damaged in whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], b"notes":
        Path("m.model").write_bytes(damaged)
        assert "m.model is damaged" in refusal("evaluate", "--set", "model=m.model")
    for header, message in ({"format": 99}, "Upgrade"), ({"format": 1}, "damaged"):
        with Path("m.model").open("wb") as file:
            np.savez(file, **{"facefuse-model": np.frombuffer(json.dumps(header).encode(), np.uint8)})
        assert message in refusal("evaluate", "--set", "model=m.model")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("method", ["score-blend", "dt", "score-logistic", "sensor-sum"])
def test_a_saved_model_compares_faces_as_it_did_before(faces, cache, method):
    settings = {"dataset.path": faces, "ratios": [100], "methods": [f"best={method}"], "cache": cache}
    model = facefuse.train("best", settings, jobs=1)
    model.save("m.model")
    first, second, other = (
        facefuse.load_face(faces / name)
        for name in ("synthetic000/00.ply", "synthetic000/01.ply", "synthetic001/00.ply")
    )
    loaded = facefuse.Model.load("m.model")
    assert loaded.compare(first, second) == pytest.approx(model.compare(first, second), abs=1e-4)
    assert loaded.compare(first, second) > loaded.compare(first, other) and loaded.threshold(0.01) == model.threshold(
        0.01
    )
    assert ("training" in loaded.recognizer.stored["system"]) == (
        METHODS[method].make().stored.__qualname__ == "Method.stored"
    )


def test_a_descriptor_of_700_values_works_in_experiments_models_and_galleries(faces):
    Path("mine.py").write_text(
        "import numpy as np, facefuse\n"
        "def coarse(face):\n"
        "    depth = face.image('ri')\n"
        "    return depth[~np.isnan(depth)][::3][:700]\n"
        "facefuse.add_descriptor('coarse', coarse)\n"
    )
    probe = shutil.copytree(faces, "scans") and shutil.move("scans/synthetic002/07.ply", "probe.ply")
    mine = "--plugin", "mine.py", "--set", "descriptors=[coarse]", "--set", "images=[]", "--set", "ratios=[100]"
    cli("evaluate", "-i", "scans", *mine, "--set", "protocol.repeats=1")
    assert results()["accuracy"]["coarse"] > 0.8
    cli("enroll", "-g", "g", "-i", "scans", *mine, "--set", "face_model=false")
    assert (
        json_lines("identify", "-g", "g", probe, "--plugin", "mine.py")[0]["candidates"][0]["subject"] == "synthetic002"
    )
    cli("train", "-i", "scans", "--model", "m.model", *mine)
    own, other = json_lines(
        "match",
        probe,
        "scans/synthetic002/00.ply",
        "scans/synthetic003/00.ply",
        "--model",
        "m.model",
        "--plugin",
        "mine.py",
    )
    assert own["score"] > other["score"]
    Path("mine.py").write_text(Path("mine.py").read_text().replace("::3", "1::3"))
    assert "descriptor 'coarse' has changed" in refusal("identify", "-g", "g", probe, "--plugin", "mine.py")
    assert "descriptor 'coarse' has changed" in refusal(
        "match", probe, probe, "--model", "m.model", "--plugin", "mine.py"
    )


def test_a_format_1_model_still_opens(faces):
    """Never regenerate this file: it stands for the models that users have. It learnt from other synthetic people."""
    path = Path(__file__).with_name("format-1.model")
    own, other = json_lines(
        "match",
        *(faces / name for name in ("synthetic000/00.ply", "synthetic000/01.ply", "synthetic001/00.ply")),
        "--model",
        path,
    )
    assert own["score"] > 0 > other["score"]
    cli("evaluate", "-i", faces, "--set", f"model={path}")
    assert results()["accuracy"]["best"] > 0.8
