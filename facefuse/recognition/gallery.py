"""Enrolled people, and the answers for new scans."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.config.loading import build_config
from facefuse.config.schema import Config, DatasetConfig
from facefuse.config.systems import fusion_systems, single_systems, training_settings
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.errors import FacefuseError, suggest
from facefuse.faces.detection import OK, is_same_scan
from facefuse.faces.processing import process_scan
from facefuse.faces.store import ScanStore, as_columns, digest_scans
from facefuse.fusion.specification import SystemSpec
from facefuse.io.atomic import TEMPORARY, write_atomic
from facefuse.io.npz import npz_bytes, read_npz
from facefuse.recognition.recognizer import Recognizer
from facefuse.runtime.fingerprints import plug_in_fingerprints, plug_ins
from facefuse.runtime.locks import changing
from facefuse.runtime.workers import Workers, run_task

FORMAT = 1
# The settings that a gallery keeps, and that every scan in it shares.
PIPELINE = ("preprocess", "simplify", "ratios", "images", "render", "extract", "fusion", "methods")


class PlugInChangedError(FacefuseError):
    """A plug-in is no longer the one that the gallery was made with."""


class Match(NamedTuple):
    """Scores and thresholds are natural-log likelihood ratios. With no face there are no candidates."""

    status: str
    candidates: list[tuple[str, float]]  # best first
    threshold: float

    @property
    def subject(self) -> str | None:
        """The best candidate, if their score is above the threshold."""
        return self.candidates[0][0] if self.candidates and self.candidates[0][1] > self.threshold else None


@dataclass(frozen=True)
class Gallery:
    """Only the images are stored. All else is learnt from them afresh, so a person who is removed leaves no trace."""

    config: Config
    subjects: list[str] = field(default_factory=list)  # of each scan
    signatures: list[list[float]] = field(default_factory=list)
    sets: dict[str, Floats] = field(default_factory=dict)
    synthetic: bool = False
    source_digest: str | None = None  # of the file that it was read from
    plug_ins: dict[str, str] = field(default_factory=dict)  # the fingerprint of each that it was made with

    @classmethod
    def load(cls, path: str | Path) -> "Gallery":
        """Read a gallery file. The plug-ins that it was made with must have been added."""
        path = Path(path)
        digest, arrays = _digest(path), read_npz(path)
        try:
            about = json.loads(arrays.pop("facefuse-gallery").tobytes())
            if about["format"] > FORMAT:
                raise FacefuseError(
                    f"{path} has gallery format {about['format']}, and this facefuse reads up to {FORMAT}. "
                    "Upgrade facefuse."
                )
            fingerprints = dict(about.get("plug_ins", {}))
            if absent := sorted(fingerprints.keys() - plug_ins().keys()):
                raise FacefuseError(f"{path} was made with a plug-in's {absent[0]}. Name its file with --plugin.")
            config = build_config(about["settings"], str(path))
            sets = {kind: arrays[f"images/{kind}"] for kind in config.images if about["subjects"]}
            if any(len(part) != len(about["subjects"]) for part in (about["signatures"], *sets.values())):
                raise KeyError("subjects")
            return cls(config, about["subjects"], about["signatures"], sets, about["synthetic"], digest, fingerprints)
        except (KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
            raise FacefuseError(f"{path} is damaged, or is not a facefuse gallery.") from error

    def save(self, path: str | Path) -> None:
        """Replace the file that the gallery was read from, unless it has changed since; or write a new one."""
        path = Path(path).resolve()
        about = {
            "format": FORMAT,
            "settings": self.settings(),
            "subjects": self.subjects,
            "signatures": self.signatures,
            "synthetic": self.synthetic,
        }
        if self.plug_ins:
            about["plug_ins"] = self.plug_ins
        arrays = {f"images/{kind}": images for kind, images in self.sets.items()}
        data = npz_bytes({"facefuse-gallery": np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays})
        with changing(path):
            if _digest(path) != self.source_digest:
                raise FacefuseError(
                    f"{path} is not the file that this gallery was read from, or has changed since. Nothing was saved."
                )
            _remove_unmarked_copies(path.parent)
            write_atomic(path, data, durable=True)

    def settings(self) -> dict[str, Any]:
        """The part of the config that is stored with the gallery."""
        settings = self.config.settings()
        load_options = {key: settings["dataset"][key] for key in ("units", "depth")}
        return {"dataset": load_options} | {key: settings[key] for key in PIPELINE}

    @property
    def people(self) -> dict[str, int]:
        """Each person's number of scans."""
        return dict(sorted(Counter(self.subjects).items()))

    def add(
        self, dataset: Dataset, load_options: DatasetConfig, workers: Workers
    ) -> tuple["Gallery", list[tuple[str, str]]]:
        """The gallery with these scans in it, and each scan that was left out, with the reason."""
        if dataset.tables:
            raise FacefuseError("A gallery is made of scans alone. Remove dataset.features.")
        fingerprints = self._checked_plug_ins()
        ratio = self.config.ratios[0]
        options = self._config_for(load_options).load_options, self.config.render_options
        store = ScanStore(
            dataset, digest_scans(dataset, workers.jobs), *options, None, workers, load_options.skip_unreadable
        )
        store.prepare([ratio])
        sets = {kind: as_columns(images) for kind, images in store.images(ratio).items()}
        taken, left_out = [], []
        for scan, (name, subject, detection) in enumerate(
            zip(dataset.ids, dataset.subjects, store.detections, strict=True)
        ):
            known = (
                owner
                for owner, signature in zip(self.subjects, self.signatures, strict=True)
                if is_same_scan(signature, detection.signature)
            )
            owner = next(known, None) if detection.status == OK else None
            if owner not in (None, subject):
                raise FacefuseError(
                    f"{name} is already enrolled as '{owner}', so it cannot be '{subject}' too. Nothing was changed."
                )
            if detection.status == OK and owner is None:
                taken.append(scan)
            else:
                left_out.append((name, "already enrolled" if owner else detection.status))
        return replace(
            self,
            subjects=self.subjects + [dataset.subjects[scan] for scan in taken],
            signatures=self.signatures + [list(store.detections[scan].signature) for scan in taken],
            sets={kind: np.concatenate([self.sets.get(kind, data[:0]), data[taken]]) for kind, data in sets.items()},
            synthetic=self.synthetic or dataset.synthetic,
            plug_ins=fingerprints,
        ), left_out

    def remove(self, people: Collection[str]) -> "Gallery":
        """The gallery without these people."""
        for person in people:
            self._check_enrolled(person)
        keep = [scan for scan, subject in enumerate(self.subjects) if subject not in people]
        return replace(
            self,
            subjects=[self.subjects[scan] for scan in keep],
            signatures=[self.signatures[scan] for scan in keep],
            sets={kind: data[keep] for kind, data in self.sets.items() if keep},
        )

    @cached_property
    def recognizer(self) -> Recognizer:
        """The gallery's method, trained on its scans."""
        self._checked_plug_ins()
        numbers = {subject: number for number, subject in enumerate(self.people)}
        labels = np.array([numbers[subject] for subject in self.subjects], np.int64)
        return run_task(lambda: Recognizer(self.sets, labels, self._system, training_settings(self.config)))

    def identify(self, scan: str | Path, far: float = 0.01, load_options: DatasetConfig | None = None) -> Match:
        """`far` is the share of people who are not enrolled that may match anyone at all."""
        return self._match(Path(scan), self.recognizer.threshold(far, len(self.people)), load_options)

    def verify(
        self, subject: str, scan: str | Path, far: float = 0.01, load_options: DatasetConfig | None = None
    ) -> Match:
        """The claim is accepted if the match's `subject` is set."""
        self._check_enrolled(subject)
        match = self._match(Path(scan), self.recognizer.threshold(far, 1), load_options)
        return match._replace(candidates=[candidate for candidate in match.candidates if candidate[0] == subject])

    @property
    def _system(self) -> SystemSpec:
        """The row named `best`, or else the last method."""
        rows = fusion_systems(self.config) or single_systems(self.config)[:1]
        return next((row for row in rows if row.name == "best"), rows[-1])

    def _checked_plug_ins(self) -> dict[str, str]:
        """The fingerprints of the plug-ins in use, none of which may differ from the one that made the gallery."""
        fingerprints = plug_in_fingerprints(self.config.images, self._system.entry)
        for title, stored in self.plug_ins.items():
            if self.subjects and fingerprints.get(title, stored) != stored:
                raise PlugInChangedError(
                    f"The plug-in's {title} has changed since this gallery was made, so new scans would not be treated "
                    "like the enrolled ones. Use the earlier version of the plug-in, or keep this file and enrol the "
                    "scans into a new gallery. 'enroll --list' and '--remove' work with either version."
                )
        return fingerprints

    def _match(self, path: Path, threshold: float, load_options: DatasetConfig | None) -> Match:
        self._checked_plug_ins()
        config, ratio = self._config_for(load_options or self.config.dataset), self.config.ratios[0]
        result = run_task(lambda: process_scan(ScanFile(path), config.load_options, config.render_options, [ratio]))
        images = result.images.get(ratio)
        if not images:
            return Match(result.detection.status, [], threshold)
        scores = self.recognizer.scores({kind: as_columns(image[None]) for kind, image in images.items()})[0]
        return Match(OK, sorted(zip(self.people, scores.tolist(), strict=True), key=lambda pair: -pair[1]), threshold)

    def _config_for(self, load_options: DatasetConfig) -> Config:
        return self.config.model_copy(update={"dataset": load_options})

    def _check_enrolled(self, person: str) -> None:
        if person not in self.subjects:
            raise FacefuseError(f"'{person}' is not in the gallery. {suggest(person, self.people)}")


def _remove_unmarked_copies(folder: Path) -> None:
    """Galleries that a killed `enroll` of release 0.1 left behind, under names that do not say whose they are."""
    for leftover in folder.glob(f".{'[0-9a-f]' * 16}{TEMPORARY}"):
        with suppress(OSError):
            with leftover.open("rb") as file:
                is_gallery = b"facefuse-gallery" in file.read(64)
            if is_gallery:
                leftover.unlink()


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
