"""The comparisons of a test, and which of them are genuine."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints


class Cells(NamedTuple):
    """Some comparisons: the place of each among all of them, and its probe and its candidate."""

    places: Ints
    rows: Ints
    columns: Ints


@dataclass
class GroundTruth:
    """Comparisons in order of probe: those of probe i are from `starts[i]` to `starts[i + 1]`.

    `columns` has the candidate of each. It is empty for a full matrix, where it would take as much room as the scores.
    """

    probe_people: Ints
    candidate_people: Ints
    starts: Ints
    columns: Ints

    @classmethod
    def of_pairs(cls, probe_people: Ints, candidate_people: Ints, rows: Ints, columns: Ints) -> "GroundTruth":
        """For listed comparisons, whose `rows` rise."""
        starts = rows.searchsorted(np.arange(len(probe_people) + 1))
        return cls(probe_people, candidate_people, starts, columns.astype(np.int32))

    @classmethod
    def of_matrix(cls, probe_people: Ints, candidate_people: Ints) -> "GroundTruth":
        """For all the cells of a matrix with a column for each person."""
        starts = np.arange(len(probe_people) + 1) * len(candidate_people)
        return cls(probe_people, candidate_people, starts, np.empty(0, np.int32))

    @property
    def is_full(self) -> bool:
        """Whether every probe is compared with every candidate."""
        return len(self.columns) < self.starts[-1]

    def positions(self) -> tuple[Ints, Ints]:
        """The probe and the candidate of every comparison."""
        probes, candidates = (
            np.arange(len(side), dtype=np.int32) for side in (self.probe_people, self.candidate_people)
        )
        columns = np.tile(candidates, len(probes)) if self.is_full else self.columns
        return probes.repeat(np.diff(self.starts)), columns

    @cached_property
    def genuine(self) -> Cells:
        """The comparisons of a person with themselves."""
        if self.is_full:
            order = np.argsort(self.candidate_people)
            mated = np.flatnonzero(np.isin(self.probe_people, self.candidate_people))
            own = order[self.candidate_people.searchsorted(self.probe_people[mated], sorter=order)]
            return Cells(self.starts[mated] + own, mated, own)
        rows, columns = self.positions()
        places = np.flatnonzero(
            self.probe_people.astype(np.int32)[rows] == self.candidate_people.astype(np.int32)[columns]
        )
        return Cells(places, rows[places], columns[places])

    @cached_property
    def mated(self) -> Bools:
        """(probes,): which have a genuine comparison."""
        return np.bincount(self.genuine.rows, minlength=len(self.probe_people)) > 0

    def among(self, probes: Bools, scores: Floats) -> tuple[Floats, "GroundTruth"]:
        """A copy of these probes' scores, and their ground truth."""
        people = self.probe_people[probes], self.candidate_people
        if self.is_full:
            return scores.reshape(len(probes), -1)[probes].ravel(), GroundTruth.of_matrix(*people)
        lengths = np.diff(self.starts)
        kept = probes.repeat(lengths)
        return scores[kept], GroundTruth(*people, np.r_[0, lengths[probes].cumsum()], self.columns[kept])
