"""What every method must do."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.fusion.decision import And, Borda, Majority, Or
from facefuse.fusion.normalize import NORMALIZATIONS
from facefuse.fusion.registry import METHODS
from tests.support import classes, cli, results, write_tables

# These two accept or reject, and cannot order the candidates.
UNRANKED = ("vote-and", "vote-or")
# These two merge the raw sets, so no set has components of its own to lose.
SENSOR_LEVEL = ("sensor-sum", "sensor-concat")
FUSING_COMPONENTS = [name for name in METHODS if name not in SENSOR_LEVEL]


def assert_well_above_chance(table, name):
    row = table.loc[name]
    if name in UNRANKED:
        assert np.isnan(row["accuracy"]), name
    else:
        assert row["accuracy"] > 0.35, name
    assert row["fmr"] + row["fnmr"] < 0.8, name


@pytest.mark.parametrize("count", [1, 3, 6])
def test_any_number_of_sets_with_gaps(count):
    sets, labels = classes(widths=(30, 20, 12, 4, 25, 9)[:count], spread=(0.9,) * count)
    rng = np.random.default_rng(0)
    sets[0][rng.random(sets[0].shape) < 0.05] = np.nan
    sets[-1][::9] = np.nan
    write_tables(sets, labels, "methods: all")
    cli("evaluate", "--set", "protocol.repeats=1")
    intact, incomplete = results(), results(missing=0.2)
    for name in METHODS:
        assert_well_above_chance(intact, name)
    assert [name for name in METHODS if name in incomplete.index] == FUSING_COMPONENTS
    for name in FUSING_COMPONENTS:
        assert_well_above_chance(incomplete, name)


def test_forty_sets_with_rows_missing_from_some():
    sets, labels = classes(widths=[6] * 40, spread=[0.7] * 40)
    names, methods = [f"region{index}" for index in range(40)], ["dt", "dt-literal", "concat", "score-sum", "vote-bks"]
    for index, (name, values) in enumerate(zip(names, sets, strict=True)):
        table = pd.DataFrame(values).add_prefix("f").assign(scan=range(len(labels)), subject=labels)
        if index % 3 == 2:
            table = table.drop(table.index[index % 11 :: 11])
        table.to_csv(f"{name}.csv", index=False)
    config = {"dataset": {"features": {name: f"{name}.csv" for name in names}}, "methods": methods}
    Path("facefuse.yaml").write_text(json.dumps(config))
    printed = cli("evaluate", "--set", "protocol.repeats=1", "-o", "out").stdout
    assert max(map(len, printed.splitlines())) <= 80
    table = results("out")
    for name in methods:
        assert table["fta"][name] == 0, name
        assert table["accuracy"][name] > table["accuracy"][names].max(), name
    assert table["fta"][names[2::3]].max() > 0


@pytest.mark.parametrize("rule", ["fill", "present"])
def test_a_set_that_is_wholly_missing(rule):
    write_tables(*classes(spread=(0.9,) * 3), f"methods: all\nmissing: {{fractions: 1, samples: 1, baselines: {rule}}}")
    cli("evaluate", "--set", "protocol.repeats=1")
    table = results(missing=1)
    for name in FUSING_COMPONENTS:
        assert_well_above_chance(table, name)
    assert table["accuracy"]["a"] == pytest.approx(0.1 if rule == "fill" else 0)


def test_the_only_set_wholly_missing_fails_every_probe_and_no_method():
    write_tables(
        *classes(widths=[9], spread=[1]), "methods: all\nmissing: {fractions: 1, samples: 1, baselines: present}"
    )
    cli("evaluate", "--set", "protocol.repeats=1")
    accuracy = results(missing=1)["accuracy"]
    for name in FUSING_COMPONENTS:
        assert np.isnan(accuracy[name]) if name in UNRANKED else accuracy[name] < 0.11, name


def test_a_rule_of_decisions_leaves_the_rest_empty():
    write_tables(*classes(), "methods: [vote-and, vote-majority, vote-or]")
    cli("evaluate")
    table = results().loc[["vote-and", "vote-majority", "vote-or"]]
    assert table["eer"].isna().all() and table["accuracy"].isna().tolist() == [True, False, True]
    assert table["far"].is_monotonic_increasing and table["frr"].is_monotonic_decreasing


@pytest.mark.parametrize("rule", NORMALIZATIONS)
def test_each_normalization_ignores_a_system_s_units(rule):
    rng = np.random.default_rng(0)
    genuine = np.arange(400) < 60
    scores, fused = rng.normal(size=(400, 2)) + 2 * genuine[:, None], []
    for units in [1, 1], [1000, 0.01]:
        fuser = METHODS["score-sum"].make()
        fuser.normalization = rule
        fused.append(fuser.fit_scores(scores * units + 5, genuine).fuse(scores * units + 5, np.arange(400)))
    np.testing.assert_allclose(*fused, atol=1e-8)


def test_votes_by_hand():
    genuine = np.array([True, False])
    asked = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 0, np.nan], [1, np.nan, np.nan]])
    for rule, expected in (And, [1, 0, 0, 0, 1]), (Majority, [1, 1, 0, 0, 1]), (Or, [1, 1, 1, 1, 1]):
        assert (
            rule().fit_scores(np.outer(genuine, np.ones(3)), genuine).fuse(asked, np.arange(5)) > 0.5
        ).tolist() == expected
    borda = Borda().combine(np.array([[9, 1, 5], [8, 3, 9], [1, 2, 0.0]]), np.zeros(3, int))
    assert np.argsort(borda).tolist() == [2, 0, 1]
