import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.errors import FacefuseError
from facefuse.experiment.finished_runs import Point, read_run
from facefuse.experiment.same_scans import are_other_scans
from facefuse.io.journal import JOURNAL, journal_line
from facefuse.io.path_names import short_names
from facefuse.report.run_comparison import RunComparison
from tests.support import classes, cli, refusal, results, write_tables

HOSTILE = "=<b>&$x_"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        sets, labels = classes(people=12, widths=(20, 12), spread=(0.6, 0.5))
        write_tables(sets, labels, "methods: [concat]\nmissing.fractions: []\ncache: cache\nscores: all\n")
        cli("evaluate", "-o", "base")
        cli("evaluate", "-o", "few", "--set", "extract.components=2", "--set", "methods=[sum, concat]")
        cli("evaluate", "-o", "first", "--set", "scores=first", "--method", "sum")
        cli("evaluate", "-o", "sweep", "--set", "sweep.extract.components=[2, 5]")
        cli("evaluate", "-o", "seed", "--set", "protocol.seed=1")
        write_tables(sets, np.roll(labels, 8), "methods: [concat]\nmissing.fractions: []\ncache: cache\n")
        cli("evaluate", "-o", "others")
    return folder


@pytest.fixture(autouse=True)
def _with_the_runs(finished, _in_an_empty_folder):
    shutil.copytree(finished, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("cache"))


def compared(*folders):
    paths = list(map(Path, folders))
    return RunComparison(list(map(read_run, paths, short_names(paths, of_folders=True))))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_two_runs_give_one_table_their_settings_and_paired_differences():
    Path("few").rename(HOSTILE)
    before = contents("base")
    printed = cli("compare", "base", HOSTILE, "-o", "out").stdout
    assert contents("base") == before
    assert "paired on all 2 repeats" in printed and "extract.components" in printed and "output" not in printed

    table = pd.read_csv("out/compare.csv")
    assert table.columns[0] == "run" and set(table["run"]) == {"base", f"'{HOSTILE}"}
    pd.testing.assert_frame_equal(table[table["run"] == "base"].drop(columns="run"), pd.read_csv("base/results.csv"))
    paired = pd.read_csv("out/comparisons.csv").set_index(["metric", "method"])
    for metric in "accuracy", "eer":
        expected = (results(HOSTILE)[metric] - results("base")[metric]).dropna().drop("mean")
        assert paired["difference"][metric].to_dict() == pytest.approx(expected.to_dict(), abs=1e-9)
    assert paired["low"]["eer", "concat"] > 0 and paired["significant"]["eer", "concat"]

    ranks = pd.read_csv("out/figures/cmc.csv").query("run == 'base' and rank == 1")
    assert ranks["accuracy"].item() == pytest.approx(results("base")["accuracy"]["concat"])
    curve = pd.read_csv("out/figures/det.csv").query("run == 'base'")
    assert curve.query("fmr >= 0.01")["fnmr"].iloc[0] == pytest.approx(results("base")["fnmr_at_0.01"]["concat"])
    page = Path("out/compare.html").read_text()
    assert "=&lt;b&gt;&amp;$x_" in page and HOSTILE not in page


@pytest.mark.parametrize("run", ["base", "sweep"])
def test_a_run_with_itself_gives_zeros(run):
    comparison = compared(run, run)
    assert [each.name for each in comparison.runs] == [run, f"{run} (2)"]
    assert np.unique(comparison.differences[["difference", "low", "high"]]).tolist() == [0]
    assert not comparison.differences["significant"].any()


def test_a_run_that_kept_one_repeat_is_paired_on_that_and_by_its_own_method():
    comparison = compared("base", "first")
    assert "first repeat only" in comparison.notes[0]
    row = comparison.differences.query("method == 'sum' and metric == 'eer'").iloc[0]
    own, other = (
        pd.read_csv(f"{run}/splits.csv").query("repeat == 0").set_index("method")["eer"] for run in ("first", "base")
    )
    assert (row["reference_method"], row["repeats"]) == ("concat", 1)
    assert row["difference"] == pytest.approx(own["sum"] - other["concat"])


def test_a_sweep_alone_is_set_against_its_first_point():
    comparison = compared("sweep")
    row = comparison.differences.query("method == 'concat' and metric == 'eer'").iloc[0]
    assert (row["run"], row["reference"]) == ("sweep [extract.components=5]", "sweep [extract.components=2]")
    assert row["difference"] == pytest.approx(np.diff(results("sweep")["eer"]["concat"])[0])
    assert comparison.settings_table().rows == [["extract.components", "2", "5"]]


def test_only_shared_probes_are_paired():
    assert "They share only" in compared("base", "seed").notes[0]
    comparison = compared("others", "base", "few")
    assert "different people under the same names, so they get no paired interval" in comparison.notes[0]
    assert set(zip(comparison.differences["run"], comparison.differences["reference"], strict=True)) == {
        ("few", "base")
    }


def test_folders_of_fuse_scores_and_folders_of_one_name():
    files = [f"base/scores/all/{name}-probe.csv" for name in "ab"]
    for folder, method in ("x/fused", "score-sum"), ("y/fused", "score-product"):
        cli("fuse-scores", *files, "--method", method, "-o", folder)
    row = compared("x/fused", "y/fused").differences.query("metric == 'eer'").iloc[0]
    assert (row["run"], row["reference"]) == ("y/fused", "x/fused")
    expected = results("y/fused")["eer"]["score-product"] - results("x/fused")["eer"]["score-sum"]
    assert row["difference"] == pytest.approx(expected)


def test_a_run_from_before_a_setting_or_a_column_existed():
    shutil.copytree("first", "old", ignore=shutil.ignore_patterns(".facefuse"))
    pd.read_csv("old/results.csv").drop(columns=["min_dcf", "dcf"]).to_csv("old/results.csv", index=False)
    Path("old/config.yaml").write_text(Path("old/config.yaml").read_text().replace("scores: first\n", ""))
    comparison = compared("old", "first")
    assert not comparison.settings_table().rows and len(comparison.rates_table().rows) == 2 * len(results("old")) - 2
    assert np.unique(comparison.differences["difference"]).tolist() == [0]


@pytest.mark.parametrize("aligned", [False, True])
def test_other_scans_under_the_same_names_are_noticed(aligned):
    def point(seed, jitter=0.0):
        rng = np.random.default_rng(seed)
        poses = rng.normal(size=(30, 6)) * np.repeat([10, 0.2], 3) * (0.05 if aligned else 1)
        poses += np.random.default_rng(9).normal(size=(30, 6)) * jitter * poses.std(axis=0)
        scans = pd.DataFrame(poses, columns=[f"{name}_{axis}" for name in ("nose", "rotvec") for axis in "xyz"])
        scans["vertices"] = 5000 if aligned else rng.integers(5000, 9000, 30)
        return Point("", None, {}, {"dataset.path": "scans"}, None, scans)

    assert are_other_scans(point(0), point(1))
    assert not are_other_scans(point(0), point(0, jitter=0.05))


def test_missing_unfinished_and_damaged_runs_are_refused():
    assert "nowhere does not exist" in refusal("compare", "base", "nowhere")
    assert "has no finished results.csv" in refusal("compare", "base", ".")
    with Path("seed", JOURNAL).open("ab") as journal:
        journal.write(journal_line("evaluate", {"stamp": None}))
    assert "seed is unfinished" in refusal("compare", "base", "seed")
    for name in "results.csv", "config.yaml", "scores/all/repeat-1/concat-probe.csv":
        path = Path("few", name)
        whole = path.read_bytes()
        path.write_bytes(whole[: whole.rindex(b"\n", 0, -1) + 1])
        with pytest.raises(FacefuseError, match=f"few is damaged: {name} is not as facefuse wrote it"):
            compared("base", "few")
        path.unlink()
        with pytest.raises(FacefuseError, match=f"few is damaged: {name} is missing"):
            compared("base", "few")
        path.write_bytes(whole)
    assert not Path("runs/compare").exists()


def test_no_run_is_written_into():
    before = contents("base"), contents("seed")
    assert "is one of the runs" in refusal("compare", "base", "few", "-o", "base")
    assert "holds an experiment's results" in refusal("compare", "base", "few", "-o", "seed")
    assert (contents("base"), contents("seed")) == before
