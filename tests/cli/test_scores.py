from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import cli, json_lines, refusal, results

IDS = [f"p{person:02d}" for person in range(60)]


def system(seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 60)) + 2.5 * np.eye(60), IDS, IDS)


def as_list(matrix, path, sign=1):
    rows = matrix.stack().sample(frac=1, random_state=0)
    Path(path).write_text(
        "".join(f"{claimed} {real} {real} {sign * score!r}\n" for (real, claimed), score in rows.items())
    )


def test_files_are_lined_up_by_id():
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
