"""One split with its axes learnt, from which any method gets its development data and its trial."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.evaluation import splits
from facefuse.evaluation.missing import Condition, draw_missing
from facefuse.evaluation.model import Extraction, fit_sets, rehearse
from facefuse.features.lda import scatter
from facefuse.features.out_of_fold import Fold, Projection
from facefuse.fusion.registry import Entry
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.sensor import standardized
from facefuse.fusion.trials import Development, Method, Trial, stack_sets

Sets = Mapping[str, Floats]


class Samples(NamedTuple):
    """The whole dataset. A scan with no face is a row of NaN in every set."""

    sets: Sets
    labels: Ints
    groups: Ints
    probe_sets: Mapping[str, Sets]  # by hidden region: what the probes use instead of `sets`


class Recipe(NamedTuple):
    extraction: Extraction
    folds: int
    matchers: tuple[str, ...]
    normalization: str
    target: str  # the set that loses axes
    seed: int

    def make(self, row: "Row") -> Method:
        method = row.entry.make()
        if isinstance(method, ScoreFuser):
            method.normalization = self.normalization
        return method


class Row(NamedTuple):
    """A row of the results."""

    name: str
    entry: Entry
    sets: tuple[str, ...]
    space: Literal["lda", "pca", "sensor"] = "lda"


class Fitted:
    def __init__(self, samples: Samples, split: splits.Split, recipe: Recipe, repeat: int) -> None:
        self.samples, self.split, self.recipe, self._repeat = samples, split, recipe, repeat
        labels, usable = samples.labels, _usable(samples.sets)
        self.train, self.gallery = split.train[usable[split.train]], split.gallery[usable[split.gallery]]
        _, first, self._labels = np.unique(labels[self.train], return_index=True, return_inverse=True)
        self.people_scans = self.train[first]

        # A candidate is a person, or in a list of pairs a single scan.
        keys = labels if split.pairs is None else np.arange(len(labels))
        classes, first = np.unique(keys[split.gallery], return_index=True)
        self.candidates, self._gallery_labels = split.gallery[first], classes.searchsorted(keys[self.gallery])
        known = np.isin(labels[split.probes], labels[split.gallery])
        self._no_gallery = known & ~np.isin(labels[split.probes], labels[self.gallery]) & (split.pairs is None)
        self.open_set = split.pairs is None and not known.all()
        self._new_people = split.pairs is not None or splits.has_new_people(labels, split.train, split.gallery)
        self.rehearses_strangers = self.open_set and not self._new_people

        self.folds = self._folds(split.fold[usable[split.train]]) if len(self.people_scans) > 1 else []
        if not self.folds or self.development_probes[1].all() or not len(self.gallery):
            raise FacefuseError(
                f"Only {len(self.train)} of the {len(split.train)} training scans have a face, "
                "which is too few to learn from. See scans.csv, and look at one with: "
                "facefuse inspect SCAN --png scan.png"
            )
        training = {name: data[self.train] for name, data in samples.sets.items()}
        self.projections, self._pca = fit_sets(training, self._labels, self.folds, recipe.extraction)
        self._sensors: dict[Row, Projection] = {}
        self._features: dict[object, dict[str, Floats]] = {}
        self._condition = Condition()  # that the views are of
        self._views: dict[object, tuple[Development, Trial]] = {}

    @cached_property
    def development_probes(self) -> tuple[Ints, Bools]:
        """The scan behind each development probe, and whether its person is absent from that fold's gallery."""
        strangers = [~np.isin(self._labels[fold.probes], self._labels[fold.gallery]) for fold in self.folds]
        return self.train[np.concatenate([fold.probes for fold in self.folds])], np.concatenate(strangers)

    def prepare(self, row: Row, condition: Condition) -> tuple[Method, Development, Trial]:
        """The row's method, fitted."""
        method = self.recipe.make(row)
        fill = bool(condition.fraction) and condition.baselines == "fill" and not method.adapts
        key = row.sets, row.space, row.entry.merge, fill
        if condition != self._condition:
            self._condition, self._views = condition, {}
        if key not in self._views:
            self._views[key] = self._view(row, condition, fill)
        development, trial = self._views[key]
        return method.fit(development), development, trial

    def features(self, row: Row, hidden: str | None = None) -> tuple[Sequence[Projection], Floats]:
        """The row's projections, and every scan's stacked features: as a gallery scan, or with `hidden` as a probe."""
        sets = self.samples.sets if hidden is None else self.samples.probe_sets.get(hidden, self.samples.sets)
        if row.entry.merge:
            merged = row.entry.merge(
                [standardized(sets[name], self.samples.sets[name][self.train]) for name in row.sets]
            )
            merged[~_usable({name: sets[name] for name in row.sets})] = np.nan
            if row not in self._sensors:
                found, _ = fit_sets({"": merged[self.train]}, self._labels, self.folds, self.recipe.extraction)
                self._sensors[row] = found[""]
            return [self._sensors[row]], stack_sets([self._project(self._sensors[row], merged)])
        projections = self._pca if row.space == "pca" else self.projections
        features = self._features.setdefault((row.space, hidden if hidden in self.samples.probe_sets else None), {})
        features |= {name: self._project(projections[name], sets[name]) for name in row.sets if name not in features}
        return [projections[name] for name in row.sets], stack_sets([features[name] for name in row.sets])

    def spread(self, scores: Floats, condition: Condition) -> Floats:
        """A trial's scores as a row for every probe, with NaN for each comparison that failed or was not asked for."""
        valid = self._valid_probes(condition.hidden)
        matrix = np.full((len(valid), len(self.candidates)), np.nan, np.result_type(scores, np.float32))
        matrix[valid] = scores
        if self.split.pairs is not None:
            np.putmask(matrix, ~self.split.pairs, np.nan)
        return matrix

    def traces_by_person(self) -> Floats:
        """(sets, people): each training person's term of the out-of-fold trace, whose mean is the trace."""
        terms = np.full((len(self.projections), self.samples.labels.max() + 1), np.nan)
        for index, projection in enumerate(self.projections.values()):
            between, within = scatter(projection.out_of_fold(self.folds), self._labels)
            terms[index, self.samples.labels[self.people_scans]] = np.nansum(between / within, axis=1)
        return terms

    def _project(self, projection: Projection, data: Floats) -> Floats:
        """A training scan is never a probe, and the fit has its features already."""
        features, others = np.empty((len(data), projection.trained.shape[1]), np.float32), np.ones(len(data), bool)
        others[self.train] = False
        features[self.train], features[others] = projection.trained, projection(data[others])
        return features

    def _folds(self, fold: Ints) -> list[Fold]:
        if self._new_people:
            size = int(np.median(np.unique(self._gallery_labels, return_counts=True)[1])) if len(self.gallery) else 1
            return splits.people_folds(fold, self._labels, self.samples.groups[self.train], size)
        return (
            splits.stranger_folds(fold, self._labels, self.recipe.folds) if self.open_set else splits.scan_folds(fold)
        )

    def _valid_probes(self, hidden: str) -> Bools:
        return _usable(self.samples.probe_sets.get(hidden, self.samples.sets))[self.split.probes] & ~self._no_gallery

    def _view(self, row: Row, condition: Condition, fill: bool) -> tuple[Development, Trial]:
        projections, features = self.features(row)
        probe_features = (
            self.features(row, condition.hidden)[1] if condition.hidden in self.samples.probe_sets else features
        )
        removed = np.zeros(features.shape, bool)
        if condition.fraction and self.recipe.target in row.sets:
            index = row.sets.index(self.recipe.target)
            axes = projections[index].trained.shape[1]
            removed[:, :axes, index] = draw_missing(condition, len(features), axes, (self.recipe.seed, self._repeat, 1))

        def damage(values: Floats, scans: Ints = self.train) -> Floats:
            return np.where(removed[scans], np.float32(0 if fill else np.nan), values) if condition.fraction else values

        development = rehearse(projections, self._labels, self.folds, self.recipe.matchers, damage)
        gallery = damage(features[self.gallery], self.gallery)
        examples, trained = gallery.copy(), np.isin(self.gallery, self.train)
        examples[trained] = development.features[self.train.searchsorted(self.gallery[trained])]
        probes = self.split.probes[self._valid_probes(condition.hidden)]
        trial = Trial(
            gallery, self._gallery_labels, len(self.candidates), damage(probe_features[probes], probes), examples
        )
        return development, trial


def _usable(sets: Sets) -> Bools:
    """The scans that have a value in any set."""
    usable = np.any([~np.isnan(data[:, 0]) for data in sets.values()], axis=0)
    usable[~usable] = np.any([~np.isnan(data[~usable]).all(axis=1) for data in sets.values()], axis=0)
    return usable
