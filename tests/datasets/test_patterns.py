from pathlib import Path

import pytest

from facefuse.datasets.folders import read_folder
from facefuse.datasets.manifest import read_manifest

PATTERN = r"(?:(?P<Season>spring|fall)/)?(?P<subject>\d+)_(?P<pose>[a-z]+)"
NAMES = ["007_up.ply", "fall/007_front.ply", "spring/12_left.ply"]


def test_named_groups_are_the_columns_of_a_folder():
    for path in map(Path, NAMES):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    dataset = read_folder(Path(), PATTERN)
    assert dataset.subjects == ["007", "007", "12"]
    assert {name: cells.tolist() for name, cells in dataset.columns.items()} == {
        "season": ["", "fall", "spring"],
        "pose": ["up", "front", "left"],
    }


def test_named_groups_add_the_columns_that_a_manifest_lacks():
    Path("m.csv").write_text("path,subject,pose\n" + "".join(f"{name},ann,own\n" for name in [*NAMES, "other.ply"]))
    dataset = read_manifest(Path("m.csv"), PATTERN, None)
    assert dataset.subjects == ["ann"] * 4
    assert dataset.columns["pose"].tolist() == ["own"] * 4
    assert dataset.columns["season"].tolist() == ["", "fall", "spring", ""]


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ("RAW", ["b/2.ply"]),
        ("/raw", ["b/2.ply", "b/raw/3.ply"]),
        ("b\\raw\\", ["b/2.ply", "raw/1.ply"]),
        ("[23].*", ["raw/1.ply"]),
    ],
)
def test_exclude_names_folders_and_files(exclude, left):
    Path("raw").mkdir()
    Path("b/raw").mkdir(parents=True)
    for name in "raw/1.ply", "b/2.ply", "b/raw/3.ply":
        Path(name).touch()
    assert read_folder(Path(), None, [exclude]).ids == left
