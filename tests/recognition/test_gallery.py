import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

from facefuse import Gallery
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.io.meshes import ply_bytes
from tests.support import cli, json_lines, refusal


def new_scan(subject, sample):
    path = Path(f"{subject}-{sample}.ply")
    path.write_bytes(ply_bytes(synthetic_scan(0, subject, sample)))
    return path


@pytest.fixture(scope="module")
def enrolled(faces, tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "people.gallery"
    cli("enroll", "-g", path, "-i", faces)
    return path


@pytest.fixture
def gallery(enrolled):
    return Path(shutil.copy(enrolled, "people.gallery"))


def test_it_is_one_private_file_made_by_the_best_pipeline(enrolled):
    assert list(enrolled.parent.iterdir()) == [enrolled] and enrolled.stat().st_mode & 0o777 == 0o600
    assert "normals" in Gallery.load(enrolled).sets


def test_the_enrolled_rank_first_and_strangers_get_no_match(gallery):
    own = json_lines("identify", "-g", gallery, *(new_scan(subject, 10) for subject in range(8)))
    assert [line["candidates"][0]["subject"] for line in own] == [f"synthetic{subject:03d}" for subject in range(8)]
    strangers = json_lines("identify", "-g", gallery, *(new_scan(subject, 0) for subject in range(20, 40)))
    assert sum(line["subject"] is not None for line in strangers) <= 1
    right, wrong = json_lines("verify", "-g", gallery, "synthetic002", "2-10.ply", "3-10.ply", "--far", 0.05)
    assert right["accepted"] and not wrong["accepted"] and right["threshold"] < own[0]["threshold"]


def test_no_face_is_never_matched(gallery):
    trimesh.creation.icosphere(3, 90).export("ball.ply")
    (line,) = json_lines("identify", "-g", gallery, "ball.ply", "--far", 0.99)
    assert (line["status"], line["subject"], line["candidates"]) == ("no face", None, [])
    assert json_lines("verify", "-g", gallery, "synthetic000", "ball.ply")[0]["accepted"] is False


def test_removal_leaves_nothing_of_a_person(gallery):
    before = dict(np.load(gallery))
    cli("enroll", "-g", gallery, "--subject", "newcomer", new_scan(30, 0))
    assert "newcomer" in cli("enroll", "-g", gallery, "--list").stdout
    assert json_lines("identify", "-g", gallery, new_scan(30, 10))[0]["candidates"][0]["subject"] == "newcomer"
    cli("enroll", "-g", gallery, "--remove", "newcomer")
    assert all(np.array_equal(array, before[name]) for name, array in np.load(gallery).items())


def test_mistakes_change_nothing(gallery, faces):
    before, scan = gallery.read_bytes(), faces / "synthetic000/00.ply"
    assert "Did you mean" in refusal("enroll", "-g", gallery, "--remove", "synthetic00")
    assert "not in the gallery" in refusal("verify", "-g", gallery, "nobody", scan)
    assert "already enrolled" in refusal("enroll", "-g", gallery, "--subject", "other", scan)
    assert "other 'images' settings" in refusal(
        "enroll", "-g", gallery, "-c", "paper", "--set", "preprocess.crop_mm=170", "-i", faces
    )
    assert gallery.read_bytes() == before
    for damaged in before[:1000], before[:90_000] + b"x" + before[90_001:], b"notes":
        gallery.write_bytes(damaged)
        assert "damaged" in refusal("enroll", "-g", gallery, "-i", faces)
        assert gallery.read_bytes() == damaged


def test_a_newer_gallery_is_refused(gallery):
    with gallery.open("wb") as file:
        np.savez(file, **{"facefuse-gallery": np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8)})
    assert "Upgrade" in refusal("identify", "-g", gallery, "a.ply")


def test_too_few_people_can_be_enrolled_but_not_asked_for():
    assert "Enrol more" in " ".join(cli("enroll", "-g", "g", "--subject", "a", new_scan(0, 0)).stdout.split())
    assert "Enrol more" in refusal("identify", "-g", "g", "0-0.ply")


def test_a_format_1_gallery_still_opens():
    """Never regenerate this file: it stands for the galleries that users have."""
    gallery = Gallery.load(Path(__file__).with_name("format-1.gallery"))
    assert pd.Series(gallery.people).tolist() == [3] * 6
    assert [gallery.identify(new_scan(subject, 1)).candidates[0][0] for subject in range(6)] == list(gallery.people)
