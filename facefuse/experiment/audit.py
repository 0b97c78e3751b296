"""Check a dataset for duplicates, wrong labels and bad scans."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats
from facefuse.config.schema import Config
from facefuse.datasets.dataset import Dataset
from facefuse.faces.copies import Pair, every_copy
from facefuse.faces.detection import OK, TOO_LITTLE
from facefuse.faces.store import ScanStore, digest_scans
from facefuse.fusion.specification import FACE_MODEL
from facefuse.geometry.head_fit import OBSERVATION_SIZE
from facefuse.geometry.quality import POOR_QUALITY
from facefuse.recognition.label_errors import LEAST_REPEATED_PEOPLE, errors_among_faces, errors_among_features
from facefuse.recognition.model import Model
from facefuse.recognition.scans import has_values
from facefuse.runtime.cache import Cache
from facefuse.runtime.workers import Workers

KINDS = DUPLICATE, WRONG_LABEL, SAME_PERSON, NO_FACE, LOW_QUALITY = (
    "duplicate",
    "wrong label",
    "same person",
    "no face",
    "low quality",
)
_SHARE_OF_MEDIAN_QUALITY = 1 / 3


class Finding(NamedTuple):
    """One row of audit.csv. The scans are positions in the dataset."""

    kind: str
    scan: int
    other: int | None = None
    score: float = np.nan
    note: str = ""


class Audit:
    """The findings on one dataset. Its scans are compared by the face model; with none, its feature tables are."""

    def __init__(self, config: Config, dataset: Dataset, cache: Cache, workers: Workers) -> None:
        self.dataset, self._workers = dataset, workers
        pipeline = Model.built_in().config.model_copy(update={"dataset": config.dataset})
        digests = digest_scans(dataset, workers.jobs)
        self.scans = ScanStore(dataset, digests, pipeline.load_options, pipeline.render_options, cache, workers)
        self.detections = self.scans.survey([100]) if dataset.sources else []
        self.qualities = np.array([detection.quality for detection in self.detections])

    @cached_property
    def findings(self) -> list[Finding]:
        """In the order of `KINDS`, and the gravest of each kind first."""
        return [*self._duplicates(), *self._label_errors(), *self._bad_scans()]

    @cached_property
    def quality_limit(self) -> float:
        """Scans below it are listed. Where many scans are poor by design, as profiles are, it is lower."""
        median = np.median(self.qualities[self._usable]) if self._usable.any() else 100
        return float(np.clip(round(_SHARE_OF_MEDIAN_QUALITY * median), POOR_QUALITY / 2, POOR_QUALITY))

    @property
    def checks_labels(self) -> bool:
        """Feature tables must show how one person's rows vary before a label can be doubted."""
        repeated = np.bincount(self.dataset.labels[self._compared]) > 1
        return bool(self.dataset.sources) or repeated.sum() >= LEAST_REPEATED_PEOPLE

    def table(self) -> pd.DataFrame:
        """What audit.csv holds."""
        ids, subjects = self.dataset.ids, self.dataset.subjects
        rows = []
        for kind, scan, other, score, note in self.findings:
            other_id, other_subject = ("", "") if other is None else (ids[other], subjects[other])
            rows.append((kind, ids[scan], other_id, round(score, 2), subjects[scan], other_subject, note))
        return pd.DataFrame(rows, columns=["finding", "path", "other", "score", "subject", "other_subject", "note"])

    @cached_property
    def _sets(self) -> dict[str, Floats]:
        if not self.dataset.sources:
            return self.dataset.tables
        if any(detection.status == OK for detection in self.detections):
            return self.scans.feature_sets(100)
        return {FACE_MODEL: np.full((len(self.detections), OBSERVATION_SIZE), np.nan)}

    @cached_property
    def _usable(self) -> Bools:
        return has_values(self._sets)

    @cached_property
    def _copies(self) -> Sequence[Pair]:
        if self.dataset.sources:
            return every_copy(self.detections, self.scans.copies_among)
        rows, first_with = np.hstack(list(self._sets.values())), dict[bytes, int]()
        pairs = (
            Pair(first_with.setdefault(rows[row].tobytes(), row), row) for row in np.flatnonzero(self._usable).tolist()
        )
        return [pair for pair in pairs if pair.first != pair.second]

    @cached_property
    def _compared(self) -> Bools:
        """A copy under its original's label is left out, or the two would vouch for each other."""
        compared, labels = self._usable.copy(), self.dataset.labels
        compared[[copy for original, copy in self._copies if labels[copy] == labels[original]]] = False
        return compared

    def _duplicates(self) -> list[Finding]:
        subjects = self.dataset.subjects
        findings = [
            Finding(DUPLICATE, copy, original, note="" if subjects[copy] == subjects[original] else "the labels differ")
            for original, copy in self._copies
        ]
        return sorted(findings, key=lambda finding: not finding.note)

    def _label_errors(self) -> Iterator[Finding]:
        if not self.checks_labels:
            return
        scans = np.flatnonzero(self._compared)
        sets, labels = {name: data[scans] for name, data in self._sets.items()}, self.dataset.labels[scans]
        if self.dataset.sources:
            errors = errors_among_faces(sets[FACE_MODEL], labels, self._workers)
        else:
            errors = errors_among_features(sets, labels, self._workers)
        for kind, suspicions in (WRONG_LABEL, errors.wrong_labels), (SAME_PERSON, errors.same_people):
            for scan, other, score in sorted(suspicions, key=lambda suspicion: -suspicion.score):
                yield Finding(kind, int(scans[scan]), int(scans[other]), score)

    def _bad_scans(self) -> Iterator[Finding]:
        if not self.dataset.sources:
            for row in np.flatnonzero(~self._usable).tolist():
                yield Finding(NO_FACE, row, note="every cell is empty")
            return
        for scan in np.flatnonzero(~self._usable).tolist():
            detection = self.detections[scan]
            yield Finding(NO_FACE, scan, note=TOO_LITTLE if detection.status == OK else detection.explained)
        for scan in np.argsort(self.qualities, kind="stable").tolist():
            if self._usable[scan] and self.qualities[scan] < self.quality_limit:
                yield Finding(LOW_QUALITY, scan, score=float(self.qualities[scan]))
