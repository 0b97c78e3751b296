"""Groups, hard cases and costs, checked against a count of the score files that the same run wrote."""

import contextlib

import numpy as np
import pandas as pd
import pytest

from facefuse.config.loading import load_config
from facefuse.evaluation.groups import Grouping
from facefuse.evaluation.hard_cases import hardest_people, pair_quality, worst_genuine, worst_impostors
from facefuse.experiment.experiment import Experiment
from facefuse.experiment.planning import Selection
from facefuse.experiment.stages.evaluate import evaluations_of
from facefuse.runtime.workers import Workers
from tests.support import classes, cli, write_tables

SETS, LABELS = classes(people=15, each=6, widths=(12, 8), spread=(0.8, 0.6))
GENDER = np.array(["f", "m", "f", "m", ""])[LABELS % 5]
POSE = np.where(np.arange(len(LABELS)) % 2, "side", "front")
SETTINGS = """
methods: [concat]
scores: all
missing.fractions: []
decision: {prior: 0.25}
protocol.train: 4
protocol.by: [gender, pose]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("who-fails")
    with contextlib.chdir(folder):
        write_tables(SETS, LABELS, SETTINGS, gender=GENDER, pose=POSE)
        cli("evaluate")
    return folder


@pytest.fixture(scope="module")
def study(run):
    with contextlib.chdir(run):
        return Experiment(load_config("facefuse.yaml"), Workers(1)).study


@pytest.fixture(scope="module")
def evaluation(study):
    return next(evaluations_of(study, Selection()))


@pytest.fixture(scope="module")
def comparisons(run):
    """Those of `concat` in both repeats."""
    splits, parts = pd.read_csv(run / "runs/paper/splits.csv").query("method == 'concat'"), []
    for row, folder in zip(splits.itertuples(), ("", "repeat-1"), strict=True):
        table = pd.read_csv(run / "runs/paper/scores/all" / folder / "concat-probe.csv")
        parts.append(
            pd.DataFrame(
                {
                    "repeat": row.repeat,
                    "probe": table["probe_key"].str[1:].astype(int),
                    "claimed": table["bio_ref_subject_id"].str[1:].astype(int),
                    "genuine": table["probe_subject_id"] == table["bio_ref_subject_id"],
                    "margin": table["score"] - row.threshold,
                }
            )
        )
    return pd.concat(parts).assign(wrong=lambda table: (table["margin"] > 0) != table["genuine"])


def test_the_cost_uses_the_prior_of_the_decision(run, comparisons):
    far, frr = comparisons.groupby("genuine")["wrong"].mean()
    row = pd.read_csv(run / "runs/paper/results.csv").set_index("method").loc["concat"]
    assert row["dcf"] == pytest.approx(frr + 3 * far) and 0 < row["min_dcf"] < row["dcf"]
    assert row["tar_at_0.01"] == pytest.approx(1 - row["fnmr_at_0.01"])


@pytest.mark.parametrize("value", ["f", "m", ""])
def test_each_group_has_the_rates_of_its_comparisons(run, comparisons, value):
    groups = pd.read_csv(run / "runs/paper/groups.csv").fillna({"value": ""})
    row = groups.set_index(["method", "column", "value"]).loc["concat", "gender", value]
    own = comparisons[GENDER[comparisons["probe"]] == value]
    impostors = own[~own["genuine"]]
    claimed = GENDER[6 * impostors["claimed"]]
    is_known = (claimed != "") & (value != "")
    for count, rate, counted in (
        ("genuine", "fnmr", own[own["genuine"]]),
        ("impostor", "fmr", impostors),
        ("impostor_within", "fmr_within", impostors[is_known & (claimed == value)]),
        ("impostor_across", "fmr_across", impostors[is_known & (claimed != value)]),
    ):
        assert (row[count], row[rate]) == pytest.approx((len(counted) / 2, counted["wrong"].mean()), nan_ok=True)
        assert counted.empty or row[f"{rate}_low"] <= row[rate] < row[f"{rate}_high"]


def test_a_reference_has_a_group_only_if_its_scans_agree():
    column = np.array(["front", "front", "front", "side", "", "side", ""])
    grouping = Grouping.of_column(column, np.arange(0), np.arange(7), np.array([0, 0, 1, 1, 2, 2, 3]))
    assert grouping.values.tolist() == ["", "front", "side"]
    assert grouping.of_candidates.tolist() == [1, -1, 2, -1]


def test_the_worst_comparisons_are_those_of_the_score_files(evaluation, comparisons):
    lowest = comparisons[comparisons["genuine"]].sort_values("margin").drop_duplicates("probe")[:5]
    worst = worst_genuine(evaluation.genuine["concat"], 5)
    assert worst.probes.tolist() == lowest["probe"].tolist()
    assert worst.margins == pytest.approx(lowest["margin"].to_numpy())

    highest = comparisons[~comparisons["genuine"]].nlargest(1, "margin").iloc[0]
    worst = worst_impostors(evaluation.impostor["concat"], LABELS, 5)
    assert (worst.probes[0], LABELS[worst.references[0]], worst.repeats[0]) == tuple(
        highest[["probe", "claimed", "repeat"]]
    )
    assert len({frozenset(pair) for pair in zip(LABELS[worst.probes], LABELS[worst.references], strict=True)}) == 5


def test_the_hardest_person_has_the_most_errors(study, evaluation, comparisons):
    def rates(person):
        own = comparisons[(LABELS[comparisons["probe"]] == person) | (comparisons["claimed"] == person)]
        return own.groupby("genuine")["wrong"].mean().sum()

    counts = evaluation.counts[[method for _, method in evaluation.tests].index("concat")]
    hardest = hardest_people(counts, 3)[0]
    assert hardest.frr + hardest.far == pytest.approx(max(map(rates, range(15))))
    assert study.dataset.people[hardest.person] == f"p{max(range(15), key=rates)}"


def test_a_comparison_has_the_quality_of_its_worse_side(study, evaluation):
    pairs, splits = evaluation.genuine["concat"], study.design.splits
    quality = np.random.default_rng(0).random(len(LABELS))
    expected = [
        min(quality[probe], max(quality[scan] for scan in splits[repeat].gallery if LABELS[scan] == LABELS[probe]))
        for probe, repeat in zip(pairs.probes, pairs.repeats, strict=True)
    ]
    assert pair_quality(pairs, quality, study.dataset.labels, splits).tolist() == expected
