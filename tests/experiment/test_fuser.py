import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.experiment.fuser import Fuser, score_fusers
from facefuse.fusion.registry import METHODS
from facefuse.io.archives import FUSER
from facefuse.io.npz import npz_bytes, read_npz
from tests.support import ROOT, cli, refusal, results

IDS = [f"p{person:02d}" for person in range(16)]
FORMAT_1 = Path(__file__).with_name("format-1.fuser")
NAMES = list(score_fusers(["all"], "z-score"))
TRAINING = ("face-dev.csv", "iris-dev.csv", "--distance-in", "iris-dev.csv")
TESTS = ("--test", "face-test.csv", "--test", "iris-test.csv")


def write_systems(folder):
    """Similarities of about 0 from a face, and distances of about 50 from an iris, some of which failed."""
    rng = np.random.default_rng(0)
    for part in "dev", "test":
        face, iris = rng.normal(size=(2, 16, 16)) + 2.5 * np.eye(16)
        iris[3, :5] = np.nan
        pd.DataFrame(face, IDS, IDS).to_csv(folder / f"face-{part}.csv")
        pd.DataFrame(50 - 4 * iris, IDS, IDS).to_csv(folder / f"iris-{part}.csv")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuser")
    write_systems(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cli("fuse-scores", *TRAINING, *TESTS, "--method", "all", "--far", 0.05, "--save", "my.fuser", "-o", "trained")
    return folder


@pytest.fixture(autouse=True)
def _with_the_files(trained, _in_an_empty_folder):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def apply(*words, run=cli):
    return run("fuse-scores", "--model", "my.fuser", "--method", "score-logistic", "-o", "out", *words)


def fused(folder, method="score-logistic"):
    return pd.read_csv(f"{folder}/scores/{method}-probe.csv")["score"].tolist()


def matrix(name):
    return pd.read_csv(name, index_col=0)


def test_every_method_gives_the_files_of_the_training_call():
    cli("fuse-scores", "face-test.csv", "iris-test.csv", "--model", "my.fuser", "-o", "out")
    for name in "results.csv", "decisions.csv", *(f"scores/{method}-probe.csv" for method in NAMES):
        assert Path("out", name).read_bytes() == Path("trained", name).read_bytes(), name
    assert Path("my.fuser").stat().st_mode & 0o777 == 0o600


def test_a_fuser_of_format_1_gives_the_scores_that_it_gave():
    fuser, expected = Fuser.load(FORMAT_1), json.loads(FORMAT_1.with_suffix(".json").read_text())
    scores = np.array([[2.0, -42.0], [0.0, -51.0], [1.0, np.nan]])
    assert list(fuser.methods) == list(expected)
    for name, values in expected.items():
        assert fuser.fuse(name, scores, np.zeros(3, int)) == pytest.approx(values, abs=1e-8), name


@pytest.mark.parametrize("layout", ["pairs", "named columns", "matrix", "bare"])
def test_scores_with_no_labels_get_scores_and_decisions(layout):
    for system in "face", "iris":
        # The files of the training call are in order of the claimed person.
        scores = matrix(f"{system}-test.csv").add_prefix("scan-", axis=0)
        rows = scores.T.stack(future_stack=True).rename_axis(["claimed", "probe"]).rename("score").reset_index()
        if layout == "matrix":
            scores.to_csv(f"new-{system}.txt")
        else:
            rows = rows[["score"]] if layout == "bare" else rows
            rows.to_csv(f"new-{system}.txt", sep=" ", index=False, header=layout == "named columns", na_rep="nan")
    assert "Rates would need" in apply("new-face.txt", "new-iris.txt").stdout
    scores, decisions = pd.read_csv("out/scores/score-logistic-probe.csv"), pd.read_csv("out/decisions.csv")
    if layout != "bare":
        scores = scores.sort_values(["bio_ref_template_id", "probe_template_id"])
    assert scores["score"].tolist() == pytest.approx(fused("trained"), abs=1e-9) and "label" not in scores
    accepted = scores["score"] > results("trained")["threshold"]["score-logistic"]
    assert decisions["score-logistic"][scores.index].tolist() == accepted.tolist()
    assert not Path("out/results.csv").exists()


def test_a_row_of_totals_is_not_a_comparison():
    Path("face-new.csv").write_text("model,probe,score\nm1,q1,0.5\nm2,q1,0.2\nTotal,,0.7\n")
    assert "line 4: an id is empty" in apply("face-new.csv", "iris-test.csv", run=refusal)


def test_files_in_another_order_are_known_by_their_names_or_refused():
    apply("iris-test.csv", "face-test.csv")
    assert fused("out") == fused("trained")
    shutil.copy("face-test.csv", "x.csv")
    shutil.copy("iris-test.csv", "y.csv")
    assert "y.csv does not look like them" in apply("y.csv", "x.csv", run=refusal)
    assert "go by order" in apply("x.csv", "y.csv").stderr
    assert fused("out") == fused("trained")
    assert not apply("y.csv", "x.csv", "--systems", "iris-dev,1").stderr
    assert fused("out") == fused("trained")


def test_systems_that_look_alike_need_their_names_or_numbers():
    for name in "left", "right", "iris", "voice", "new1", "new2":
        shutil.copy("face-dev.csv" if name in ("left", "iris", "new1") else "face-test.csv", f"{name}.csv")
    cli("fuse-scores", "left.csv", "right.csv", "--method", "score-logistic", "--save", "my.fuser")
    assert "Neither the names nor the scores" in apply("iris.csv", "voice.csv", run=refusal)
    assert "Neither the names nor the scores" in apply("new2.csv", "new1.csv", run=refusal)
    assert "new1.csv for left" in apply("new1.csv", "new2.csv").stderr


def test_other_systems_are_refused():
    assert "trained on 2 system(s): face-dev, iris-dev" in apply("face-test.csv", run=refusal)
    assert "given twice" in apply("face-test.csv", "face-test.csv", run=refusal)
    shutil.copy("iris-test.csv", "voice-test.csv")
    assert "none after iris-dev" in apply("face-test.csv", "voice-test.csv", run=refusal)
    assert "given as distances" in apply("face-test.csv", "iris-test.csv", "--distance", run=refusal)
    for other in 100 * matrix("face-test.csv") + 300, -matrix("face-test.csv"):
        other.to_csv("face-new.csv")
        assert "face-new.csv does not look like them" in apply("face-new.csv", "iris-test.csv", run=refusal)
    assert "--far is for training" in apply("face-test.csv", "iris-test.csv", "--far", 0.1, run=refusal)
    assert not Path("out").exists()


def test_other_files_are_neither_read_as_a_fuser_nor_replaced_by_one():
    shutil.copy(ROOT / "tests/recognition/format-1.model", "face.model")
    files = "face-test.csv", "iris-test.csv"
    assert "not a facefuse fuser, but a model" in refusal("fuse-scores", *files, "--model", "face.model")
    assert "not a facefuse model, but a fuser" in refusal("match", *files, "--model", "my.fuser")
    for name, cause in ("face.model", "not a facefuse fuser"), ("face-dev.csv", "is an input"):
        before = Path(name).read_bytes()
        assert cause in refusal("fuse-scores", *TRAINING, "--save", name)
        assert Path(name).read_bytes() == before


def test_a_damaged_or_newer_fuser_is_refused():
    whole, arrays = Path("my.fuser").read_bytes(), read_npz(Path("my.fuser"))
    trees = [name for name, array in arrays.items() if array.dtype.kind == "i" and array.ndim == 2]
    for data, cause in (
        (whole[:-100], "damaged"),
        (npz_bytes(arrays | {trees[0]: 9 * arrays[trees[0]]}), "damaged"),
        (FUSER._replace(format=2).to_bytes({}), "Upgrade facefuse"),
    ):
        Path("my.fuser").write_bytes(data)
        assert cause in apply("face-test.csv", "iris-test.csv", run=refusal)


def test_a_plug_in_is_fitted_again_and_must_give_the_same_scores(request):
    request.addfinalizer(lambda: METHODS.pop("mine", None))
    code = """
import numpy as np, facefuse
class Mine(facefuse.ScoreFuser):
    def learn(self, scores, genuine):
        self.rule = lambda new: np.nansum(new * np.nanmean(scores[genuine], axis=0) ** 2, axis=1)
    def combine(self, scores, attempts):
        return self.rule(scores)
facefuse.add_method("mine", Mine)
"""
    Path("mine.py").write_text(code)
    cli("fuse-scores", *TRAINING, *TESTS, "--plugin", "mine.py", "--method", "mine", "--save", "my.fuser", "-o", "one")
    applying = "fuse-scores", "face-test.csv", "iris-test.csv", "--model", "my.fuser", "-o", "two"
    del METHODS["mine"]
    assert "--plugin" in refusal(*applying)
    cli(*applying, "--plugin", "mine.py")
    assert fused("two", "mine") == fused("one", "mine")
    Path("mine.py").write_text(code.replace("** 2", "** 3"))
    assert "no longer gives the scores" in refusal(*applying, "--plugin", "mine.py")
