import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facefuse
from facefuse.config.loading import load_config
from facefuse.experiment.experiment import Experiment
from facefuse.experiment.planning import Selection
from facefuse.experiment.stages.evaluate import evaluations_of
from facefuse.report.settings import judges_claims, listed_quality
from facefuse.report.stress import stress_plan
from facefuse.runtime.workers import Workers
from tests.support import classes, cli, refusal, results, write_tables

SPOILT = 5  # a scan of p0 that looks like p1


def study_of(settings, config=None):
    return Experiment(load_config(config, settings), Workers(1)).study


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Ten people who are easy to tell apart, but for one probe, which the column `sharp` marks."""
    folder = tmp_path_factory.mktemp("own")
    sets, labels = classes(widths=(30, 20), spread=(1.5, 1.5))
    for values in sets:
        values[SPOILT] = values[labels == 1].mean(axis=0)
    columns = {
        "sharp": np.where(np.arange(80) == SPOILT, 0, 1 + np.arange(80)),
        "gender": np.where(labels < 5, "<b>f", "m"),
        "split": np.where(np.arange(80) % 8 < 5, "train", "probe"),
    }
    with contextlib.chdir(folder):
        report = "report: {methods: [concat, a], quality: sharp}"
        write_tables(sets, labels, f"{report}\nprotocol.by: gender\nmissing.fractions: []", **columns)
        cli("run")
    return folder / "runs/paper"


def test_the_page_has_only_what_the_study_has(run):
    page = (run / "report.html").read_text()
    sections = ["methods", "curves", "groups", "who-fails", "quality", "run"]
    assert re.findall('href="#([^"]*)', page) == re.findall('<h2 id="([^"]*)', page) == sections
    assert not [path for path in run.rglob("*.*") if re.match(r"claims|table\d|figure\d", path.name)]
    assert "&lt;b&gt;f" in page and "<b>f" not in page


def test_the_chosen_methods_are_the_rows_and_curves(run):
    for name in [
        "tables/methods",
        "tables/verification",
        "tables/groups-1",
        "tables/discard",
        "figures/det",
        "figures/cmc",
    ]:
        assert set(pd.read_csv(run / f"{name}.csv")["method"]) == {"a", "concat"}, name
    assert "dt" in set(pd.read_csv(run / "comparisons.csv")["method"])


def test_the_lead_is_the_paired_difference_even_from_a_reference_that_is_not_shown(monkeypatch):
    monkeypatch.setattr("facefuse.report.build.draw_files", lambda *_: (b"", b""))
    settings = "methods: concat\nmissing.fractions: []\nreport: {methods: concat, reference: c}"
    write_tables(*classes(spread=(2, 2, 0.01)), settings)
    cli("run")
    row = pd.read_csv("runs/paper/comparisons.csv").query("method == 'concat' and metric == 'accuracy'").iloc[0]
    figures = f"+{100 * row.difference:.1f} points of rank-1 accuracy (+{100 * row.low:.1f} to +{100 * row.high:.1f})"
    expected = f"The lead of concat over c, the reference, is {figures}, which is clearly better."
    assert expected in Path("runs/paper/report.html").read_text()


def test_the_paragraph_has_the_counts_and_the_version(run):
    paragraph = (run / "methods-paragraph.txt").read_text().strip()
    assert f"facefuse {facefuse.__version__} on 80 samples of 10 people" in paragraph
    assert "30 genuine and 270 impostor" in paragraph and "the tables a and b" in paragraph
    assert paragraph[:200] in (run / "report.html").read_text()


def test_the_true_accepts_and_costs_are_those_of_the_results(run):
    table, expected = pd.read_csv(run / "tables/verification.csv", index_col=0), results(run)
    assert "tar_at_0.001" not in table
    for rate in "tar_at_0.01", "fnmr_at_0.01", "dcf", "min_dcf":
        assert list(table[rate]) == pytest.approx(list(expected[rate][table.index]))
        assert (table[f"{rate}_low"] <= table[rate]).all() and (table[rate] <= table[f"{rate}_high"]).all()


def test_the_spoilt_scan_is_the_worst_and_its_person_the_hardest(run):
    worst = pd.read_csv(run / "tables/confusions.csv").groupby("kind").head(1)
    assert list(worst["probe"]) == [f"x{SPOILT}"] * 2 and list(worst["claimed"]) == ["p0", "p1"]
    assert worst["taken_for"].iloc[0] == "p1"
    assert pd.read_csv(run / "tables/hardest-people.csv")["subject"][0] == "p0"


def test_discarding_the_spoilt_scan_removes_its_error(run):
    curve = pd.read_csv(run / "figures/discard.csv").query("method == 'concat'")
    errors = curve["fnmr"] * (1 - curve["discarded"]) * 30
    assert curve["discarded"].iloc[1] == pytest.approx(1 / 30) and errors.iloc[0] - errors.iloc[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "methods", "expected"),
    [
        ({}, (), True),
        ({"protocol.train": 4}, ("dt",), True),
        ({}, ("concat",), False),
        ({"report.claims": False}, (), False),
        ({"images": ["ri", "mpci"]}, (), False),
        ({"face_model": True}, (), False),
        ({"methods": ["dt", "score-sum"]}, (), False),
        ({"methods": ["concat"], "report.claims": True}, (), True),
    ],
)
def test_claims_are_for_the_papers_experiment(settings, methods, expected):
    assert judges_claims(study_of(settings, "quick"), Selection(methods=methods)) is expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--set report.methods=[a,conkat]", "report.methods: this run has no 'conkat'. Did you mean 'concat'?"),
        ("--set report.methods=dt --method concat", "report.methods: this run leaves out dt"),
        ("--set report.quality=sharpp", "has no column 'sharpp'"),
        ("--set report.quality=pose", "has 'up' for x0"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_work(words, message):
    write_tables(*classes(), pose="up")
    assert message in refusal("run", *words.split())
    assert not Path("runs").exists()


def test_a_column_of_quality_is_no_feature_and_may_have_gaps_and_decimal_commas():
    write_tables(*classes(), sharp=["0,5", "", "NA", "−2"] * 20)
    study = study_of({"report.quality": "Sharp"})
    np.testing.assert_array_equal(listed_quality(study)[:4], [0.5, np.nan, np.nan, -2])
    assert study.dataset.tables["a"].shape[1] == 30


def test_the_reports_own_tests_share_the_training_and_give_the_same_numbers(monkeypatch):
    write_tables(*classes(spread=(0.4, 0.4, 0.4)), "methods: [concat, dt]")

    def stress(output, ahead):
        study = study_of({"output": output})
        plan = stress_plan(study, Selection())
        list(evaluations_of(study, Selection(), plan if ahead else None))
        if ahead:
            monkeypatch.setattr("facefuse.experiment.study.repeat_task", None)
        (evaluation,) = study.evaluate([None], plan, with_scores=False)
        return pd.DataFrame([rates for repeat in evaluation.rates for rates in repeat])

    alone = stress("alone", ahead=False)
    assert len(alone) == 2 * 3 * 4
    pd.testing.assert_frame_equal(alone, stress("ahead", ahead=True), check_exact=True)
