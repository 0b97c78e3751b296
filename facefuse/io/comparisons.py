"""What a score file holds, whatever its layout, and the options for reading one."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints
from facefuse.errors import FacefuseError

log = logging.getLogger(__name__)


class ScoreOptions(NamedTuple):
    """What the user says about a score file. Each field but the last is the command-line option of that name."""

    encoding: str | None = None
    columns: str | None = None  # what each column holds, as in "model,probe,label,score"
    key: Path | None = None  # a file of labels, for scores that have none
    histogram: bool | None = None  # whether a list of impostors counts each score; None if the user did not say
    keep_self: bool = False
    distance: bool = False
    failed: float | None = None
    needs_labels: bool = True  # or else a file may have no labels, or scores of one kind alone


class Identities(NamedTuple):
    """For each comparison: its probe and its model and, if the file names people, whom it claims and who it is."""

    probe: pd.Categorical
    model: pd.Categorical
    claimed: pd.Categorical | None = None
    real: pd.Categorical | None = None

    @property
    def probe_numbers(self) -> Ints:
        """For each comparison, the number of its probe, from 0. Two people's probes may share a name."""
        codes = self.probe.codes.astype(np.int64)
        if self.real is not None:
            codes += self.real.codes.astype(np.int64) * len(self.probe.categories)
        return pd.factorize(codes)[0]

    def can_rank(self, probe_numbers: Ints) -> bool:
        """Whether each probe has candidates to rank. In a list of chosen pairs it meets too few for a fair rank."""
        candidates = np.bincount(probe_numbers)
        if self.real is None:
            models = len(self.model.unique())
            if candidates.min() < models - 1 or candidates.max() > models:
                return False
        return bool(candidates.max() > 1)

    def linked_people(self, genuine: Bools) -> tuple[Ints, Ints]:
        """A number for the person of each probe, and of each model: samples that genuine pairs link are one person."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        if (same_id(self.probe, self.model) & ~genuine).any():  # probes and models are numbered apart
            models, probes = self.model.codes, self.probe.codes.astype(np.int64) + len(self.model.categories)
        else:
            models, probes = np.split(pd.api.types.union_categoricals([self.model, self.probe]).codes, 2)
        size = int(max(models.max(), probes.max())) + 1
        links = coo_array((np.ones(genuine.sum()), (models[genuine], probes[genuine])), shape=(size, size))
        person = connected_components(links, directed=False)[1]
        return person[probes], person[models]

    def among(self, rows: Bools | Ints) -> "Identities":
        """The identities of these comparisons alone."""
        claimed, real = (None if ids is None else ids[rows] for ids in (self.claimed, self.real))
        return Identities(self.probe[rows], self.model[rows], claimed, real)


@dataclass
class Comparisons:
    """One system's scores, and which of them are genuine."""

    name: str  # for messages
    scores: Floats  # NaN where the comparison failed
    genuine: Bools
    identities: Identities | None = None
    distance: bool = False  # whether lower was better in the file
    labelled: bool = True  # if not, none counts as genuine

    @classmethod
    def unlabelled(cls, name: str, scores: Floats, identities: Identities | None) -> "Comparisons":
        """Scores of which it is not known whether they are genuine."""
        return cls(name, scores, np.zeros(len(scores), bool), identities, labelled=False)

    def without(self, rows: Bools, what: str) -> "Comparisons":
        """Leave out these comparisons, and tell the user how many and `what` they are."""
        if not rows.any():
            return self
        log.warning("%s: left out %s %s.", self.name, f"{rows.sum():,}", what)
        identities = self.identities.among(~rows) if self.identities else None
        return replace(self, scores=self.scores[~rows], genuine=self.genuine[~rows], identities=identities)

    def as_similarities(self, options: ScoreOptions) -> "Comparisons":
        """With higher meaning more alike, and NaN in place of the mark of a failure."""
        scores = self.scores
        if options.failed is not None:
            scores = np.where(scores == options.failed, np.nan, scores)
        for kind, chosen in ("genuine", self.genuine), ("impostor", ~self.genuine):
            if options.needs_labels and np.isnan(scores[chosen]).all():
                raise FacefuseError(
                    f"{self.name} has no valid {kind} score among its {len(scores):,}. Error rates need both kinds; "
                    "check the labels or ids. --columns says what each column holds, and --key gives labels."
                )
        distance = options.distance or self.distance
        return replace(self, scores=-scores if distance else scores, distance=distance)


def same_id(first: pd.Categorical, second: pd.Categorical) -> Bools:
    """Where two columns of ids agree."""
    as_second = np.asarray(second.categories.get_indexer(first.categories), np.int32)
    return as_second[first.codes] == second.codes


def check_spelling(path: Path, real: pd.Categorical, claimed: pd.Categorical) -> None:
    """Refuse an id that has no match but for its letter case, which would turn genuine scores into impostors'."""
    real_ids, claimed_ids = set(real.categories), set(claimed.categories)
    spellings = {name.casefold(): name for name in claimed_ids - real_ids}
    for name in sorted(real_ids - claimed_ids):
        if name.casefold() in spellings:
            raise FacefuseError(
                f"{path} has both '{name}' and '{spellings[name.casefold()]}'. Spell each id in one way."
            )
