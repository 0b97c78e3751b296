"""A model: what was learnt from some people, to be used on others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints
from facefuse.config.loading import build_config, load_config
from facefuse.config.schema import FIXED_BY_TRAINING, Config
from facefuse.config.systems import recommended_system, training_settings, without_training
from facefuse.errors import FacefuseError, some
from facefuse.faces.face import Face
from facefuse.fusion.specification import FACE_MODEL, SystemSpec
from facefuse.geometry.head_fit import OBSERVATION_SIZE
from facefuse.io.archives import MODEL, Stored
from facefuse.recognition.channels import Encoded
from facefuse.recognition.probes import sets_of
from facefuse.recognition.provenance import check_present, check_unchanged, fingerprints_of, pipeline_settings
from facefuse.recognition.recognizer import Recognizer
from facefuse.recognition.scans import Scans, Sets
from facefuse.recognition.thresholds import threshold_at_far
from facefuse.recognition.training import Training
from facefuse.runtime.workers import run_task


class TrainedOn(NamedTuple):
    """A model's training scans, so that an experiment can refuse them as probes and count their people."""

    ids: Sequence[str] = ()
    subjects: Sequence[str] = ()
    digests: Sequence[str] = ()


class StoredTraining(NamedTuple):
    """The extractors of one ratio with their cross-validation, from which an experiment can fit any fusion method."""

    ratio: float | None
    rows: Ints  # the training scans that had a face
    for_new_people: bool  # or else only for the split that it was trained in
    training: Stored


@dataclass(frozen=True)
class Model:
    """`facefuse.train` makes one. It compares faces by the method named `best`, or else by the config's last."""

    config: Config
    recognizer: Recognizer
    plug_ins: dict[str, str]
    trained_on: TrainedOn = field(default_factory=TrainedOn)
    trainings: Sequence[StoredTraining] = ()

    @classmethod
    def built_in(cls, config: Config | None = None) -> "Model":
        """The face model as it is shipped. `config` may say how to read, crop and simplify the scans."""
        alone = {"images": [], "descriptors": [], "face_model": True, "methods": []}
        config = (config or load_config("best")).model_copy(update=alone)
        config = config.model_copy(update={"extract": config.extract.model_copy(update={"skip": []})})
        nothing = Training.on_nothing({FACE_MODEL: np.empty((0, OBSERVATION_SIZE))}, training_settings(config))
        return cls.of_training(config, nothing)

    @classmethod
    def of_training(cls, config: Config, training: Training) -> "Model":
        """The config's recommended system, trained."""
        spec = _system_of(config, trained=training.people > 0)
        return cls(config, run_task(lambda: Recognizer.train(spec, training)), fingerprints_of(config, spec))

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Read a model file. The plug-ins that it was made with must have been added."""
        with MODEL.reading(Path(path)) as (stored, _):
            return cls.restored(stored, str(path))

    @classmethod
    def restored(cls, stored: Stored, origin: str) -> "Model":
        """From what `stored` gave, in a model file or a gallery."""
        check_present(stored["plug_ins"], origin)
        config = build_config(stored["settings"], origin)
        spec = _system_of(config, trained=len(stored["recognizer"]["impostor"]) > 0)
        recognizer = run_task(lambda: Recognizer.restored(spec, stored["recognizer"], training_settings(config)))
        trainings = [StoredTraining(**each) for each in stored["trainings"]]
        return cls(config, recognizer, dict(stored["plug_ins"]), TrainedOn(**stored["trained_on"]), trainings)

    def save(self, path: str | Path) -> None:
        """Write the model whole or not at all, for its owner alone. It replaces no file but another model."""
        MODEL.save(Path(path), self.stored())

    def stored(self) -> Stored:
        """What a file holds of it."""
        settings = pipeline_settings(self.config)
        if self.config.dataset.features:
            settings["dataset"]["features"] = {name: name for name in self.config.dataset.features}
            if self.config.has_scans:
                settings["dataset"]["path"] = "scans"
        return {
            "settings": settings,
            "plug_ins": self.plug_ins,
            "recognizer": self.recognizer.stored,
            "trained_on": self.trained_on._asdict(),
            "trainings": [each._asdict() for each in self.trainings],
        }

    def for_comparing(self) -> "Model":
        """Without what only an experiment needs."""
        return replace(self, trained_on=TrainedOn(), trainings=())

    def compare(self, face: Face, other: Face) -> float:
        """The natural logarithm of the likelihood ratio that two faces are of one person."""
        return self.compare_templates(self.encode_face(face), self.encode_face(other))

    def compare_templates(self, enrolled: Encoded, probe: Encoded) -> float:
        """`compare` for the templates of two scans."""
        templates = self.recognizer.system.enrol(enrolled, np.zeros(1, np.int64), 1)
        return float(self.recognizer.scores(templates, probe)[0, 0])

    def threshold(self, far: float = 0.01, candidates: int = 1) -> float:
        """The ratio above which this share of other people's scans matches any of so many candidates."""
        if not 0 < far < 1:
            raise FacefuseError(f"far is a share above 0 and below 1, such as 0.01, not {far}.")
        return threshold_at_far(self.recognizer.system.spec, self.recognizer.impostor, far, candidates)

    def encode_face(self, face: Face) -> Encoded:
        """The template of one face, made with the model's own crop, ratio and images."""
        self.check_usable_on_scans()
        return self.encode(sets_of(face, self.config.render_options, self.config.ratios[0]))

    def encode(self, sets: Sets) -> Encoded:
        """The template of each scan, from its raw feature sets."""
        return run_task(lambda: self.recognizer.system.encode(Scans(sets)))

    def check_suits(self, config: Config) -> None:
        """Refuse a config whose features would not be those that the model learnt from."""
        self.check_plug_ins()
        for key in FIXED_BY_TRAINING:
            if getattr(config, key) != getattr(self.config, key):
                raise FacefuseError(
                    f"{config.model} was trained with other '{key}' settings, and brings its own. "
                    f"Remove '{key}' from the config, or train another model."
                )
        if config.sets != self.config.sets:
            raise FacefuseError(
                f"{config.model} was trained on the feature sets {some(self.config.sets)}, and this dataset gives "
                f"{some(config.sets)}. Give it the same ones, under the same names and in the same order."
            )

    def check_usable_on_scans(self) -> None:
        """Refuse a model that needs tables, or whose plug-ins have changed."""
        if tables := [name for name in self.recognizer.system.spec.sets if name in self.config.dataset.features]:
            raise FacefuseError(
                f"This model needs the feature table '{tables[0]}', which a scan alone does not give. "
                "Use it in an experiment, or train one without dataset.features."
            )
        self.check_plug_ins()

    def check_plug_ins(self) -> None:
        """Refuse if a plug-in is not the one that the model was made with."""
        check_unchanged(self.plug_ins, self._current_plug_ins, "model")

    @cached_property
    def _current_plug_ins(self) -> dict[str, str]:
        return fingerprints_of(self.config, self.recognizer.system.spec)


def _system_of(config: Config, trained: bool) -> SystemSpec:
    spec = recommended_system(config)
    return spec if trained else without_training(spec, config) or spec
