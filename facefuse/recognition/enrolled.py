"""What a gallery keeps of each scan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.faces.copies import KnownCodes
from facefuse.faces.detection import Detection, is_same_scan
from facefuse.features.lda import class_means
from facefuse.io.archives import Stored
from facefuse.recognition.channels import Encoded, summed_by_person


@dataclass(frozen=True)
class EnrolledScans:
    """Each list and array has an item for each scan."""

    subjects: list[str] = field(default_factory=list)
    # These two recognize a scan that is enrolled again.
    signatures: Floats = field(default_factory=lambda: np.empty((0, 10)))
    noise_codes: list[list[str]] = field(default_factory=list)
    sets: dict[str, Floats] = field(default_factory=dict)  # raw, and only where a model may be learnt from them
    templates: Encoded | None = None  # once there is a model
    # The built-in face model's statistics, where it confirms the matches. Scans enrolled without them have NaN.
    confirming: Floats | None = None

    @classmethod
    def restored(cls, stored: Stored) -> "EnrolledScans":
        """From a gallery file. A part that was not read is None there."""
        templates = None
        if stored["features"] is not None:
            templates = Encoded(stored["features"], {int(index): rows for index, rows in stored["statistics"].items()})
        codes = stored["noise_codes"]
        if isinstance(codes, np.ndarray):
            codes = [text.decode().split() for text in codes.tolist()]
        scans = cls(
            stored["subjects"],
            stored["signatures"],
            codes or [[]] * len(stored["subjects"]),
            stored["sets"] or {},
            templates,
            stored.get("confirming"),
        )
        parts = [scans.signatures, scans.noise_codes, *scans.sets.values()]
        parts += [templates.features, *templates.statistics.values()] if templates else []
        parts += [] if scans.confirming is None else [scans.confirming]
        if any(len(part) != len(scans.subjects) for part in parts):  # type: ignore[arg-type]
            raise ValueError("its parts have different numbers of scans")
        return scans

    def stored(self) -> Stored:
        """For a gallery file."""
        features, statistics = self.templates or (None, {})
        return {
            "subjects": self.subjects,
            "signatures": self.signatures,
            "noise_codes": np.array([" ".join(codes) for codes in self.noise_codes], np.bytes_),
            "sets": self.sets,
            "features": features,
            "statistics": statistics,
            "confirming": self.confirming,
        }

    def among(self, scans: Sequence[int]) -> "EnrolledScans":
        """These scans alone."""
        rows = np.array(scans, np.int64)
        return EnrolledScans(
            [self.subjects[scan] for scan in scans],
            self.signatures[rows],
            [self.noise_codes[scan] for scan in scans],
            {name: data[rows] for name, data in self.sets.items()},
            self.templates and self.templates.among(rows),
            None if self.confirming is None else self.confirming[rows],
        )

    def joined(self, other: "EnrolledScans") -> "EnrolledScans":
        """These scans, and then the other's."""
        if not self.subjects:
            return other
        confirming = other.confirming
        if confirming is not None:
            unknown = np.full((len(self.subjects), confirming.shape[1]), np.nan, confirming.dtype)
            confirming = np.concatenate([unknown if self.confirming is None else self.confirming, confirming])
        return EnrolledScans(
            self.subjects + other.subjects,
            np.concatenate([self.signatures, other.signatures]),
            self.noise_codes + other.noise_codes,
            {name: np.concatenate([data, other.sets[name]]) for name, data in self.sets.items()},
            self.templates and other.templates and self.templates.joined(other.templates),
            confirming,
        )

    def merged(self) -> "EnrolledScans":
        """One scan for each person, which makes the same template as all of theirs do. They must have templates."""
        assert self.templates
        people, labels = sorted(set(self.subjects)), self.labels()
        summed = partial(summed_by_person, labels=labels, people=len(people))
        statistics = {index: summed(rows) for index, rows in self.templates.statistics.items()}
        templates = Encoded(class_means(self.templates.features, labels, len(people)), statistics)
        confirming = None if self.confirming is None else summed(self.confirming)
        return EnrolledScans(people, np.zeros((len(people), 0)), [[]] * len(people), {}, templates, confirming)

    def labels(self) -> Ints:
        """Each scan's person, counted from 0 in the order of their names."""
        numbers = {subject: number for number, subject in enumerate(sorted(set(self.subjects)))}
        return np.array([numbers[subject] for subject in self.subjects], np.int64)

    def owner_of(self, detection: Detection) -> str | None:
        """The person under whom this scan, or a copy of it, is already enrolled."""
        if not self.subjects:
            return None
        same = is_same_scan(detection.signature, self.signatures)
        scan = int(same.argmax()) if same.any() else self._known_codes.original_of(detection.noise_codes)
        return None if scan is None else self.subjects[scan]

    @cached_property
    def _known_codes(self) -> KnownCodes:
        return KnownCodes(self.noise_codes)
