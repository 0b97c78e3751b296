import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from facefuse.experiment.fuser import score_fusers
from facefuse.fusion.normalize import NORMALIZATIONS
from tests.support import cli, json_lines, refusal, results

IDS = [f"p{person:02d}" for person in range(60)]


def system(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 60)) + 2.5 * np.eye(60), IDS, IDS)


def as_list(matrix, path, sign=1):
    rows = matrix.stack().sample(frac=1, random_state=0)
    Path(path).write_text(
        "".join(f"{claimed} {real} {real} {sign * score!r}\n" for (real, claimed), score in rows.items())
    )


def test_files_are_aligned_by_id():
    system(0).to_csv("a.csv")
    system(1).to_csv("b.csv")
    as_list(system(1), "b.txt", sign=-1)
    cli("fuse-scores", "a.csv", "b.csv", "-o", "rows", "--method", "all")
    cli("fuse-scores", "--method", "all", "a.csv", "b.txt", "--distance-in", "b.txt", "-o", "ids")
    table = results("ids")
    pd.testing.assert_frame_equal(table, results("rows"))
    assert table["eer"]["score-sum"] < table["eer"][["a", "b"]].min() and table["genuine"]["a"] == 30
    assert json_lines("metrics", "ids/scores/score-sum-probe.csv")[0]["eer"] == pytest.approx(table["eer"]["score-sum"])


def test_test_files_and_absent_comparisons():
    for name, seed in ("a", 0), ("b", 1), ("a-test", 2), ("b-test", 3):
        system(seed).iloc[: 50 if name == "b-test" else 60].to_csv(f"{name}.csv")
    assert (
        "lacks 600"
        in cli("fuse-scores", "a.csv", "b.csv", "--test", "a-test.csv", "--test", "b-test.csv", "--far", 0.05).stderr
    )
    table = results("runs/fuse-scores")
    assert (table["fta"]["b"], table["fta"]["score-sum"]) == pytest.approx((1 / 6, 0))
    assert table["fmr"]["a"] == pytest.approx(0.05, abs=0.015)


def test_distances_are_named_and_turned_round():
    as_list(system(0), "near.txt")
    as_list(system(0), "far.txt", sign=-1)
    assert "--distance" in cli("metrics", "far.txt").stderr
    (near,), (far,) = (
        json_lines("metrics", "near.txt"),
        json_lines("metrics", "--distance", "far.txt", "--plot", "p.pdf"),
    )
    assert (far["eer"], far["threshold"]) == (near["eer"], -near["threshold"]) and Path("p.pdf").exists()


def test_bad_score_files():
    Path("g.txt").write_text("1 0.5\n1 0.7\n")
    assert "g.txt has no valid impostor" in refusal("metrics", "g.txt")
    as_list(system(0), "a.txt")
    Path("bare.txt").write_text("1 0.5\n-1 0.1\n")
    assert "has no ids" in refusal("fuse-scores", "a.txt", "bare.txt")
    assert "fuses scores" in refusal("fuse-scores", "a.txt", "--method", "dt")


def test_the_terminal_shows_the_test_files_figures_apart():
    system(0).to_csv("dev.csv")
    (system(1) - np.eye(60)).to_csv("test.csv")
    (development,), (test,) = json_lines("metrics", "dev.csv"), json_lines("metrics", "test.csv")
    lines = [line.split() for line in cli("metrics", "dev.csv", "--test", "test.csv").stdout.splitlines()]
    assert ["figure", "development", "test"] in lines
    assert ["EER", f"{100 * development['eer']:.4f}", "%", f"{100 * test['eer']:.4f}", "%"] in lines
    assert ["AUC", f"{development['auc']:.6f}", f"{test['auc']:.6f}"] in lines


def test_fta_is_the_share_of_probes_with_no_score():
    system(0).to_csv("dev.csv")
    test = system(1)
    test.iloc[:3], test.iloc[:, :20] = np.nan, np.nan
    test.to_csv("test.csv")
    cli("fuse-scores", "dev.csv", "--test", "test.csv", "-o", "out")
    assert results("out")["fta"].tolist() == pytest.approx([3 / 60] * 4)


@pytest.mark.parametrize("normalization", NORMALIZATIONS)
def test_an_infinite_score_is_only_the_most_extreme(normalization):
    scores = np.column_stack([system(seed).to_numpy()[:20, :20].ravel() for seed in (0, 1)])
    genuine, probes = np.eye(20, dtype=bool).ravel(), np.repeat(np.arange(20), 20)
    infinite, extreme = scores.copy(), scores.copy()
    infinite[:2, 0], extreme[:2, 0] = (np.inf, -np.inf), (scores.max() + 1, scores.min() - 1)
    for name, fuser in score_fusers(["all"], normalization).items():
        fused = [fuser.fit_scores(each, genuine).fuse(each, probes) for each in (infinite, extreme)]
        assert np.isfinite(fused[0]).all(), name
        assert roc_auc_score(genuine, fused[0]) == pytest.approx(roc_auc_score(genuine, fused[1]), abs=0.01), name


@pytest.mark.parametrize("policy", [(), ("--far", 0.01), ("--prior", 0.5)])
@pytest.mark.parametrize("impostors_too", [False, True])
def test_every_genuine_score_may_be_infinite(policy, impostors_too):
    perfect = (system(0) - np.inf if impostors_too else system(0)).mask(np.eye(60, dtype=bool), np.inf)
    perfect.to_csv("a.csv")
    system(1).to_csv("b.csv")
    plot = () if policy else ("--plot", "a.png")
    text = cli("metrics", "a.csv", *policy, *plot, "--json").stdout
    summary = json.loads(text, parse_constant=pytest.fail)
    assert (summary["eer"], summary["fnmr"]) == (0, 0) and summary["fmr"] <= 0.01 and np.isfinite(summary["threshold"])
    cli("fuse-scores", "a.csv", "b.csv", *policy, "-o", "out")
    assert results("out").loc[["a", "score-sum", "score-logistic"], ["eer", "fnmr"]].max(axis=None) < 0.04


def test_fusing_a_run_s_own_scores_does_not_remove_them():
    system(0).to_csv("a.csv")
    system(1).to_csv("b.csv")
    cli("fuse-scores", "a.csv", "b.csv", "-o", "out", "--method", "score-sum", "--method", "score-product")
    fused = Path("out/scores/score-sum-probe.csv")
    before = fused.read_bytes()
    assert "is an input" in refusal("fuse-scores", fused, "out/scores/score-product-probe.csv", "-o", "out")
    assert fused.read_bytes() == before


def test_several_files_are_paired_where_they_share_comparisons():
    system(0).to_csv("a.csv")
    as_list(system(0), "same.txt", sign=-1)
    (system(1) - 1.5 * np.eye(60)).iloc[:50].to_csv("worse.csv")
    system(0).add_prefix("x").add_prefix("x", axis=0).to_csv("others.csv")
    files = "a.csv", "same.txt", "worse.csv", "others.csv", "--distance-in", "same.txt"
    first, same, worse, others = json_lines("metrics", *files, "--plot", "all.png")
    assert "differences" not in first and same["eer"] == first["eer"]
    assert {(each["difference"], each["low"], each["high"]) for each in same["differences"].values()} == {(0, 0, 0)}
    assert "share 3,000 of their" in worse["pairing"] and worse["differences"]["eer"]["low"] > 0
    assert "share no probes" in others["pairing"] and not others["differences"]
    curves = pd.read_csv("all.curves.csv").query("system == 'a'")
    assert (curves["fmr"] + curves["fnmr"]).min() == pytest.approx(first["min_dcf"], abs=0.01)
    assert "Each system minus a" in cli("metrics", *files).stdout


def test_costs_and_their_intervals():
    system(0).to_csv("a.csv")
    (figures,) = json_lines("metrics", "a.csv", "--threshold", 1.5, "--prior", 0.2, "--cost-fa", 2)
    assert figures["dcf"] == pytest.approx(figures["frr"] + 8 * figures["far"])
    for name in "eer", "tar_at_0.01", "dcf", "min_dcf":
        assert 0 <= figures[f"{name}_low"] < figures[name] < figures[f"{name}_high"], name
    assert figures["tar_at_0.0001"] is None and figures["tar_at_0.0001_low"] is None


def test_the_curves_replace_no_file_of_the_user_s():
    system(0).to_csv("a.curves.csv")
    system(0).to_csv("a.csv")
    assert "is an input" in refusal("metrics", "a.curves.csv", "--plot", "a.png")
    assert "facefuse did not write it" in refusal("metrics", "a.csv", "--plot", "a.png")


def test_a_list_of_bare_scores_keeps_its_failures():
    Path("genuine.txt").write_text("nan\n0.9\n\n0.8\nnan\n")
    Path("impostor.txt").write_text("0.1\nNaN\n0.2\n")
    (figures,) = json_lines("metrics", "--genuine", "genuine.txt", "--impostor", "impostor.txt")
    assert (figures["genuine"], figures["failed"], figures["frr"]) == (2, 3, 0.5)
