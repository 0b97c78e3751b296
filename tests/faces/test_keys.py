"""A scan's entries in the cache go stale with the code that made them, and with no other."""

from pathlib import Path

import pytest

from facefuse import versions
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset, ScanFile, SyntheticScan
from facefuse.faces.keys import IMAGES, ScanKeys
from facefuse.runtime.cache import code_version

SOURCES = {"ply": ScanFile(Path("a.ply")), "obj": ScanFile(Path("b.obj.gz")), "synthetic": SyntheticScan(0, 0, 0)}


def keys():
    code_version.cache_clear()
    config, names = load_config("paper"), list(SOURCES)
    made = ScanKeys(
        Dataset("", names, names, list(SOURCES.values())), names, config.load_options, config.render_options
    )
    code_version.cache_clear()
    return {name: (made.detection(scan), made.part(scan, IMAGES, 100, "")) for scan, name in enumerate(names)}


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("report/build.py", []),
        ("io/tables.py", []),
        ("io/vrml.py", []),
        ("faces/portraits.py", []),
        ("io/obj.py", ["obj"]),
        ("datasets/synthetic.py", ["synthetic"]),
        ("geometry/registration/icp.py", ["ply", "obj", "synthetic"]),
    ],
)
def test_an_edit_makes_stale_only_what_that_code_made(monkeypatch, edited, stale):
    before, read = keys(), versions._read

    def read_edited(path):
        return read(path)._replace(digest="edited") if path.as_posix().endswith(edited) else read(path)

    monkeypatch.setattr(versions, "_read", read_edited)
    after = keys()
    for entry in 0, 1:
        assert [name for name in SOURCES if before[name][entry] != after[name][entry]] == stale
