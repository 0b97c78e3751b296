"""Apply a model to a study's dataset."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from facefuse.config.schema import Config
from facefuse.config.systems import training_settings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.evaluation.split_run import Pretrained
from facefuse.experiment.repeats import Ratio
from facefuse.protocols.applied_model import ModelOverlap
from facefuse.protocols.split import Split
from facefuse.recognition.model import Model
from facefuse.recognition.training import Training


class AppliedModel:
    """The model that a config names, checked against that config. `digests` identify the dataset's scans."""

    def __init__(self, config: Config, dataset: Dataset, digests: Sequence[str]) -> None:
        assert config.model
        self._name, self._dataset, self._digests = config.model.name, dataset, digests
        self._settings, self.model = training_settings(config), Model.load(config.model)
        self.model.check_suits(config)
        if not self.model.trainings:
            raise FacefuseError(f"{config.model} was not trained on anything. Remove model from the config.")

    @cached_property
    def overlap(self) -> ModelOverlap:
        """Which of the dataset's scans and people the model knows."""
        trained_on, dataset = self.model.trained_on, self._dataset
        position = {key: scan for scan, key in enumerate(zip(self._digests, dataset.ids, strict=True))}
        training_scans = [position.get(key, -1) for key in zip(trained_on.digests, trained_on.ids, strict=True)]
        seen = np.flatnonzero(np.isin(self._digests, trained_on.digests))
        people = np.union1d(np.flatnonzero(np.isin(dataset.people, trained_on.subjects)), dataset.labels[seen])
        label_of_scan = dict(zip(self._digests, dataset.labels, strict=True))
        label_of_id = {subject: label for label, subject in enumerate(dataset.people)}
        label_of_id |= {
            subject: label_of_scan[digest]
            for subject, digest in zip(trained_on.subjects, trained_on.digests, strict=True)
            if digest in label_of_scan
        }
        training_people = np.array([label_of_id.get(subject, -1) for subject in trained_on.subjects])
        own = [each for each in self.model.trainings if not each.for_new_people]
        scenario = Training.restored(own[0].training, self._settings).scenario if own else None
        return ModelOverlap(self._name, np.array(training_scans), training_people, seen, people, scenario)

    def check_ratios(self, ratios: Sequence[Ratio]) -> None:
        """Refuse a ratio that the model was not trained at."""
        known = list(dict.fromkeys(each.ratio for each in self.model.trainings))
        if absent := [ratio for ratio in ratios if ratio not in known]:
            raise FacefuseError(
                f"{self._name} was trained at the ratios {some(known)}, and not at {some(absent)}. Choose among those."
            )

    def pretrained(self, ratio: Ratio, split: Split) -> Pretrained:
        """The model's training for this split."""
        for_new_people = not len(split.train) or split.scenario != self.overlap.scenario
        stored = next(
            each for each in self.model.trainings if (each.ratio, each.for_new_people) == (ratio, for_new_people)
        )
        return Pretrained(stored.training, stored.rows)
