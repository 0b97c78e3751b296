import csv

import numpy as np

from facefuse.io.score_output import Side, score_file
from facefuse.io.scores import read_scores


def test_any_name_comes_back_with_its_score(tmp_path):
    names = np.array(["100%", "%s", 'a,"b"', "=1+1"])
    scores, compared = np.random.default_rng(0).normal(size=(4, 4)), ~np.eye(4, k=1, dtype=bool)
    compared[2] = False
    rows, columns = np.nonzero(compared)
    suffix, (data,) = score_file(scores[compared], Side(names, names), Side(names, names), rows, columns)
    (tmp_path / f"scores{suffix}").write_bytes(data)
    read = read_scores(tmp_path / f"scores{suffix}")
    np.testing.assert_allclose(read.scores, scores[compared], rtol=1e-12)
    assert (list(read.identities.real), list(read.identities.claimed)) == (list(names[rows]), list(names[columns]))


def test_a_score_file_has_the_columns_that_bob_looks_up():
    probes = Side(np.array(["a/1.ply", "b/1,2.ply"]), np.array(["a", "b"]))
    models = Side(np.array(["a", "b"]), np.array(["a", "b"]))
    _, (data,) = score_file(np.array([1.5, -2, 3]), probes, models, np.array([0, 0, 1]), np.array([0, 1, 1]))
    rows = list(csv.DictReader(data.decode().splitlines()))
    for probe in "probe_key", "probe_template_id":
        assert [(row["bio_ref_subject_id"], row["probe_subject_id"], row[probe], row["score"]) for row in rows] == [
            ("a", "a", "a/1.ply", "1.5"),
            ("b", "a", "a/1.ply", "-2.0"),
            ("b", "b", "b/1,2.ply", "3.0"),
        ]
