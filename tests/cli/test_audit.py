import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import trimesh

from facefuse.faces.copies import Pair, every_copy
from facefuse.faces.detection import Detection
from facefuse.geometry.head_fit import FEATURES, MEANS, OBSERVATION_SIZE, VARIANCES
from facefuse.recognition.label_errors import errors_among_faces
from facefuse.runtime.workers import Workers
from tests.support import classes, cli, refusal, write_tables


def findings(folder="runs/paper"):
    table = pd.read_csv(Path(folder, "audit.csv"), keep_default_na=False)
    return list(table[["finding", "path", "other_subject"]].itertuples(index=False, name=None))


def observations_of(people):
    """What the face model would observe of scans of these people, if it described them exactly."""
    rng = np.random.default_rng(0)
    observations = np.zeros((len(people), OBSERVATION_SIZE), np.float32)
    identities = rng.normal(size=(max(people) + 1, FEATURES))
    observations[:, MEANS] = (identities[people] + 0.5 * rng.normal(size=(len(people), FEATURES))) * 0.8
    observations[:, VARIANCES] = 0.2
    return observations


def test_each_kind_of_fault_in_scans_is_listed_and_the_dataset_is_untouched(faces):
    for person in range(3):
        Path(f"scans/p{person}").mkdir(parents=True)
        for sample in range(3):
            shutil.copy(faces / f"synthetic00{person}/0{sample}.ply", f"scans/p{person}")
    shutil.copy(faces / "synthetic000/03.ply", "scans/p1/stray.ply")
    shutil.copy("scans/p2/00.ply", "scans/p2/copy.ply")
    trimesh.load("scans/p0/01.ply", process=False).apply_translation([3, 0, 0]).export("scans/p0/moved.ply")
    Path("scans/p0/broken.ply").write_text("ply")
    before = {path: path.read_bytes() for path in Path("scans").rglob("*.*")}
    said = cli("audit", "-i", "scans").stdout
    assert findings() == [
        ("duplicate", "p0/moved.ply", "p0"),
        ("duplicate", "p2/copy.ply", "p2"),
        ("wrong label", "p1/stray.ply", "p0"),
        ("no face", "p0/broken.ply", ""),
    ]
    assert "p1/stray.ply is labelled p1, but is more like p0" in said and "broken.ply: unreadable" in said
    assert Path("runs/paper/audit.png").read_bytes().startswith(b"\x89PNG")
    assert {path: path.read_bytes() for path in Path("scans").rglob("*.*")} == before

    cli("audit", "-i", "scans/p0/00.ply")
    assert findings() == [] and not Path("runs/paper/audit.png").exists()
    assert "would mix with the scans" in refusal("audit", "-i", "scans", "-o", "scans")


def test_feature_tables_are_audited_beside_a_run_and_neither_removes_the_other():
    sets, labels = classes(people=8, widths=(20,), spread=(2.0,))
    write_tables(sets, labels, "methods: []\nmissing.fractions: []\nprotocol.train: 2")
    cli("evaluate")
    results = Path("runs/paper/results.csv").read_bytes()
    sets[0][9] = sets[0][8]
    labels[0], labels[60:] = 3, 8
    write_tables(sets, labels, "methods: []\nmissing.fractions: []\nprotocol.train: 2")
    cli("audit")
    duplicate, wrong, same = findings()
    assert (duplicate, wrong) == (("duplicate", "x9", "p1"), ("wrong label", "x0", "p0"))
    assert same[::2] == ("same person", "p8") and 56 <= int(same[1][1:]) < 60
    assert Path("runs/paper/results.csv").read_bytes() == results
    write_tables(*classes(people=5, widths=(5,), spread=(2.0,)), "methods: []\nmissing.fractions: []")
    cli("evaluate")
    assert findings() == [duplicate, wrong, same]


def test_a_file_of_the_user_is_not_replaced():
    write_tables(*classes(people=3, each=1))
    assert "wrong label: not checked" in cli("audit").stdout
    Path("audit.csv").write_text("mine")
    assert "is in the way" in refusal("audit", "-o", ".") and Path("audit.csv").read_text() == "mine"


def test_of_two_scans_under_one_label_only_the_wrong_one_is_blamed():
    people = np.r_[np.repeat(np.arange(6), 3), 6, 0]
    labels = np.r_[people[:-1], 6]
    wrong, same = errors_among_faces(observations_of(people), labels, Workers(1))
    assert [(each.scan, people[each.other]) for each in wrong] == [(19, 0)] and not same


def test_with_one_scan_a_label_two_labels_of_one_person_are_found():
    people = np.r_[np.arange(12), 4]
    wrong, same = errors_among_faces(observations_of(people), np.arange(13), Workers(1))
    assert not wrong and [(each.scan, each.other) for each in same] == [(4, 12)]


def test_every_copy_is_found_however_many_there_are():
    rng = np.random.default_rng(0)
    captures = np.r_[np.arange(60), np.arange(50), [7] * 5]
    bits = rng.integers(0, 2, (60, 768))[captures] ^ (rng.random((len(captures), 768)) < 0.1)
    detections = [Detection("ok", noise_codes=[np.packbits(row).tobytes().hex()]) for row in bits]
    found = every_copy(detections, lambda pairs: [pair for pair in pairs if len({*captures[[*pair]]}) == 1])
    assert found == sorted(Pair(captures[scan], scan) for scan in range(60, len(captures)))


def test_three_wrong_labels_among_real_scans_are_found_among_few_findings(outside):
    table = pd.read_csv(outside / "rap3df-v1/scans.csv").query("subject < 'p12'")
    frontal = table.index[table["pose"] == "front"][[1, 5, 9]]
    table.loc[frontal, "subject"] = ["p03", "p07", "p00"]
    table["path"] = [str(outside / "rap3df-v1" / path) for path in table["path"]]
    table.to_csv("scans.csv", index=False)
    cli("audit", "-i", "scans.csv", "--set", "dataset.depth.fx=365")
    wrong = [(Path(path).parent.name, other) for kind, path, other in findings() if kind == "wrong label"]
    assert sorted(wrong) == [(person, person) for person in ("p01", "p05", "p09")]
    assert {kind for kind, *_ in findings()} == {"wrong label", "low quality"} and len(findings()) <= 6
