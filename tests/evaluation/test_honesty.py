"""Nothing that is learnt may know the answer."""

from collections import defaultdict

import numpy as np
import pytest

from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset
from facefuse.evaluation.missing import INTACT, Condition, draw_missing
from facefuse.evaluation.repeat import run_repeat
from facefuse.evaluation.split_run import Samples, train_on
from facefuse.experiment.planning import Selection, fitted_to, plan_of
from facefuse.protocols.design import Learning, design_of
from tests.support import classes

PROTOCOLS = [{}, {"protocol.train_subjects": 8}, {"protocol.strangers": 3}]


def prepared(sets, labels, **settings):
    config = load_config("paper", {"protocol.train": 4, "protocol.repeats": 1, "missing.fractions": [], **settings})
    dataset = Dataset("test", [*map(str, range(len(labels)))], [f"{label:02d}" for label in labels])
    design = design_of(config.protocol, dataset, Learning(config.extract.folds))
    samples = Samples(dict(zip(config.images, sets, strict=True)), labels, design.sessions, {})
    return samples, design.splits[0], fitted_to(design, plan_of(config, Selection()), config)


def with_other_values(samples, scans):
    changed = {name: data.copy() for name, data in samples.sets.items()}
    for data in changed.values():
        data[scans] = np.random.default_rng(1).normal(4, 3, data[scans].shape)
    return samples._replace(sets=changed)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_changing_probes_changes_nothing_learnt(protocol):
    samples, split, plan = prepared(*classes(people=14), methods="all", **protocol)
    saved = defaultdict(list)

    def save(name, listed):
        saved[name].append(listed.scores[: None if name.endswith("-dev") else listed.truth.starts[1]].copy())

    first, second = (
        run_repeat(each, split, plan, 0, {}, save) for each in (samples, with_other_values(samples, split.probes[1:]))
    )
    assert [rates["threshold"] for rates in first.rates] == [rates["threshold"] for rates in second.rates]
    assert first.trees == second.trees
    assert len(saved) == 2 * len(plan.systems)
    for name, (before, after) in saved.items():
        np.testing.assert_allclose(before, after, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_held_out_scan_is_in_neither_the_fit_nor_the_gallery(protocol):
    samples, split, plan = prepared(*classes(people=14), **protocol)
    training, _ = train_on(samples, split, plan.settings)
    labels = training.known.labels
    for fold in training.folds:
        assert not {*fold.probes} & {*fold.fit, *fold.gallery}
        if "protocol.train_subjects" in protocol:
            assert not {*labels[fold.fit]} & {*labels[fold.probes], *labels[fold.gallery]}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("extractor", ["pca+lda", "pca", "none"])
def test_held_out_scans_do_not_shape_the_components_of_their_fold(protocol, extractor):
    samples, split, plan = prepared(*classes(people=14, widths=(200, 20, 12)), **protocol)
    training, _ = train_on(samples, split, plan.settings)
    fold = training.folds[0]
    other, _ = train_on(with_other_values(samples, split.train[fold.probes]), split, plan.settings)
    before, after = (each.cross_fit(each.channel("mpci", extractor)) for each in (training, other))
    np.testing.assert_allclose(
        np.abs(before.by_fold[0, fold.fit]) / before.scale, np.abs(after.by_fold[0, fold.fit]) / after.scale, atol=1e-3
    )


def test_shuffled_labels_give_each_method_chance_in_the_test_and_in_the_development_scores():
    by_seed = []
    for seed in range(10):
        sets, labels = classes(people=16, widths=(200, 200, 200), spread=(2, 2, 2), seed=seed)
        samples, split, plan = prepared(sets, np.random.default_rng(seed).permutation(labels))
        by_seed.append(run_repeat(samples, split, plan, 0, {}).rates)
    for test, spec in enumerate(plan.systems):
        mean = {name: np.mean([rates[test][name] for rates in by_seed]) for name in by_seed[0][test]}
        assert mean["accuracy"] == pytest.approx(1 / 16, abs=0.04), spec.name
        assert mean["eer"] == pytest.approx(0.5, abs=0.06), spec.name
        assert mean["promised_fnmr"] == pytest.approx(0.5, abs=0.08), spec.name


def test_failures_count_against_the_result():
    sets, labels = classes(spread=(9, 9, 9))
    samples, split, plan = prepared(sets, labels)
    for data in sets:
        data[[*split.train[labels[split.train] == 0], split.probes[-1]]] = np.nan
    rates = run_repeat(samples, split, plan._replace(conditions=(INTACT,)), 0, {}).rates[0]
    assert (rates["probes"], rates["fta"], rates["accuracy"]) == pytest.approx((40, 5 / 40, 35 / 40))
    assert rates["frr"] == pytest.approx(1 - (1 - rates["fnmr"]) * 35 / 40)


def test_the_paper_s_missing_features():
    removed = draw_missing(Condition(0.2, 0.1), 380, 37, (0, 0))
    assert sorted(np.unique(removed.sum(axis=1), return_counts=True)[1]) == [38, 342] and removed.sum(axis=1).max() == 7
    assert len(np.unique(removed, axis=0)) == 39
