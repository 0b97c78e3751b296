"""Train systems on one split, enrol its gallery and score its probes. Nothing here knows who a probe is of."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.evaluation.missing import Condition, draw_missing
from facefuse.fusion.cohort import LEAST_COHORT
from facefuse.fusion.specification import SystemSpec, TrainingSettings
from facefuse.io.archives import Stored
from facefuse.metrics.calibration import Calibration
from facefuse.protocols.split import Pairs, Split
from facefuse.recognition.channels import Encoded
from facefuse.recognition.cohort import CohortSystem
from facefuse.recognition.development import mean_by_attempt
from facefuse.recognition.scans import MissingFeatures, Scans, Sets, has_values
from facefuse.recognition.system import System, Templates
from facefuse.recognition.training import Training, TrainingScans

# Probes are scored in blocks of about this many comparisons. Each block goes over the gallery, so it has some size.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 500_000, 200


class Pretrained(NamedTuple):
    """A model's training at one ratio."""

    training: Stored
    rows: Ints  # those of its training scans that had a face


class Samples(NamedTuple):
    """The whole dataset. A scan with no face is a row of NaN in every set."""

    sets: Sets
    labels: Ints
    sessions: Ints
    probe_sets: Mapping[str, Sets]  # by occlusion: what the probes use instead of `sets`
    pretrained: Pretrained | None = None

    def scans(self, positions: Ints, occlusion: str | None = None) -> Scans:
        """Some of the scans; with an `occlusion`, which may be empty, as probes."""
        sets = self.sets if occlusion is None else self.probe_sets.get(occlusion, self.sets)
        return Scans({name: data[positions] for name, data in sets.items()})


def train_on(samples: Samples, split: Split, settings: TrainingSettings) -> tuple[Training, Ints]:
    """The training for a split, and the scans behind it. Those of a model's own come after the dataset's."""
    if samples.pretrained:
        stored, rows = samples.pretrained
        training = Training.restored(stored, settings).for_use(split.scenario, settings)
        training.untested = split.untested[rows]
        training.check_widths(samples.sets)
        return training, split.train[rows] if len(split.train) else len(samples.labels) + rows
    if not len(split.train):
        return Training.on_nothing(samples.sets, settings), split.train
    has_face = has_values(samples.sets)[split.train]
    train = split.train[has_face]
    people, labels = np.unique(samples.labels[train], return_inverse=True)
    if len(people) > 1:
        known = TrainingScans(labels, samples.sessions[train], split.fold[has_face])
        training = Training(samples.scans(train).sets, known, split.scenario, settings)
        training.untested = split.untested[has_face]
        if any(fold.sessions[labels[fold.probes]].any() for fold in training.folds):
            return training, train
    raise FacefuseError(
        f"Only {len(train)} of the {len(split.train)} training scans have a face, which is too few to learn from. "
        "See scans.csv, and look at one with: facefuse inspect SCAN --png scan.png"
    )


class _Stage(NamedTuple):
    """The scans of each role under one condition."""

    training: Training
    gallery: Scans
    probes: Scans


class SplitRun:
    """The systems of one split share its training, and the features that they extract."""

    def __init__(self, samples: Samples, split: Split, training: Training, target: str, seed: tuple[int, ...]) -> None:
        """`target` is the set whose components can go missing, and `seed` draws those."""
        self.samples, self.split, self.training, self._target, self._seed = samples, split, training, target, seed
        if training.settings.cohort and len(np.unique(training.known.labels[training.untested])) < LEAST_COHORT:
            raise FacefuseError(
                f"fusion.cohort needs {LEAST_COHORT} people who train and are not tested, and fewer have a scan with a "
                "face. See scans.csv, and let more people train."
            )
        labels, has_face = samples.labels, has_values(samples.sets)
        self._train, self._gallery = split.train[has_face[split.train]], split.gallery[has_face[split.gallery]]
        # A candidate is a person, or in a list of pairs a single scan.
        keys = np.arange(len(labels)) if split.pairs else labels
        candidates, first = np.unique(keys[split.gallery], return_index=True)
        self.candidates, self._gallery_labels = split.gallery[first], candidates.searchsorted(keys[self._gallery])
        self.enrolled_as = candidates.searchsorted(keys[split.gallery])  # the candidate of each gallery scan
        lost = np.setdiff1d(keys[split.gallery], keys[self._gallery])
        self._has_no_gallery = np.isin(keys[split.probes], lost)
        is_training = np.array_equal(self._gallery, self._train) and not samples.pretrained
        self._gallery_scans = training.scans if is_training else samples.scans(self._gallery)
        self._probe_scans: dict[str, Scans] = {}
        self._stages: dict[tuple[Condition, bool], _Stage] = {}

    def train(self, spec: SystemSpec, condition: Condition) -> System:
        """A system that has learnt from the training scans as the condition leaves them."""
        system = CohortSystem(spec) if self.training.settings.cohort else System(spec)
        return system.train(self._stage(system, condition).training)

    def development_scores(self, system: System, condition: Condition) -> Floats:
        """The system's cross-validated scores on the training scans."""
        return system.development_scores(self._stage(system, condition).training)

    def score(self, system: System, condition: Condition, attempts: Ints, calibration: Calibration) -> Floats:
        """(attempts, candidates), or a score for each listed pair. A comparison that failed is NaN.

        `attempts` numbers the attempt of each probe.
        """
        stage = self._stage(system, condition)
        templates = system.enrol(system.encode(stage.gallery), self._gallery_labels, len(self.candidates))
        probes, valid = system.encode(stage.probes), has_values(stage.probes.sets) & ~self._has_no_gallery
        if self.split.pairs:
            return calibration(_score_pairs(system, templates, probes, valid, self.split.pairs))
        count = int(attempts.max()) + 1
        step = max(_BLOCK_CELLS // templates.people, _LEAST_BLOCK_ROWS) if system.method.scores_in_blocks else count

        def block(start: int) -> Floats:
            rows = np.flatnonzero((start <= attempts) & (attempts < start + step))
            scores = _score_valid(system, templates, probes.among(rows), valid[rows])
            return calibration(mean_by_attempt(scores, attempts[rows] - start))

        if count <= step:
            return block(0)
        matrix = np.empty((count, templates.people), np.float32)
        for start in range(0, count, step):
            matrix[start : start + step] = block(start)
        return matrix

    def _stage(self, system: System, condition: Condition) -> _Stage:
        fill = condition.fraction > 0 and condition.baselines == "fill" and not system.method.adapts
        key = condition, fill
        if key not in self._stages:
            self._stages = {other: stage for other, stage in self._stages.items() if other[0] == condition}
            if condition.occlusion not in self._probe_scans:
                self._probe_scans[condition.occlusion] = self.samples.scans(self.split.probes, condition.occlusion)
            stage = _Stage(self.training, self._gallery_scans, self._probe_scans[condition.occlusion])
            self._stages[key] = self._with_missing(stage, condition, fill) if condition.fraction else stage
        return self._stages[key]

    def _with_missing(self, stage: _Stage, condition: Condition, fill: bool) -> _Stage:
        """The training scans have a draw of their own, so that theirs does not depend on who is tested."""
        components = self.training.cross_fit(self.training.channel(self._target)).final.shape[1]
        in_training = draw_missing(condition, len(self.training.known.labels), components, (*self._seed, 1))
        tested = np.setdiff1d(np.r_[self.split.gallery, self.split.probes], self._train)
        removed = np.zeros((len(self.samples.labels), components), bool)
        removed[tested] = draw_missing(condition, len(tested), components, (*self._seed, 4))
        removed[self._train] = in_training[: len(self._train)]

        def missing(mask: Bools) -> MissingFeatures:
            return MissingFeatures(self._target, mask, 0.0 if fill else np.nan)

        return _Stage(
            self.training.with_missing(missing(in_training)),
            replace(stage.gallery, missing=missing(removed[self._gallery])),
            replace(stage.probes, missing=missing(removed[self.split.probes])),
        )


def _score_pairs(system: System, templates: Templates, probes: Encoded, valid: Bools, pairs: Pairs) -> Floats:
    """A block of probes meets only the candidates that it is listed with, who are no more than its pairs."""
    (rows, columns), parts = pairs, []
    step = max(_BLOCK_CELLS // templates.people, math.isqrt(_BLOCK_CELLS * len(valid) // len(rows)), 1)
    for start in range(0, len(valid), step):
        block, listed = slice(start, start + step), slice(*rows.searchsorted([start, start + step]))
        needed, column = np.unique(columns[listed], return_inverse=True)
        scores = _score_valid(system, templates.among(needed), probes.among(block), valid[block])
        parts.append(scores[rows[listed] - start, column])
    return np.concatenate(parts)


def _score_valid(system: System, templates: Templates, probes: Encoded, valid: Bools) -> Floats:
    if not len(templates.labels):
        return np.full((len(valid), templates.people), np.nan, np.float32)
    scores = system.score(templates, probes.among(valid))
    if valid.all():
        return np.require(scores, np.result_type(scores, np.float32), ["C", "W"])
    matrix = np.full((len(valid), templates.people), np.nan, np.result_type(scores, np.float32))
    matrix[valid] = scores
    return matrix
