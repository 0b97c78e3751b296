"""A compiled kernel is kept while all that made it stands, and a cache that fails only costs time."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from numba.core.caching import _CacheLocator

from facefuse import versions
from facefuse.faces import compiling
from facefuse.geometry.mesh import number_rows
from facefuse.kernel import is_cached
from tests.support import ROOT


@pytest.fixture
def package(monkeypatch):
    """A copy of the source, which stands for the installed one."""
    copy = Path(shutil.copytree(ROOT / "facefuse", "facefuse", ignore=shutil.ignore_patterns("__pycache__"))).resolve()
    monkeypatch.setattr(versions, "_PACKAGE", copy)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("compiled").resolve()))
    Path("loop.py").write_text(
        "from facefuse.geometry import mesh\nfrom facefuse.kernel import kernel\n"
        "@kernel\ndef twice(n):\n    return 2 * n\n"
    )
    yield copy
    forget_the_source()


def forget_the_source():
    for function in vars(versions).values():
        if hasattr(function, "cache_clear"):
            function.cache_clear()


def was_compiled():
    """Call the kernel as a new process would."""
    forget_the_source()
    twice = runpy.run_path("loop.py", run_name=__name__)["twice"]
    assert twice(21) == 42 and is_cached(twice)
    return not twice.stats.cache_hits


@pytest.mark.parametrize(
    ("name", "compiled"), [("geometry/vectors.py", True), ("kernel.py", True), ("report/page.py", False)]
)
def test_a_kernel_is_compiled_again_when_a_file_that_it_draws_on_changes(package, name, compiled):
    assert was_compiled() and not was_compiled()
    (package / name).write_text((package / name).read_text() + "CHANGED = True\n")
    assert was_compiled() == compiled


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["emptied", "cut", "overwritten"])
def test_a_damaged_cache_is_mended(package, suffix, damage):
    assert was_compiled()
    (path,) = Path("compiled").rglob(f"*.{suffix}")
    data = path.read_bytes()
    path.write_bytes({"emptied": b"", "cut": data[:200], "overwritten": data[:200] + bytes(99) + data[299:]}[damage])
    assert was_compiled() and not was_compiled()


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_kernel_runs_with_nowhere_to_keep_it(package, monkeypatch, allowed):
    calls = iter(range(allowed))

    def refuse(_):
        if next(calls, None) is None:
            raise PermissionError

    monkeypatch.setattr(_CacheLocator, "ensure_cache_path", refuse)
    assert was_compiled() and was_compiled()


def test_a_compiled_kernel_loads_without_the_compiler():
    script = (
        "import sys, numpy as np; from facefuse.geometry.mesh import number_rows\n"
        "print(number_rows(np.eye(3, dtype=int)[[1, 0, 1]]), 'scipy.linalg' in sys.modules)"
    )
    number_rows(np.eye(3, dtype=int))
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert run.stdout == "[0 1 0] False\n", run.stderr


@pytest.mark.parametrize(("jobs", "compiled", "tasks"), [(2, False, 1), (2, True, 0), (1, False, 0)])
def test_only_on_a_first_run_does_a_worker_compile_ahead(monkeypatch, jobs, compiled, tasks):
    monkeypatch.setattr(compiling, "is_cached", lambda _: compiled)
    # Run here, since nobody would hear of a failure in the worker.
    workers = Mock(jobs=jobs, remote=False, submit=Mock(side_effect=lambda task: task()))
    compiling.compile_ahead(workers)
    assert workers.submit.call_count == tasks
