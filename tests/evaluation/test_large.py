"""What keeps a large experiment small must not change its results, and must keep it small."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.evaluation import split_run
from facefuse.evaluation.counting import count_errors, curve_steps
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.measurement import Measurement
from facefuse.features.folds import Scenario, make_folds, people_by_class, with_fewer_probes
from facefuse.fusion.trials import Method
from facefuse.io import score_output
from facefuse.io.scores import read_scores
from facefuse.metrics.rates import Scores
from facefuse.metrics.summary import summarize
from tests.support import classes, cli, results, write_tables

SETTINGS = "methods: [dt, score-sum]\nmissing.fractions: []\nprotocol.train: 4\nprotocol.attempt: 2"


def test_blocks_and_archives_give_the_same_results_and_scores(monkeypatch):
    write_tables(*classes(), SETTINGS)
    cli("evaluate", "-o", "whole")
    monkeypatch.setattr(split_run, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(split_run, "_LEAST_BLOCK_ROWS", 3)
    monkeypatch.setattr(score_output, "_MOST_ROWS", 10)
    cli("evaluate", "-o", "blocks")
    pd.testing.assert_frame_equal(results("blocks"), results("whole"))
    for name in "dt-probe", "score-sum-dev":
        archive, table = (
            read_scores(Path(path)) for path in (f"blocks/scores/all/{name}.npz", f"whole/scores/all/{name}.csv")
        )
        np.testing.assert_allclose(archive.scores, table.scores, atol=1e-5)
        assert list(archive.identities.claimed) == list(table.identities.claimed)


def test_a_score_file_that_the_cache_has_lost_is_made_again():
    write_tables(*classes(), SETTINGS)
    cli("evaluate")
    path = Path("runs/paper/scores/all/dt-probe.csv")
    written = path.read_bytes()
    path.unlink()
    (entry,) = (each for each in Path("runs/paper/cache").rglob("*.entry") if each.read_bytes().endswith(written))
    entry.unlink()
    cli("evaluate")
    assert path.read_bytes() == written


def test_a_matrix_is_measured_exactly_and_without_a_copy():
    people = np.arange(1000)
    truth, genuine = GroundTruth.of_matrix(people, people), np.eye(1000, dtype=bool).ravel()
    scores = (np.random.default_rng(0).normal(size=10**6) + 3 * genuine).round(3).astype(np.float32)
    threshold = float(np.nextafter(np.float64(scores.max()), 0))  # single precision would round it up to that score
    expected = summarize(Scores(scores[genuine], scores[~genuine]), threshold)
    accuracy = (scores.reshape(1000, -1).argmax(axis=1) == people).mean()
    errors = count_errors(scores, truth, 1000, 1.0, curve_steps(scores, truth))
    assert errors.false_accepts.sum() == (scores[~genuine] > 1).sum()
    Measurement(scores.copy(), truth, threshold, Method())  # compiling takes memory too

    tracemalloc.start()
    rates = Measurement(scores, truth, threshold, Method()).rates()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes / 4 and rates["accuracy"] == pytest.approx(accuracy, abs=0.002)
    for name in "far", "frr", "eer", "min_dcf", "fnmr_at_0.001", "tar_at_0.0001":
        assert rates[name] == expected[name], name


@pytest.mark.parametrize("gallery_trains", [True, False])
def test_the_development_scores_grow_with_the_people_and_not_their_square(gallery_trains):
    labels, place = np.divmod(np.arange(6000 * 3), 3)
    scenario = Scenario(gallery_trains=gallery_trains)
    folds = make_folds(labels, np.arange(len(labels)), place if gallery_trains else labels % 6, scenario)
    classes = people_by_class(folds, scenario).shape[1]
    fewer = with_fewer_probes(folds, labels, classes)
    assert classes == (6000 if gallery_trains else 1000)
    assert sum(len(fold.probes) for fold in fewer) == pytest.approx(2000 if gallery_trains else 4000, abs=5)
    assert all(np.array_equal(fold.gallery, whole.gallery) for fold, whole in zip(fewer, folds, strict=True))
