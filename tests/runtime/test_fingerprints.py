"""A plug-in is known by its code and its values, and by nothing else."""

import json
import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import facefuse
from facefuse.fusion.feature import Concat
from facefuse.fusion.registry import METHODS
from facefuse.fusion.tree import Tree
from facefuse.runtime.cache import fingerprint
from facefuse.runtime.fingerprints import exact_fingerprint, lasting_fingerprint
from tests.support import classes, cli, results, write_tables

HEAD = """
import dataclasses, functools, re, threading
import numba, numpy as np
import facefuse
from facefuse.fusion.tree import Tree
from facefuse.geometry.images import principal_curvatures
"""
# Each defines `plug_in`, which depends on VALUE.
PLUG_INS = {
    "partial of ours": "plug_in = functools.partial(Tree, literal=VALUE)",
    "instance of ours": "plug_in = Tree(literal=VALUE).score",
    "constant": "def plug_in(view):\n    return principal_curvatures(view.depth, view.grid, VALUE)",
    "default": "def plug_in(view, *, power=VALUE):\n    return np.power(view.depth, power)",
    "closure": "def make(n):\n    return lambda view: view.depth * n\nplug_in = make(VALUE)",
    "helper": "N = np.arange(VALUE)\ndef helper():\n    return [N for _ in 'ab']\nplug_in = lambda view: helper()",
    "set": "NAMES = {'a', 'b', 'c', 'VALUE'}\nplug_in = lambda view: NAMES if view in {'x', 'y', 'z'} else re.I",
    "subclass": "class plug_in(facefuse.ScoreFuser):\n    n = VALUE\n    def combine(self):\n        super().combine()",
    "property": "class plug_in:\n    @property\n    def n(self):\n        return VALUE",
    "dataclass": "@dataclasses.dataclass\nclass Kind:\n    n: int\nplug_in = Kind(VALUE)",
    "with a lock": "class Kind:\n    pass\nplug_in = Kind()\nplug_in.state = threading.Lock(), re.compile('VALUE')",
    "memoized": "@functools.cache\ndef plug_in(n):\n    return plug_in(n - VALUE)",
    "compiled": "@numba.njit\ndef plug_in(n):\n    return n + VALUE",
}


def plug_in(name, value, folder="."):
    path = Path(folder, f"{name}-{value}.py")
    path.parent.mkdir(exist_ok=True)
    path.write_text(HEAD + PLUG_INS[name].replace("VALUE", str(value)))
    return path


@pytest.mark.parametrize("name", PLUG_INS)
def test_another_value_gives_another_fingerprint(name):
    path, versions = Path("same-name.py"), []
    for value in 0, 10:
        path.write_text(plug_in(name, value).read_text())
        made = runpy.run_path(str(path))["plug_in"]
        versions.append((exact_fingerprint(made), lasting_fingerprint(made)))
    assert versions[0][0] != versions[1][0] and versions[0][1] != versions[1][1]


@pytest.mark.parametrize("name", ["partial of ours", "instance of ours", "closure", "dataclass", "with a lock"])
def test_values_count_even_when_the_file_is_the_same(name):
    path = plug_in(name, "N")
    path.write_text(path.read_text().replace("'N'", "str(N)"))
    assert len({fingerprint(runpy.run_path(str(path), {"N": value})["plug_in"]) for value in (0, 1, 1)}) == 2


def test_a_fingerprint_is_the_same_in_another_process_and_folder():
    code = (
        "import json, runpy, sys; from facefuse.runtime.fingerprints import *\n"
        "made = [runpy.run_path(path)['plug_in'] for path in sys.argv[1:]]\n"
        "print(json.dumps([[exact_fingerprint(each), lasting_fingerprint(each)] for each in made]))"
    )
    moved = [plug_in(name, 1, "moved").name for name in PLUG_INS]
    printed = subprocess.check_output(
        [sys.executable, "-c", code, *moved], cwd="moved", env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    made = [runpy.run_path(str(plug_in(name, 1).absolute()))["plug_in"] for name in PLUG_INS]
    here = {
        name: [exact_fingerprint(each), lasting_fingerprint(each)] for name, each in zip(PLUG_INS, made, strict=True)
    }
    assert dict(zip(PLUG_INS, json.loads(printed), strict=True)) == here


@pytest.mark.parametrize(
    "text",
    ["import mine\nplug_in = lambda: mine.size()", "def plug_in():\n    from mine import size\n    return size()"],
)
def test_a_module_that_the_plug_in_imports_counts(text, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("plug.py").write_text(text)
    Path("mine.py").touch()
    versions = set()
    for size in 1, 20:
        Path("mine.py").write_text(f"def size():\n    return {size}\n")
        made = runpy.run_path("plug.py")["plug_in"]
        versions |= {exact_fingerprint(made), lasting_fingerprint(made)}
        del sys.modules["mine"]
    assert len(versions) == 4


def test_comments_and_other_code_leave_the_lasting_fingerprint_alone():
    path = plug_in("helper", 3)
    before = lasting_fingerprint(runpy.run_path(str(path))["plug_in"])
    path.write_text(f"# mine\ndef other():\n    pass\n{path.read_text()}  # as before\n")
    assert lasting_fingerprint(runpy.run_path(str(path))["plug_in"]) == before


def test_a_plug_in_can_move_with_the_files_beside_it():
    def made(folder, name):
        path = Path(folder, "plug.py").resolve()
        path.parent.mkdir()
        path.write_text(f"import pathlib\nW = pathlib.Path(__file__).parent / '{name}'\nplug_in = lambda: W")
        return lasting_fingerprint(runpy.run_path(str(path))["plug_in"])

    assert made("here", "1/w.npy") == made("there", "1/w.npy") != made("other", "2/w.npy")


def test_the_cache_follows_a_plug_in_that_is_made_of_our_own_methods(monkeypatch):
    write_tables(*classes(spread=(0.4, 0.3, 0.3)), "methods: [dt, dt-literal, concat, mine]")
    monkeypatch.setitem(METHODS, "mine", METHODS["dt"]._replace(make=partial(Tree)))
    twins = [("dt-literal", partial(Tree, literal=True)), ("dt", partial(Tree, literal=False))]
    for twin, make in *twins, ("concat", Concat), ("dt", Tree):
        facefuse.add_method("mine", make)
        cli("evaluate")
        eer = results()["eer"]
        assert eer["mine"] == eer[twin] and eer[["dt", "dt-literal", "concat"]].is_unique


@pytest.mark.parametrize("name", ["dt", "dt-literal"])
def test_a_built_in_name_is_taken(name):
    with pytest.raises(facefuse.FacefuseError, match="is taken"):
        facefuse.add_method(name, Concat)
