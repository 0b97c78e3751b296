"""Train a model on a study's dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from facefuse.arrays import Ints
from facefuse.config.systems import fusion_systems, refuse_cohort, single_systems, training_settings
from facefuse.errors import FacefuseError
from facefuse.evaluation.split_run import Samples, train_on
from facefuse.experiment.planning import Selection
from facefuse.experiment.study import Study
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.io.archives import Stored
from facefuse.protocols.design import training_split
from facefuse.protocols.split import Split
from facefuse.recognition.model import Model, StoredTraining, TrainedOn
from facefuse.recognition.training import Training
from facefuse.runtime.workers import Workers


def train_model(study: Study, workers: Workers) -> Model:
    """Learn from the scans that the protocol marks for training, or from all if it draws its splits at random."""
    config, dataset = study.config, study.dataset
    if config.sweep or config.model:
        raise FacefuseError(
            f"{'sweep' if config.sweep else 'model'} cannot be set while a model is trained. Remove it."
        )
    refuse_cohort(config)
    general, sessions = training_split(config.protocol, dataset, config.extract.folds, config.dataset.encoding)
    splits = [general, *_own_split(study, general.train)]
    ratios, settings = study.ratios(Selection()), training_settings(config)
    study.prepare(ratios)
    config = config.without_sets(study.absent_sets(Selection()))
    systems = [*single_systems(config), *fusion_systems(config)]
    cases = [(ratio, split) for ratio in ratios for split in splits]
    tasks = (
        partial(_fit, Samples(study.feature_sets(ratio), dataset.labels, sessions, {}), split, settings, systems)
        for ratio, split in cases
    )
    fits = dict(workers.map("Training", tasks, len(cases)))
    trainings = [
        StoredTraining(ratio, fits[index][0], split is general, fits[index][1])
        for index, (ratio, split) in enumerate(cases)
    ]
    known = ([column[scan] for scan in general.train] for column in (dataset.ids, dataset.subjects, study.digests))
    model = Model.of_training(config, Training.restored(trainings[0].training, settings))
    return replace(model, trained_on=TrainedOn(*known), trainings=trainings)


def _own_split(study: Study, train: Ints) -> list[Split]:
    """The dataset's fixed split, if it tests people who train. Its thresholds need folds of their own."""
    with suppress(FacefuseError):  # a dataset that is only for training has no split
        split = study.design.splits[0]
        if not study.design.random and split.shared_subjects and np.array_equal(split.train, train):
            return [split]
    return []


def _fit(
    samples: Samples, split: Split, settings: TrainingSettings, systems: Sequence[SystemSpec]
) -> tuple[Ints, Stored]:
    """Which of the training scans have a face, and what was learnt from them."""
    training, train = train_on(samples, split, settings)
    channels = dict.fromkeys(channel for spec in systems for channel in training.channels(spec))
    return split.train.searchsorted(train), training.stored(tuple(channels))
