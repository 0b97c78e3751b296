import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh

from facefuse import Gallery, load_face
from facefuse.config.loading import build_config
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.errors import FacefuseError
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.io import limits
from facefuse.io.atomic import TEMPORARY
from facefuse.io.meshes import ply_bytes
from facefuse.recognition import own_model
from facefuse.recognition.training import Training
from facefuse.runtime.locks import changing
from tests.support import cli, json_lines, refusal, start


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


def test_it_is_one_private_file_that_uses_the_built_in_model(enrolled):
    assert list(enrolled.parent.iterdir()) == [enrolled] and enrolled.stat().st_mode & 0o777 == 0o600
    gallery = Gallery.load(enrolled)
    assert (gallery.model_source, gallery.scans.sets) == ("built-in", {})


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


def test_a_gallery_starts_from_one_scan_of_one_person():
    cli("enroll", "-g", "g", "--subject", "a", new_scan(0, 0))
    own, other = json_lines("identify", "-g", "g", new_scan(0, 1), new_scan(1, 0))
    assert (own["subject"], other["subject"]) == ("a", None)
    cli("enroll", "-g", "g", "--remove", "a")
    assert "empty" in refusal("identify", "-g", "g", "0-1.ply")
    cli("enroll", "-g", "g", "--subject", "b", "1-0.ply")
    assert json_lines("identify", "-g", "g", new_scan(1, 1))[0]["subject"] == "b"


def test_a_gallery_that_learns_needs_people_to_learn_from():
    said = cli("enroll", "-g", "g", "-c", "paper", "--subject", "a", new_scan(0, 0)).stdout
    assert "Enrol more" in " ".join(said.split()) and "Enrol more" in refusal("identify", "-g", "g", "0-0.ply")


def test_a_model_of_its_own_is_learnt_once_and_again_without_whoever_is_removed(faces, monkeypatch):
    cli("enroll", "-g", "all", "-c", "paper", "-i", faces)
    shutil.copytree(faces, "seven", ignore=shutil.ignore_patterns("synthetic003", "*.csv"))
    cli("enroll", "-g", "seven.gallery", "-c", "paper", "-i", "seven")
    with monkeypatch.context() as patch:
        patch.delattr(Training, "cross_fit")
        cli("enroll", "-g", "all", "--subject", "newcomer", *(new_scan(30, sample) for sample in range(3)))
        assert json_lines("identify", "-g", "all", new_scan(30, 5))[0]["candidates"][0]["subject"] == "newcomer"
        cli("enroll", "-g", "all", "--remove", "newcomer")
    assert "has just been learnt from 7" in " ".join(
        cli("enroll", "-g", "all", "--remove", "synthetic003").stdout.split()
    )
    removed, never = np.load("all"), np.load("seven.gallery")
    assert list(removed) == list(never) and all(np.array_equal(removed[name], never[name]) for name in never)


def test_a_supplied_model_stays_as_it_is(faces):
    cli("train", "-c", "best", "-i", faces, "--set", "ratios=[100]", "--model", "m.model")
    assert "Its model was supplied" in cli("enroll", "-g", "g", "--model", "m.model").stdout
    for person in 20, 21:
        cli("enroll", "-g", "g", "--subject", f"p{person}", new_scan(person, 0), "--model", "m.model")
    (before,) = json_lines("verify", "-g", "g", "p20", new_scan(20, 1))
    assert "stays as it is" in " ".join(cli("enroll", "-g", "g", "--remove", "p21").stdout.split())
    assert json_lines("verify", "-g", "g", "p20", "20-1.ply") == [
        before | {"score": pytest.approx(before["score"], abs=1e-3)}
    ]
    assert before["score"] == pytest.approx(
        json_lines("match", "20-0.ply", "20-1.ply", "--model", "m.model")[0]["score"], abs=1e-3
    )
    cli("train", "-i", faces, "--set", "ratios=[100]", "--model", "other.model")
    assert "another model" in refusal("enroll", "-g", "g", "--model", "other.model", "--subject", "x", new_scan(22, 0))


def test_a_moved_copy_of_an_enrolled_scan_is_not_enrolled_again(gallery, faces):
    trimesh.load(faces / "synthetic000/00.ply", process=False).apply_translation([1, 0, 0]).export("moved.ply")
    assert "already enrolled as 'synthetic000'" in refusal("enroll", "-g", gallery, "--subject", "other", "moved.ply")


def test_enroll_saves_a_format_1_gallery_as_format_2_and_nothing_else_writes():
    old = Path(shutil.copy(Path(__file__).with_name("format-1.gallery"), "old.gallery"))
    before, stored = old.read_bytes(), dict(np.load(old))
    (line,) = json_lines("identify", "-g", old, new_scan(2, 1))
    cli("verify", "-g", old, line["candidates"][0]["subject"], "2-1.ply")
    assert old.read_bytes() == before
    settings = Gallery.load(old).settings()
    cli("enroll", "-g", old, "--subject", "newcomer", new_scan(30, 0))
    new = Gallery.load(old)
    assert json.loads(np.load(old)["facefuse-gallery"].tobytes())["format"] == 2 and new.settings() == settings
    assert all(np.array_equal(data[:18], stored[f"images/{kind}"]) for kind, data in new.scans.sets.items())
    assert new.identify("2-1.ply").candidates[0][0] == line["candidates"][0]["subject"] and len(new.people) == 7


def test_a_format_1_gallery_still_opens():
    """Never regenerate this file: it stands for the galleries that users have."""
    gallery = Gallery.load(Path(__file__).with_name("format-1.gallery"))
    assert pd.Series(gallery.people).tolist() == [3] * 6
    assert [gallery.identify(new_scan(subject, 1)).candidates[0][0] for subject in range(6)] == list(gallery.people)


def test_a_second_enroll_waits_and_no_removal_is_lost(gallery):
    with changing(gallery):
        other = start("enroll", "-g", gallery, "--remove", "synthetic001", stderr=subprocess.PIPE)
        assert "Waiting" in other.stderr.readline()
        Gallery.load(gallery).remove(["synthetic000"]).save(gallery)
    other.communicate(timeout=100)
    assert other.returncode == 0
    assert list(Gallery.load(gallery).people) == [f"synthetic{number:03d}" for number in range(2, 8)]
    assert list(Path().iterdir()) == [gallery]


def test_of_saves_at_once_one_succeeds_and_the_rest_say_so(gallery):
    loaded = Gallery.load(gallery)

    def removes(person):
        try:
            loaded.remove([person]).save(gallery)
        except FacefuseError:
            return False
        return True

    with ThreadPoolExecutor(8) as threads:
        removed = dict(zip(loaded.people, threads.map(removes, loaded.people), strict=True))
    assert sum(removed.values()) == 1
    assert [*Gallery.load(gallery).people] == [person for person, gone in removed.items() if not gone]


def test_the_lock_admits_one_at_a_time_though_its_file_comes_and_goes():
    path = Path("count")
    path.write_text("0")

    def add_one(_):
        with changing(path):
            count = int(path.read_text())
            time.sleep(0.002)
            path.write_text(str(count + 1))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add_one, range(60)))
    assert path.read_text() == "60"


def test_the_copy_that_a_killed_save_leaves_does_not_outlive_a_removal(gallery):
    code = "import os, facefuse; os.fsync = os._exit; facefuse.Gallery.load('people.gallery').save('people.gallery')"
    subprocess.run([sys.executable, "-c", code], check=False)
    assert len(list(Path().glob(f".*{TEMPORARY}"))) == 1
    shutil.copy(gallery, f".0123456789abcdef{TEMPORARY}")
    Gallery.load(gallery).remove(["synthetic000"]).save(gallery)
    assert list(Path().iterdir()) == [gallery]


def test_a_changed_plug_in_is_noticed_and_nothing_is_lost(faces, monkeypatch):
    monkeypatch.setitem(IMAGE_KINDS, "mine", lambda view: view.depth)
    for name, power in ("first.py", 1), ("changed.py", 2), ("moved.py", 1):
        Path(name).write_text(
            f"# {name}\nimport facefuse\nfacefuse.add_image_kind('mine', lambda view: view.depth ** {power})"
        )
    settings = "--set", "images=[ri, mine]", "--set", "methods=[concat]"
    cli("enroll", "--plugin", "first.py", "-g", "g", "-i", faces, *settings)
    before, scan, changed = Path("g").read_bytes(), new_scan(2, 10), ("--plugin", "changed.py", "-g", "g")
    for words in ["identify"], ["verify", "synthetic002"], ["enroll", "--subject", "synthetic002"]:
        assert "image kind 'mine' has changed" in refusal(*words, *changed, scan)
    assert Path("g").read_bytes() == before
    assert "synthetic007" in cli("enroll", *changed, "--list").stdout
    cli("enroll", *changed, "--remove", "synthetic007")
    assert "has changed" in refusal("identify", *changed, scan)
    (line,) = json_lines("identify", "--plugin", "moved.py", "-g", "g", scan)
    assert line["candidates"][0]["subject"] == "synthetic002"
    del IMAGE_KINDS["mine"]
    assert "--plugin" in refusal("identify", "-g", "g", scan)


@pytest.mark.parametrize("name", ["format-2.gallery", "format-2-own-model.gallery"])
def test_a_format_2_gallery_still_opens(name):
    """Never regenerate these files: they stand for the galleries that users have."""
    gallery = Gallery.load(Path(__file__).with_name(name))
    assert pd.Series(gallery.people).tolist() == [3] * 6
    assert [gallery.identify(new_scan(subject, 5)).candidates[0][0] for subject in range(6)] == list(gallery.people)


def test_people_who_are_more_alike_than_the_model_expects_raise_the_threshold():
    cli("synth", "alike", "--subjects", 40, "--samples", 1)
    cli("enroll", "-g", "g", "-i", "alike")
    strangers = json_lines("identify", "-g", "g", *(new_scan(subject, 0) for subject in range(40, 100)))
    usual = Gallery.load(Path("g")).model.threshold(0.01, 40)
    assert sum(line["candidates"][0]["score"] > usual for line in strangers) >= 5
    assert sum(line["subject"] is not None for line in strangers) <= 2


def test_a_gallery_that_learns_a_fixed_rule_from_its_own_people_names_them():
    cli("synth", "forty", "--subjects", 40, "--samples", 4)
    cli("enroll", "-g", "g", "-i", "forty", "--set", "face_model=false", "--set", "methods=[best=score-sum]")
    lines = json_lines("identify", "-g", "g", *(new_scan(subject, 10) for subject in range(60)))
    assert sum(line["subject"] == f"synthetic{subject:03d}" for subject, line in enumerate(lines[:40])) >= 20
    assert all(line["subject"] is None for line in lines[40:])


def test_relearning_is_refused_where_there_is_nothing_to_learn_from(gallery):
    before = gallery.read_bytes()
    assert "built-in face model, and keeps no images" in refusal("enroll", "-g", gallery, "--relearn")
    assert gallery.read_bytes() == before


def test_a_read_only_gallery_gives_the_same_answers_and_cannot_lose_its_images():
    path = shutil.copy(Path(__file__).with_name("format-2-own-model.gallery"), "g")
    whole, read_only = Gallery.load(path), Gallery.load(path, read_only=True)
    assert read_only.identify(new_scan(2, 5)) == whole.identify("2-5.ply") and not read_only.scans.sets
    with pytest.raises(FacefuseError, match="read_only"):
        read_only.save(path)


@pytest.mark.parametrize(("method", "matcher"), [("score-sum", "cosine"), ("dt", "cosine"), ("score-blend", "nearest")])
def test_a_large_gallery_gives_the_same_answers_from_each_persons_merged_scans(method, matcher, monkeypatch):
    monkeypatch.setattr("facefuse.recognition.gallery._REPEATS_WORTH_MERGING", 1)
    old = Gallery.load(Path(__file__).with_name("format-1.gallery"))
    config = build_config(old.settings() | {"methods": [method], "fusion": {"matchers": [matcher]}})
    replace(old, config=config, source_digest=None).relearnt().save("g")
    cli("enroll", "-g", "g", "--subject", "new", new_scan(30, 0), new_scan(30, 1))
    whole, read_only = Gallery.load("g"), Gallery.load("g", read_only=True)
    assert (read_only.scans.templates is None) == (matcher == "cosine") and read_only.people == whole.people
    for face in load_face(new_scan(2, 5)), load_face(new_scan(30, 2)):
        assert read_only.identify(face, far=0.5) == whole.identify(face, far=0.5)


def test_a_gallery_that_could_not_be_read_again_is_not_saved(gallery, monkeypatch):
    before = gallery.read_bytes()
    monkeypatch.setattr(limits, "TABLE_BYTES", len(before))
    assert "nothing was saved" in refusal("enroll", "-g", gallery, "--subject", "new", new_scan(30, 0))
    assert gallery.read_bytes() == before


def test_a_large_gallery_learns_from_the_people_with_the_most_scans(monkeypatch):
    monkeypatch.setattr(own_model, "_MOST_PEOPLE", 5)
    gallery = Gallery.load(Path(__file__).with_name("format-2-own-model.gallery"))
    gallery = replace(gallery, scans=gallery.scans.among(range(1, 18))).relearnt()
    first, *others = gallery.people
    assert gallery.learnt_from == others and gallery.remove([first]).model is gallery.model


def test_strangers_from_another_sensor_do_not_pass_for_the_people_enrolled_from_it(outside):
    path, scans = shutil.copy(Path(__file__).with_name("format-1.gallery"), "g"), outside / "rap3df-v1"
    cli("enroll", "-g", path, "--subject", "real", scans / "p00/0_front.png", "--set", "dataset.depth.fx=365")
    gallery = Gallery.load(path)
    unconfirmed = replace(gallery, scans=replace(gallery.scans, confirming=None))
    strangers = [load_face(scans / f"p0{person}/0_front.png", {"dataset.depth.fx": 365}) for person in range(1, 7)]
    assert sum(unconfirmed.verify("real", face, far=0.1).subject is not None for face in strangers) >= 3
    assert not any(gallery.verify("real", face, far=0.1).subject for face in strangers)
