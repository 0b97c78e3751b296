"""Enrolled people, and the answers for new scans."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.config.loading import build_config
from facefuse.config.schema import Config, DatasetConfig
from facefuse.config.systems import recommended_system, refuse_cohort, without_training
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.errors import FacefuseError, suggest
from facefuse.faces.detection import OK, TOO_LITTLE
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.store import ScanStore, digest_scans
from facefuse.features.face_model import FaceModel
from facefuse.fusion.columns import ColumnMethod
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.specification import FACE_MODEL
from facefuse.io.archives import MODEL
from facefuse.recognition import look_alikes
from facefuse.recognition.channels import summed_by_person
from facefuse.recognition.confirmation import confirmed, needs_confirmation, with_face_model
from facefuse.recognition.enrolled import EnrolledScans
from facefuse.recognition.gallery_file import digest_of, reading_gallery, write_gallery
from facefuse.recognition.model import Model
from facefuse.recognition.own_model import LEAST_PEOPLE, learn_model
from facefuse.recognition.probes import read_probe
from facefuse.recognition.provenance import check_present, check_unchanged, fingerprints_of, pipeline_settings
from facefuse.recognition.scans import has_values
from facefuse.recognition.system import Templates
from facefuse.runtime.workers import Workers

_REPEATS_WORTH_MERGING = 2000
AnyScan = str | Path | ScanFile | Face


class TooFewPeopleError(FacefuseError):
    """The gallery must learn its model from its own people, and has too few."""


class Match(NamedTuple):
    """Scores and thresholds are natural-log likelihood ratios. With no face there are no candidates."""

    status: str
    candidates: list[tuple[str, float]]  # best first
    threshold: float
    reason: str = ""  # why no face was found

    @property
    def subject(self) -> str | None:
        """The best candidate, if their score is above the threshold."""
        return self.candidates[0][0] if self.candidates and self.candidates[0][1] > self.threshold else None


class Enrolled(NamedTuple):
    """What came of adding scans to a gallery."""

    gallery: "Gallery"
    left_out: list[tuple[str, str]]  # each scan, with the reason
    qualities: dict[str, float]  # of each scan that was taken


@dataclass(frozen=True)
class Gallery:
    """A template for each enrolled scan, and the model that made them.

    The model is the built-in one, or was supplied, or is learnt from the gallery's own people. Only in the last case
    are the raw features kept, so that it can be learnt again without a person who is removed.
    """

    config: Config
    model_source: Literal["built-in", "supplied", "own"]
    model: Model | None
    scans: EnrolledScans = field(default_factory=EnrolledScans)
    learnt_from: Collection[str] = ()  # the people behind a model of its own
    synthetic: bool = False
    plug_ins: dict[str, str] = field(default_factory=dict)  # the fingerprint of each that it was made with
    source_digest: str | None = None  # of the file that it was read from
    read_only: bool = False
    merged: EnrolledScans | None = None  # a read-only gallery may hold this in place of each scan's template

    @classmethod
    def start(cls, config: Config) -> "Gallery":
        """An empty gallery, with the config's `model`; or the built-in one, unless the config asks for more."""
        refuse_cohort(config)
        if config.model:
            model = Model.load(config.model).for_comparing()
            model.check_usable_on_scans()
            model.check_suits(config)
            settings = pipeline_settings(model.config) | {"dataset": pipeline_settings(config)["dataset"]}
            return cls(build_config(settings), "supplied", model, plug_ins=model.plug_ins)
        untrained = without_training(recommended_system(config), config)
        if untrained and untrained.sets == (FACE_MODEL,) and not (config.descriptors or config.appearance_sets):
            return cls(config, "built-in", Model.built_in(config))
        return cls(config, "own", None)

    @classmethod
    def load(cls, path: str | Path, read_only: bool = False) -> "Gallery":
        """Read a gallery file. The plug-ins that it was made with must have been added.

        `read_only` opens a large gallery sooner, and forbids any change to it.
        """
        path = Path(path)
        digest = digest_of(path)
        with reading_gallery(path, read_only) as stored:
            check_present(stored["plug_ins"], str(path))
            return cls(
                build_config(stored["settings"], str(path)),
                stored["model_source"],
                stored["model"] and Model.restored(stored["model"], str(path)),
                EnrolledScans.restored(stored["scans"]),
                stored["learnt_from"],
                stored["synthetic"],
                stored["plug_ins"],
                digest,
                read_only,
                EnrolledScans.restored(stored["merged"]) if read_only and stored.get("merged") else None,
            )

    def save(self, path: str | Path) -> None:
        """Replace the file that the gallery was read from, unless it has changed since; or write a new one."""
        self._check_changeable()
        stored = {
            "settings": self.settings(),
            "model_source": self.model_source,
            "model": self.model and self.model.stored(),
            "learnt_from": sorted(self.learnt_from),
            "scans": self.scans.stored(),
            "merged": self.scans.merged().stored() if self._is_worth_merging else None,
            "synthetic": self.synthetic,
            "plug_ins": self.plug_ins,
        }
        write_gallery(Path(path).resolve(), stored, self.source_digest)

    def settings(self) -> dict[str, Any]:
        """The part of the config that is stored with the gallery."""
        return pipeline_settings(self.config)

    @cached_property
    def people(self) -> dict[str, int]:
        """Each person's number of scans."""
        return dict(sorted(Counter(self.scans.subjects).items()))

    def has_model(self, path: Path) -> bool:
        """Whether the gallery was started with the model in this file."""
        supplied = Model.load(path).for_comparing()
        return self.model is not None and MODEL.to_bytes(self.model.stored()) == MODEL.to_bytes(supplied.stored())

    def add(self, dataset: Dataset, reading: DatasetConfig, workers: Workers) -> Enrolled:
        """Enrol these scans. A model that the gallery has already learnt stays as it is."""
        if dataset.tables:
            raise FacefuseError("A gallery is made of scans alone. Remove dataset.features.")
        self._check_changeable()
        self._check_plug_ins()
        pipeline = self._pipeline
        options, ratio = (self._load_options(reading), self._render_options(pipeline)), pipeline.ratios[0]
        store = ScanStore(
            dataset, digest_scans(dataset, workers.jobs), *options, None, workers, reading.skip_unreadable
        )
        detections, sets = store.prepare([ratio]), store.feature_sets(ratio)
        taken, left_out, usable = [], [], has_values(sets)
        for scan, (name, subject, detection) in enumerate(zip(dataset.ids, dataset.subjects, detections, strict=True)):
            if not usable[scan]:
                left_out.append((name, TOO_LITTLE if detection.status == OK else detection.explained))
            elif (owner := self.scans.owner_of(detection)) is None:
                taken.append(scan)
            elif owner == subject:
                left_out.append((name, "already enrolled"))
            else:
                raise FacefuseError(
                    f"{name} is already enrolled as '{owner}', so it cannot be '{subject}' too. Nothing was changed."
                )
        sets = {name: data[taken] for name, data in sets.items()}
        added = EnrolledScans(
            [dataset.subjects[scan] for scan in taken],
            np.array([detections[scan].signature for scan in taken]).reshape(-1, 10),
            [list(detections[scan].noise_codes) for scan in taken],
            {name: sets[name] for name in pipeline.sets} if self.model_source == "own" else {},
            self.model.encode(sets) if self.model else None,
            FaceModel.built_in().encode(sets[FACE_MODEL]) if self._confirms else None,
        )
        gallery = replace(
            self, scans=self.scans.joined(added), synthetic=self.synthetic or dataset.synthetic, plug_ins=self._plug_ins
        )
        qualities = {dataset.ids[scan]: detections[scan].quality for scan in taken}
        return Enrolled(gallery if gallery.learnt_from else gallery.relearnt(), left_out, qualities)

    def remove(self, people: Collection[str]) -> "Gallery":
        """The gallery without these people, and without anything that it learnt from them."""
        self._check_changeable()
        for person in people:
            self._check_enrolled(person)
        kept = [scan for scan, subject in enumerate(self.scans.subjects) if subject not in people]
        gallery = replace(self, scans=self.scans.among(kept))
        return gallery.relearnt() if not self.model or set(people) & set(self.learnt_from) else gallery

    def relearnt(self) -> "Gallery":
        """With a model of its own learnt from those enrolled now; with too few, it has the face model or none."""
        if self.model_source != "own":
            return self
        model, learnt_from = None, list[str]()
        if self.can_learn:
            model, learnt_from = learn_model(self.config, self.scans)
        elif self.config.face_model:
            model = Model.built_in(self.config)
        model = model and replace(model, plug_ins={})  # the gallery's own are those that made the features
        templates = model.encode(self.scans.sets) if model and self.people else None
        return replace(self, model=model, learnt_from=learnt_from, scans=replace(self.scans, templates=templates))

    def identify(self, scan: AnyScan, far: float = 0.01, reading: DatasetConfig | None = None) -> Match:
        """Say who is in a scan. `far` is the share of people who are not enrolled that may match anyone at all."""
        return self._match(scan, far, None, reading)

    def verify(self, subject: str, scan: AnyScan, far: float = 0.01, reading: DatasetConfig | None = None) -> Match:
        """Test the claim that a scan is of `subject`. It is accepted if the match's `subject` is set."""
        self._check_enrolled(subject)
        return self._match(scan, far, subject, reading)

    @property
    def can_learn(self) -> bool:
        """Whether enough people have two scans or more for a model to be learnt from them."""
        return self._repeated_people >= LEAST_PEOPLE

    def unused_sets(self) -> list[str]:
        """Those that the gallery keeps but its model goes without, since too few people had their pictures."""
        return [name for name in self.config.appearance_sets if self.model and name not in self.model.config.sets]

    def expected_naming_rate(self, far: float) -> float:
        """The share of the enrolled people's new scans that should pass in `identify`; NaN for the built-in model."""
        model, _ = self._ready
        genuine = model.recognizer.genuine
        return float((genuine > model.threshold(far, len(self.people))).mean()) if len(genuine) else np.nan

    @cached_property
    def _ready(self) -> tuple[Model, Templates]:
        self._check_plug_ins()
        if not self.people:
            raise TooFewPeopleError("The gallery is empty. Enrol someone.")
        gallery = self if self.model else self.relearnt()
        scans = self.merged or gallery.scans
        if gallery.model is None or scans.templates is None:
            raise TooFewPeopleError(
                f"This gallery learns from its own people. It has {self._repeated_people} with two or more scans, "
                f"and needs {LEAST_PEOPLE}. Enrol more."
            )
        model, encoded = gallery.model, scans.templates
        templates = model.recognizer.system.enrol(encoded, self._labels, len(self.people))
        if not len(model.recognizer.impostor):  # the built-in model has no development scores, so these stand in
            impostor = look_alikes.impostor_scores(model.recognizer, templates, encoded)
            model = replace(model, recognizer=replace(model.recognizer, impostor=impostor))
        return model, templates

    @cached_property
    def _labels(self) -> Ints:
        return (self.merged or self.scans).labels()

    @property
    def _is_worth_merging(self) -> bool:
        """Whether there are many repeated scans, and a trained method that needs only each person's mean of them."""
        if not self.model or len(self.scans.subjects) - len(self.people) < _REPEATS_WORTH_MERGING:
            return False
        method = self.model.recognizer.system.method
        if isinstance(method, ScoreFuser):
            return "nearest" not in method.matchers_
        return isinstance(method, ColumnMethod)

    @property
    def _pipeline(self) -> Config:
        """What each new scan goes through."""
        return self.config if self.model_source == "own" or not self.model else self.model.config

    @cached_property
    def _confirms(self) -> bool:
        """Whether the built-in face model confirms each match."""
        return needs_confirmation(self._pipeline, recommended_system(self._pipeline))

    @cached_property
    def _confirming_templates(self) -> Floats | None:
        statistics = (self.merged or self.scans).confirming
        return None if statistics is None else summed_by_person(statistics, self._labels, len(self.people))

    @property
    def _repeated_people(self) -> int:
        return sum(count > 1 for count in self.people.values())

    @cached_property
    def _plug_ins(self) -> dict[str, str]:
        config = self._pipeline
        spec = recommended_system(config)
        return fingerprints_of(config.model_copy(update={"face_model": config.face_model or self._confirms}), spec)

    def _check_changeable(self) -> None:
        if self.read_only:
            raise FacefuseError("This gallery was loaded with read_only. Load it again without that to change it.")

    def _check_plug_ins(self) -> None:
        if self.people or self.model_source == "supplied":
            check_unchanged(self.plug_ins, self._plug_ins, "gallery")

    def _match(self, scan: AnyScan, far: float, claimed: str | None, reading: DatasetConfig | None) -> Match:
        (model, templates), people = self._ready, list(self.people)
        threshold = model.threshold(far, len(people) if claimed is None else 1)
        model.check_usable_on_scans()
        probe = read_probe(
            ScanFile(Path(scan)) if isinstance(scan, str | PathLike) else scan,
            self._load_options(reading or self.config.dataset),
            self._render_options(model.config),
            model.config.ratios[0],
        )
        if not probe.sets:
            return Match(probe.status, [], threshold, probe.reason)
        scores = model.recognizer.scores(templates, model.encode(probe.sets))[0]
        if claimed is not None:
            scores = np.where(np.arange(len(people)) == people.index(claimed), scores, np.nan)
        if self._confirming_templates is not None:
            scores, threshold = confirmed(scores, threshold, far, probe.sets[FACE_MODEL], self._confirming_templates)
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
        return Match(OK, [(people[person], float(scores[person])) for person in order.tolist()], threshold)

    def _render_options(self, config: Config) -> RenderOptions:
        return with_face_model(config.render_options) if self._confirms else config.render_options

    def _load_options(self, reading: DatasetConfig) -> LoadOptions:
        return self.config.model_copy(update={"dataset": reading}).load_options

    def _check_enrolled(self, person: str) -> None:
        if person not in self.people:
            raise FacefuseError(f"'{person}' is not in the gallery. {suggest(person, self.people)}")
