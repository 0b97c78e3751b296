"""The cache, the output folder, and runs that go wrong."""

import errno
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import trimesh

from facefuse.faces import store
from facefuse.io import atomic
from tests.support import SMALL, classes, cli, refusal, results, start, write_tables


@pytest.fixture
def scans(faces):
    return Path(shutil.copytree(faces, "scans"))


@pytest.fixture
def processed(monkeypatch):
    """The scans that have gone through the geometry."""
    calls, real = [], store.process_scan
    monkeypatch.setattr(
        store, "process_scan", lambda source, *rest: calls.append(source.path.name) or real(source, *rest)
    )
    return calls


@pytest.fixture(scope="module")
def expected(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    cli("evaluate", "-i", faces, "-o", folder, *SMALL)
    return (folder / "results.csv").read_bytes()


def heed_ctrl_c():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def nudge(path):
    trimesh.load(path, process=False).apply_translation([1, 0, 0]).export(path)


def test_only_what_changed_is_computed_again(scans, processed):
    cli("evaluate", "-i", scans, *SMALL)
    assert len(processed) == 64
    cli("evaluate", "-i", scans, *SMALL, "--set", "methods=[sum]", "--set", "sweep={extract.components: [5, 9]}")
    assert len(processed) == 64
    nudge(scans / "synthetic002/03.ply")
    cli("evaluate", "-i", scans, *SMALL)
    assert processed[64:] == ["03.ply"]
    cli("evaluate", "-i", scans, *SMALL, "--set", "render.pixel_mm=4")
    assert len(processed) == 129


def test_damaged_cache_entries_are_computed_again(faces, expected):
    cli("evaluate", "-i", faces, *SMALL)
    for number, entry in enumerate(
        sorted(Path("runs/paper/cache").glob("*/*"), key=os.path.getsize, reverse=True)[::3]
    ):
        data = entry.read_bytes()
        entry.write_bytes([data[:-1] + bytes([data[-1] ^ 1]), data[: len(data) // 2], b""][number % 3])
    Path("runs/paper/results.csv").unlink()
    cli("evaluate", "-i", faces, *SMALL)
    assert Path("runs/paper/results.csv").read_bytes() == expected


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes_to_the_same_results(faces, expected, processed, stop):
    process = start("evaluate", "-j", 2, "-i", faces, *SMALL, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c)
    while len(list(Path().glob("runs/paper/cache/*/*.entry"))) < 20:
        assert process.poll() is None
        time.sleep(0.005)
    workers = psutil.Process(process.pid).children()
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode != 0
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, timeout=3)[1])
    cli("evaluate", "-i", faces, *SMALL)
    assert len(processed) < 64
    assert Path("runs/paper/results.csv").read_bytes() == expected


def test_two_runs_share_a_cache_with_any_number_of_jobs(faces, expected):
    runs = [
        start(
            "evaluate",
            "-q",
            "-j",
            jobs,
            "-i",
            faces,
            "-o",
            jobs,
            "--set",
            "cache=both",
            *SMALL,
            stdout=subprocess.DEVNULL,
        )
        for jobs in (2, 3)
    ]
    assert [run.wait(timeout=120) for run in runs] == [0, 0]
    assert Path("2/results.csv").read_bytes() == Path("3/results.csv").read_bytes() == expected


@pytest.mark.parametrize("allowed", [0, 2, 6, 20])
def test_a_full_disk_leaves_nothing_half_written(monkeypatch, allowed):
    write_tables(*classes())
    cli("evaluate", "-o", "clean")
    calls = iter(range(allowed))

    def filling(*arguments, **options):
        file = open(*arguments, **options)  # noqa: PTH123, SIM115
        if next(calls, None) is None:
            file.close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return file

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "open", filling, raising=False)
        assert "No space left" in refusal("evaluate")
    assert not list(Path().rglob(f"*{atomic.TEMPORARY}"))
    cli("evaluate")
    assert Path("runs/paper/results.csv").read_bytes() == Path("clean/results.csv").read_bytes()


def test_stale_files_go_and_others_stay():
    write_tables(*classes())
    cli("extract", "fuse", "--method", "dt", "evaluate")
    out = Path("runs/paper")
    (out / "fused/all/notes.txt").write_text("mine")
    cli("fuse", "--method", "rrw", "--set", "missing.samples=0.5")
    assert (
        (out / "fused/all/dt.npz").exists()
        and (out / "features/all/a.npz").exists()
        and not (out / "results.csv").exists()
    )
    cli("extract", "--set", "extract.components=5")
    assert [path.name for path in (out / "fused/all").iterdir()] == ["notes.txt"]


def test_a_user_s_file_is_never_overwritten():
    write_tables(*classes())
    Path("mine").mkdir()
    Path("mine/results.csv").write_text("mine")
    assert "did not write" in refusal("evaluate", "-o", "mine")
    cli("evaluate")
    Path("runs/paper/results.csv").write_text("my edits")
    assert "kept as" in cli("evaluate").stderr
    assert [Path(name).read_text() for name in ("mine/results.csv", "runs/paper/results.edited-1.csv")] == [
        "mine",
        "my edits",
    ]


def test_the_resolved_config_repeats_the_run():
    write_tables(*classes())
    cli("evaluate", "--set", "protocol.seed=7")
    cli("evaluate", "-c", "runs/paper/config.yaml", "-o", "again")
    assert Path("again/results.csv").read_bytes() == Path("runs/paper/results.csv").read_bytes()


def test_unreadable_scans_are_all_listed_and_lose_nothing(scans, processed):
    cli("evaluate", "-i", scans, *SMALL)
    (scans / "synthetic000/01.ply").write_bytes(b"")
    (scans / "synthetic001/02.ply").write_bytes(b"")
    (scans / "synthetic003/02.ply").write_text("ply\n")
    message = refusal("evaluate", "-i", scans, *SMALL)
    assert all(
        part in message
        for part in ("synthetic000/01.ply", "synthetic001/02.ply", "synthetic003/02.ply", "skip_unreadable")
    )
    assert Path("runs/paper/results.csv").exists()
    assert (
        "3 of 64 scans failed" in cli("evaluate", "-i", scans, *SMALL, "--set", "dataset.skip_unreadable=true").stdout
    )
    assert set(processed[64:]) == {"01.ply", "02.ply"}
    assert (results()["probes"] == 32).all()


def test_a_scan_with_no_face_is_named_and_counts(scans):
    trimesh.creation.icosphere(3, 90).export(scans / "synthetic004/05.ply")
    assert "synthetic004/05.ply: no face" in cli("evaluate", "-i", scans, *SMALL, "--set", "protocol.repeats=8").stdout
    assert pd.read_csv("runs/paper/scans.csv").set_index("path")["status"]["synthetic004/05.ply"] == "no face"
    assert 0 < results()["fta"]["dt"] <= 1 - results()["accuracy"]["dt"]


@pytest.mark.parametrize("name", ["copy.ply", "copy.obj"])
def test_one_scan_under_two_names_is_refused(scans, processed, name):
    original, copy = scans / "synthetic000/00.ply", scans / "synthetic001" / name
    shutil.copy(original, copy) if name.endswith("ply") else trimesh.load(original).export(copy)
    message = refusal("evaluate", "-i", scans, *SMALL)
    assert "00.ply" in message and name in message
    assert len(processed) == (2 if name.endswith("ply") else 65)


def test_names_stay_inside_the_output_and_apart(faces):
    subjects = ["../../out", "../../out", "/abs", ".."]
    pd.DataFrame({"path": sorted(faces.glob("*/00.ply"))[:4], "subject": subjects}).to_csv("m.csv", index=False)
    cli("simplify", "-i", "m.csv", "--ratio", 10)
    written = list(Path().rglob("*.ply"))
    assert len(written) == 4 and all(
        path.parts[:4] == ("runs", "paper", "meshes", "10") and len(path.parts) == 6 for path in written
    )


def test_moving_and_rescaling_the_scans_changes_nothing(scans):
    cli("evaluate", "-i", scans, "-o", "before", *SMALL)
    for path in scans.glob("*/*.ply"):
        trimesh.load(path, process=False).apply_translation([70, -300, 900]).apply_scale(0.001).export(path)
    cli("evaluate", "-i", scans, *SMALL)
    np.testing.assert_allclose(
        *(results(folder).loc["ri", ["accuracy", "eer"]].to_numpy(float) for folder in ("before", "runs/paper")),
        atol=0.02,
    )
