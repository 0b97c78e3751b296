"""z-, t- and s-norm, from a case on paper to a whole experiment."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.fusion.cohort import Moments, normalized
from tests.support import classes, cli, refusal, results, write_tables

SETS, LABELS = classes(people=10, each=4, widths=(10, 8), spread=(1.0, 0.8))
ROLES = np.where(LABELS < 6, "train", np.where(np.arange(40) % 4 == 0, "gallery", "probe"))


def test_a_case_on_paper():
    scores = np.array([[5.0, 4.0]])
    of_templates = Moments.of(np.array([[0, 1], [2, 5], [np.nan, -np.inf]]), axis=0)  # 1 ± 1, and 3 ± 2
    of_probes = Moments.of(np.array([[2.0, 4, 4, 4, 5, 5, 7, 9]]), axis=1)  # 5 ± 2
    assert normalized(scores, of_templates, None).tolist() == [[4, 0.5]]
    assert normalized(scores, None, of_probes).tolist() == [[0, -0.5]]
    assert normalized(scores, of_templates, of_probes).tolist() == [[2, 0]]


def test_a_cohort_without_spread_only_shifts_and_one_score_is_no_cohort():
    moments = Moments.of(np.array([[3.0, 3.0], [3.0, np.nan]]), axis=1)
    assert normalized(np.array([[5.0], [5.0]]), None, moments).ravel() == pytest.approx([2, np.nan], nan_ok=True)


@pytest.mark.parametrize("rule", "zts")
def test_an_experiment_normalizes_by_the_people_who_only_train(rule):
    write_tables(SETS[:1], LABELS, f"fusion.cohort: {rule}\nextract.skip: a\nmethods: []", split=ROLES)
    cli("evaluate")
    centred = SETS[0] - SETS[0][ROLES == "train"].mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    cohort, gallery, probes = (unit[role == ROLES] for role in ("train", "gallery", "probe"))
    raw, of_templates, of_probes = probes @ gallery.T, cohort @ gallery.T, cohort[::4] @ probes.T
    z = (raw - of_templates.mean(axis=0)) / of_templates.std(axis=0)
    t = ((raw.T - of_probes.mean(axis=0)) / of_probes.std(axis=0)).T
    expected = {"z": z, "t": t, "s": (z + t) / 2}[rule]
    assert pd.read_csv("runs/paper/scores/all/a-probe.csv")["score"].to_numpy() == pytest.approx(
        expected.ravel(), abs=1e-4
    )


def test_a_model_is_a_cohort_for_other_people_only():
    write_tables(SETS, LABELS, "methods: [concat, vote-majority]\nmissing.fractions: []", split=ROLES)
    cli("evaluate", "--set", "fusion.cohort=s")
    direct = results()
    cli("train", "--model", "my.model")
    cli("evaluate", "--set", "fusion.cohort=s", "--set", "model=my.model")
    assert results()[["threshold", "far", "frr"]].to_numpy() == pytest.approx(
        direct[["threshold", "far", "frr"]].to_numpy(), abs=1e-4, nan_ok=True
    )
    write_tables([data + 1 for data in SETS], LABELS, "fusion.cohort: s\nmodel: my.model")
    assert "the model has 0; people are known by their ids" in refusal("evaluate")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["evaluate", "--set", "protocol.train=2"], "this protocol has 0. Keep some people for training alone"),
        (["evaluate", "--set", "protocol.gallery_where={pose: 0}", "--set", "extract.skip=a"], "nobody trains here"),
        (["train", "--model", "my.model"], "fusion.cohort works only in experiments"),
        (["match", "a.csv", "b.csv"], "fusion.cohort works only in experiments"),
        (["enroll", "-g", "my.gallery", "-c", "facefuse.yaml"], "fusion.cohort works only in experiments"),
    ],
)
def test_without_a_cohort_it_is_refused_before_any_work(words, reason):
    write_tables(SETS, LABELS, "fusion.cohort: z", pose=np.arange(40) % 4)
    assert reason in " ".join(refusal(*words).split())
    assert not Path("runs").exists()
