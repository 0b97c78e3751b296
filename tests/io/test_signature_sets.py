from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.io.comparisons import ScoreOptions
from facefuse.io.scores import read_scores
from facefuse.io.signature_sets import read_signature_set
from facefuse.protocols.files import read_pairs
from tests.io.writers import bee_file, signature_set

SUBJECTS = np.repeat(["02463", "04200", "04201"], 2)
FILES = [f"nd1/Fall2003range/{subject}d{n}.abs" for n, subject in enumerate(SUBJECTS)]
SAME = SUBJECTS[:, None] == SUBJECTS
SCORES = np.arange(36, dtype="<f4").reshape(6, 6)
MASK = np.tril(np.where(SAME, 0xFF, 0x7F), -1).astype(np.uint8)
XML = signature_set(FILES, SUBJECTS)
# In another order than the sets have, gzipped, and under another root.
DATASET = Dataset("FRGC", [f"{file.removeprefix('nd1/')}.gz" for file in FILES[::-1]], list(SUBJECTS[::-1]))


def saved(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return Path(name)


def test_signature_sets_label_a_matrix():
    saved("t.xml", XML)
    saved("q.xml", signature_set(FILES[:4], SUBJECTS[:4]).replace("UTF-8", "UTF-16").encode("utf-16"))
    found = read_scores(saved("s.mtx", bee_file(SCORES[:4], first="D2")))
    assert found.scores[found.genuine].tolist() == [-1, -6, -15, -20]
    assert len(found.scores) == 20


def test_a_signature_set_may_be_the_key():
    found = read_scores(saved("s.mtx", bee_file(SCORES)), ScoreOptions(key=saved("other/all.xml", XML)))
    assert (found.genuine.sum(), len(found.scores)) == (6, 30)


@pytest.mark.parametrize(
    ("place", "named"),
    [
        ("BEE/Experiment3/output/t.xml", "C:\\sets\\t.xml"),
        ("BEE/signature_sets/experiments/t.xml", "output/t.bxml.tmp"),
        ("BEE/signature_sets/experiments/FRGC_Exp_2.0.3_Target.xml", "unknown"),
    ],
)
def test_a_mask_chooses_pairs_of_scans(place, named):
    saved(place, signature_set(FILES, SUBJECTS, with_photographs=True))
    probes, gallery = read_pairs(saved("BEE/Experiment3/output/maskI.mtx", bee_file(MASK, named, named)), DATASET, None)
    assert sorted(zip(probes, gallery, strict=True)) == [(a, b) for a in range(6) for b in range(a + 1, 6)]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (None, "needs the signature sets"),
        (XML[:-40], "cut short"),
        (signature_set(FILES[:5], SUBJECTS[:5]), "5 signatures"),
        (XML.replace("d3.abs", "d9.abs"), r"does not have.*d9"),
        (signature_set(np.roll(FILES, 1), SUBJECTS), "disagree"),
        (XML.replace("\n", '<!DOCTYPE a [<!ENTITY x "y">]>', 1), "entities"),
        (XML.replace("\n", '<!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]>', 1), "entities"),
    ],
    ids=range(7),
)
def test_a_mask_with_a_wrong_signature_set_is_refused(xml, cause):
    if xml:
        saved("t.xml", xml)
    with pytest.raises(FacefuseError, match=cause):
        read_pairs(saved("mask.mtx", bee_file(MASK, queries=".")), DATASET, None)


def test_a_signature_set_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("facefuse.io.limits.UNPACKED_BYTES", 100)
    with pytest.raises(FacefuseError, match="limit"):
        read_signature_set(saved("t.xml", XML), 6)


@pytest.mark.parametrize("name", ["t.xml", "mask.mtx"])
def test_mutated_files_give_our_error_or_pairs(name):
    rng = np.random.default_rng(0)
    files = {"t.xml": XML.encode(), "mask.mtx": bee_file(MASK, queries=".")}
    for _ in range(200):
        damaged = bytearray(files[name])
        start = rng.integers(len(damaged))
        damaged[start : start + rng.integers(3)] = rng.bytes(rng.integers(3))
        for each, data in (files | {name: damaged}).items():
            saved(each, data)
        with suppress(FacefuseError):
            probes, gallery = read_pairs(Path("mask.mtx"), DATASET, None)
            assert set(probes) | set(gallery) <= set(range(6))
