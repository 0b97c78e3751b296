"""A real scheduler and real workers, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT, SMALL, cli, refusal, start

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and a function that adds a worker."""
    processes = []

    def dask(*words, **options):
        command = [
            sys.executable,
            "-m",
            "dask",
            *words,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
        return processes[-1]

    def add_worker(**options):
        count = len(client.nthreads())
        worker = dask("worker", address, "--nthreads", "1", "--no-nanny", **options)
        client.wait_for_workers(count + 1, timeout=60)
        return worker

    try:
        dask("scheduler", "--port", "0", "--scheduler-file", str(tmp_path / "scheduler.json"))
        with distributed.Client(
            scheduler_file=str(tmp_path / "scheduler.json"), timeout=60, set_as_default=False
        ) as client:
            address = client.scheduler.address
            yield address, add_worker
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_results_equal_the_local_ones_though_a_worker_is_killed(cluster, faces):
    address, add_worker = cluster
    doomed, _ = add_worker(), add_worker()
    run = start("run", "--scheduler", address, "-i", faces, "-o", "remote", *SMALL, stdout=subprocess.DEVNULL)
    while len(list(Path().glob("remote/cache/*/*.entry"))) < 20:
        assert run.poll() is None
        time.sleep(0.005)
    doomed.kill()
    assert run.wait(timeout=180) == 0
    cli("evaluate", "-i", faces, *SMALL)
    assert Path("remote/results.csv").read_bytes() == Path("runs/paper/results.csv").read_bytes()


def test_no_workers_and_another_version_are_refused(cluster):
    address, add_worker = cluster
    assert "no workers" in refusal("evaluate", "--scheduler", address)
    other = shutil.copytree(ROOT / "facefuse", Path("other/facefuse"), ignore=shutil.ignore_patterns("__pycache__"))
    (other / "__init__.py").write_text('__version__ = "0.0.1"\n')
    add_worker(env=os.environ | {"PYTHONPATH": str(other.parent.resolve())})
    assert "has facefuse 0.0.1" in refusal("evaluate", "--scheduler", address)


def test_a_scheduler_that_does_not_answer():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in refusal(
            "evaluate", "--scheduler", f"127.0.0.1:{reserved.getsockname()[1]}"
        )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[dask]" in refusal("evaluate", "--scheduler", "127.0.0.1:1")


def test_a_portable_scan_needs_no_file(faces):
    from facefuse.datasets.dataset import ScanFile

    scan = ScanFile(Path(shutil.copy(faces / "synthetic000/00.ply", "a.ply"))).portable()
    scan.path.unlink()
    assert len(scan.read("auto", None).mesh.triangles) > 20_000
