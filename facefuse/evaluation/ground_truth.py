"""The comparisons of a test, and which of them are genuine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facefuse.arrays import Bools, Ints


@dataclass
class GroundTruth:
    """Comparison k is of probe `rows[k]` with candidate `columns[k]`. They go in order of probe, and each has some."""

    probe_people: Ints
    candidate_people: Ints
    rows: Ints
    columns: Ints

    @classmethod
    def of_matrix(cls, probe_people: Ints, candidate_people: Ints, compared: Bools | None = None) -> "GroundTruth":
        """For the cells of a (probes, candidates) matrix, row by row: all of them, or those that are `compared`."""
        rows, columns = np.indices((len(probe_people), len(candidate_people)), np.int32)
        if compared is not None:
            rows, columns = rows[compared], columns[compared]
        return cls(probe_people, candidate_people, rows.ravel(), columns.ravel())

    @cached_property
    def genuine(self) -> Bools:
        """(comparisons,)."""
        return self.probe_people[self.rows] == self.candidate_people[self.columns]

    @cached_property
    def mated(self) -> Bools:
        """(probes,): which have a genuine comparison."""
        return np.bincount(self.rows[self.genuine], minlength=len(self.probe_people)) > 0

    @cached_property
    def starts(self) -> Ints:
        """(probes,): the first comparison of each."""
        return self.rows.searchsorted(np.arange(len(self.probe_people), dtype=self.rows.dtype))

    def among(self, probes: Bools) -> "GroundTruth":
        """The comparisons of these probes alone."""
        kept, renumbered = probes[self.rows], (probes.cumsum() - 1).astype(np.int32)
        return GroundTruth(
            self.probe_people[probes], self.candidate_people, renumbered[self.rows[kept]], self.columns[kept]
        )
