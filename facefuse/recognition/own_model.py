"""The model that a gallery learns from its own people."""

from collections import Counter

import numpy as np

from facefuse.config.schema import Config
from facefuse.config.systems import training_settings
from facefuse.features.folds import Scenario, deal_sessions
from facefuse.recognition.enrolled import EnrolledScans
from facefuse.recognition.model import Model
from facefuse.recognition.scans import has_values
from facefuse.recognition.training import Training, TrainingScans

LEAST_PEOPLE = 5  # with two scans or more, for a model to be learnt from them
_MOST_PEOPLE = 400  # the cross-validation grows as the square of their number


def learn_model(config: Config, enrolled: EnrolledScans) -> tuple[Model, list[str]]:
    """The model, and the people whom it learnt from: all, or in a large gallery those with the most scans.

    As in use, the enrolled people train, and the impostors of each fold are strangers to its model.
    """
    people = {person for person, _ in Counter(enrolled.subjects).most_common(_MOST_PEOPLE)}
    scans = enrolled.among([scan for scan, person in enumerate(enrolled.subjects) if person in people])
    labels = scans.labels()
    too_rare = [
        name
        for name in config.appearance_sets
        if np.count_nonzero(np.bincount(labels, has_values({name: scans.sets[name]})) > 1) < LEAST_PEOPLE
    ]
    if too_rare != config.sets:
        config = config.without_sets(too_rare)
    settings, sessions = training_settings(config), np.arange(len(labels))
    folds = deal_sessions(labels, sessions, settings.folds, np.random.default_rng(0))
    sets = {name: scans.sets[name] for name in config.sets}
    scenario = Scenario(gallery_trains=True, non_mated_share=1.0)
    training = Training(sets, TrainingScans(labels, sessions, folds), scenario, settings)
    return Model.of_training(config, training), sorted(people)
