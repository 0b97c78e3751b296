"""Nothing that is learnt may know the answer."""

import numpy as np
import pytest

from facefuse.config.loading import load_config
from facefuse.config.systems import fusion_rows, single_rows
from facefuse.datasets.dataset import Dataset
from facefuse.evaluation.fitted import Fitted, Samples
from facefuse.evaluation.measure import Answers, Measurement
from facefuse.evaluation.missing import Condition, draw_missing
from facefuse.evaluation.repeat import Plan, run_repeat
from facefuse.evaluation.statistics import Bootstrap
from facefuse.experiment.study import recipe_of
from facefuse.protocols.design import design_of
from tests.support import classes

PROTOCOLS = [{}, {"protocol.train_subjects": 8}, {"protocol.strangers": 3}]


def prepared(sets, labels, **settings):
    config = load_config("paper", {"protocol.train": 4, "protocol.repeats": 1, **settings})
    dataset = Dataset("test", [*map(str, range(len(labels)))], [f"{label:02d}" for label in labels])
    design = design_of(config, dataset)
    plan = Plan(recipe_of(config), (*single_rows(config), *fusion_rows(config)), (Condition(), Condition(0.3, 0.5)))
    return Samples(dict(zip(config.images, sets, strict=True)), labels, design.groups, {}), design.splits[0], plan


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_changing_probes_changes_nothing_learnt(protocol):
    samples, split, plan = prepared(*classes(people=14), methods="all", **protocol)
    plan = plan._replace(conditions=plan.conditions[:1])
    changed = {name: data.copy() for name, data in samples.sets.items()}
    for data in changed.values():
        data[split.probes[1:]] = np.random.default_rng(0).normal(40, 9, data[split.probes[1:]].shape)
    first, second = (run_repeat(each, split, plan, 0, {}, True) for each in (samples, samples._replace(sets=changed)))
    assert [rates["threshold"] for rates in first.rates] == [rates["threshold"] for rates in second.rates]
    assert first.trees == second.trees
    for name, matrix in first.matrices.items():
        rows = slice(None if name.endswith("-dev") else 1)
        np.testing.assert_allclose(matrix.scores[rows], second.matrices[name].scores[rows], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_held_out_scan_is_in_neither_the_fit_nor_the_means(protocol):
    samples, split, plan = prepared(*classes(people=14), **protocol)
    fitted = Fitted(samples, split, plan.recipe, 0)
    _, development, _ = fitted.prepare(plan.rows[0], Condition())
    assert sorted(np.concatenate([fold.held_out for fold in fitted.folds])) == list(range(len(split.train)))
    for fold, trial in zip(fitted.folds, development.folds, strict=True):
        assert not {*fold.probes} & {*fold.fit, *fold.gallery}
        assert len(trial.gallery) == len(fold.gallery)
        if "protocol.train_subjects" in protocol:
            assert not {*development.labels[fold.fit]} & {*development.labels[fold.held_out]}


def test_shuffled_labels_give_chance_in_the_test_and_in_its_rehearsal():
    rates = []
    for seed in range(6):
        sets, labels = classes(people=12, widths=(200, 200, 200), spread=(2, 2, 2), seed=seed)
        samples, split, plan = prepared(sets, np.random.default_rng(seed).permutation(labels))
        rates += run_repeat(samples, split, plan, 0, {}, False).rates
    mean = {name: np.mean([each[name] for each in rates]) for name in ("accuracy", "eer", "promised_fnmr")}
    assert mean["accuracy"] == pytest.approx(1 / 12, abs=0.035)
    assert mean["eer"] == pytest.approx(0.5, abs=0.04)
    assert mean["promised_fnmr"] > 0.44


def test_failures_count_against_the_result():
    sets, labels = classes(spread=(9, 9, 9))
    samples, split, plan = prepared(sets, labels)
    for data in sets:
        data[[*split.train[labels[split.train] == 0], split.probes[-1]]] = np.nan
    rates = run_repeat(samples, split, plan, 0, {}, False).rates[0]
    assert (rates["probes"], rates["fta"], rates["accuracy"]) == pytest.approx((40, 5 / 40, 35 / 40))
    assert rates["frr"] == pytest.approx(1 - (1 - rates["fnmr"]) * 35 / 40)


def test_the_paper_s_damage():
    removed = draw_missing(Condition(0.2, 0.1), 380, 37, (0, 0))
    assert sorted(np.unique(removed.sum(axis=1), return_counts=True)[1]) == [38, 342] and removed.sum(axis=1).max() == 7
    assert len(np.unique(removed, axis=0)) == 39


def test_the_intervals_cover_the_truth_when_people_differ():
    rng, people, bootstrap = np.random.default_rng(0), np.repeat(np.arange(40), 6), Bootstrap(40, 0)
    answers = Answers(people, np.arange(40), np.ones((240, 40), bool), 40)
    found = {name: [] for name in ("accuracy", "eer", "far", "frr")}
    for _ in range(120):
        skill, pull = rng.normal(2.5, 1, 40), rng.normal(0, 0.3, 40)
        scores = rng.normal(size=(240, 40)) + np.where(answers.genuine, skill, pull + pull[people, None])
        measured = Measurement(scores, answers, 1.3, False, True)
        rates, tally = measured.rates(), measured.tally()
        for name, rows in found.items():
            rows.append([rates[name], *bootstrap.rate(name, tally, rates[name]).interval()])
    for name, rows in found.items():
        values, low, high = np.array(rows).T
        assert 0.88 <= ((low <= values.mean()) & (values.mean() <= high)).mean() < 1, name
