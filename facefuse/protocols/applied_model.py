"""What a model that was trained beforehand means for a split."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.features.folds import Scenario
from facefuse.protocols.checks import name_scans
from facefuse.protocols.split import Roles, scenario_of


class ModelOverlap(NamedTuple):
    """What a model and a dataset have in common."""

    name: str
    training_scans: Ints  # for each scan that the model learnt from: its position in the dataset, or -1
    training_people: Ints  # for each of those: its person in the dataset, by a copy of the scan or else by id, or -1
    seen: Ints  # the dataset's scans that it learnt from
    people: Ints  # the dataset's people who have the id of one that it learnt from, or such a scan
    scenario: Scenario | None  # of the split that it was trained in, if that tests people who train

    def applied_to(self, roles: Roles, dataset: Dataset, sessions: Ints) -> Roles:
        """The roles keep their training scans only if the model was trained on just these, for just this use."""
        if len(leaked := np.intersect1d(roles.probes, self.seen)):
            raise FacefuseError(
                f"{self.name} learnt from these scans, so they cannot probe: {name_scans(dataset, leaked)}. "
                "Apply the model to other scans, or train it on the train rows of a split."
            )
        labels = dataset.labels
        if np.array_equal(roles.train, self.training_scans):
            is_disjoint = not np.isin(labels[roles.gallery], labels[roles.train]).any()
            if is_disjoint or scenario_of(roles, labels, sessions) == self.scenario:
                return roles
        return roles.without_training()
