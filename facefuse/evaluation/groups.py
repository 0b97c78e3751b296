"""Errors at the one common threshold, for each value of a column such as gender or pose.

A comparison belongs to its probe's group. An impostor comparison is *within* that group if the reference has the same
value, and *across* groups if it has another. It is neither if the probe has no value, or if the reference's scans have
none or several, as when a person is enrolled in more than one pose.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints, Strings
from facefuse.evaluation.bootstrap import Bootstrap
from facefuse.evaluation.counting import layout_of
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.kernel import kernel

# The counts grow with the groups times the people, and a column with more values than this names scans, not groups.
MOST_GROUPS = 50
_GENUINE, _WITHIN, _ACROSS, _NEITHER = _KINDS = range(4)
_UNKNOWN = -1


class Grouping(NamedTuple):
    """The groups of one split's probes and candidates, as positions in `values`."""

    values: Strings
    of_probes: Ints
    of_candidates: Ints  # or _UNKNOWN

    @classmethod
    def of_column(cls, column: Strings, probes: Ints, gallery: Ints, gallery_candidates: Ints) -> "Grouping":
        """From every scan's value. `gallery_candidates` numbers the candidate that each gallery scan enrols."""
        values, groups = np.unique(column, return_inverse=True)
        has_value = column[gallery] != ""
        lowest, highest = (np.full(gallery_candidates.max() + 1, start) for start in (len(values), _UNKNOWN))
        np.minimum.at(lowest, gallery_candidates[has_value], groups[gallery[has_value]])
        np.maximum.at(highest, gallery_candidates[has_value], groups[gallery[has_value]])
        return cls(values, groups[probes], np.where(lowest == highest, highest, _UNKNOWN))

    def count_errors(self, scores: Floats, truth: GroundTruth, threshold: float, people: int) -> Floats:
        """(groups, kinds, right or wrong, people): the valid scores. Each counts half for each of its two people."""
        counts = np.zeros((len(self.values), len(_KINDS), 2, people), np.int32)
        groups = self.of_probes, self.of_candidates, self.values != ""
        _count(scores, *layout_of(truth), *groups, float(threshold), counts)
        return counts.astype(np.float32) / 2


def group_rates(values: Strings, counts: Floats, bootstrap: Bootstrap, repeats: int) -> Iterator[dict[str, Any]]:
    """A row of groups.csv for each value that some probe has, from `Grouping.count_errors` summed over the repeats."""
    for value, by_kind in zip(values, counts.astype(float), strict=True):
        if not by_kind.any():
            continue
        people = int(np.count_nonzero(by_kind[_GENUINE].sum(axis=0)))
        row: dict[str, Any] = {"value": str(value), "people": people}
        for count_name, rate_name, (right, wrong) in (
            ("genuine", "fnmr", by_kind[_GENUINE]),
            ("impostor", "fmr", by_kind[_WITHIN:].sum(axis=0)),
            ("impostor_within", "fmr_within", by_kind[_WITHIN]),
            ("impostor_across", "fmr_across", by_kind[_ACROSS]),
        ):
            row[count_name] = (right + wrong).sum() / repeats
            rate = bootstrap.group_rate(wrong, right + wrong, people, repeats, of_impostors=rate_name != "fnmr")
            row |= dict(zip((rate_name, f"{rate_name}_low", f"{rate_name}_high"), rate, strict=True))
        yield row


@kernel
def _count(
    scores: Floats,
    probe_people: Ints,
    candidate_people: Ints,
    starts: Ints,
    columns: Ints,
    probe_groups: Ints,
    candidate_groups: Ints,
    has_value: Bools,
    threshold: float,
    counts: Ints,
) -> None:
    for row in range(len(probe_people)):
        person, group = probe_people[row], probe_groups[row]
        for index in range(starts[row], starts[row + 1]):
            column = columns[index] if len(columns) else index - starts[row]
            if person == candidate_people[column]:
                kind = _GENUINE
            elif candidate_groups[column] == _UNKNOWN or not has_value[group]:
                kind = _NEITHER
            else:
                kind = _WITHIN if candidate_groups[column] == group else _ACROSS
            if not np.isnan(scores[index]):
                is_wrong = int((scores[index] > threshold) != (kind == _GENUINE))
                counts[group, kind, is_wrong, person] += 1
                counts[group, kind, is_wrong, candidate_people[column]] += 1
