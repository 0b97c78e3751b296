import numpy as np

from facefuse.io.score_output import Side, score_file
from facefuse.io.scores import read_scores


def test_any_name_comes_back_with_its_score(tmp_path):
    names = np.array(["100%", "%s", 'a,"b"', "=1+1"])
    scores, compared = np.random.default_rng(0).normal(size=(4, 4)), ~np.eye(4, k=1, dtype=bool)
    compared[2] = False
    rows, columns = np.nonzero(compared)
    suffix, data = score_file(scores[compared], Side(names, names, rows), Side(names, names, columns))
    (tmp_path / f"scores{suffix}").write_bytes(data)
    read = read_scores(tmp_path / f"scores{suffix}")
    np.testing.assert_allclose(read.scores, scores[compared], rtol=1e-12)
    assert (list(read.identities.real), list(read.identities.claimed)) == (list(names[rows]), list(names[columns]))
