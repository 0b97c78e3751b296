"""Who fails: the worst comparisons, the hardest people, and the quality of the scans behind each comparison."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.protocols.split import Split


class ScoredPairs(NamedTuple):
    """Comparisons of any repeats, with an item for each in every array. Scans are positions in the dataset."""

    scores: Floats  # NaN where the comparison failed
    thresholds: Floats
    probes: Ints
    references: Ints  # the first enrolled scan of the person who is claimed, or the scan that a list of pairs names
    repeats: Ints

    @property
    def margins(self) -> Floats:
        """How far each score is above its threshold, which makes the repeats comparable; with none, the score."""
        return self.scores - np.nan_to_num(self.thresholds)


class HardPerson(NamedTuple):
    """A person's label, and their rates. Their impostor comparisons are those with them on either side."""

    person: int
    frr: float
    far: float


def worst_genuine(pairs: ScoredPairs, count: int) -> ScoredPairs:
    """The lowest genuine comparisons, worst first, with each probe once."""
    return _first_of_each(pairs, pairs.margins, pairs.probes, count)


def worst_impostors(pairs: ScoredPairs, labels: Ints, count: int) -> ScoredPairs:
    """The highest impostor comparisons, worst first, with each pair of people once."""
    lower, higher = np.sort([labels[pairs.probes], labels[pairs.references]], axis=0)
    return _first_of_each(pairs, -pairs.margins, lower * len(labels) + higher, count)


def hardest_people(counts: SubjectCounts, count: int) -> list[HardPerson]:
    """Those with the highest FRR + FAR at the threshold, among the people who have an error."""
    frr = counts.false_rejects / np.where(counts.genuine, counts.genuine, 1)
    far = counts.false_accepts / np.where(counts.impostor, counts.impostor, 1)
    hardest = np.argsort(-(frr + far), kind="stable")[:count]
    return [HardPerson(int(each), float(frr[each]), float(far[each])) for each in hardest if frr[each] + far[each] > 0]


def pair_quality(pairs: ScoredPairs, quality: Floats, labels: Ints, splits: Sequence[Split]) -> Floats:
    """For each comparison, the lower of its two sides' quality. A template of several scans has its best scan's."""
    quality = np.asarray(quality, float)
    of_reference = quality[pairs.references]
    for repeat, split in enumerate(splits):
        if split.pairs is None:
            best, in_repeat = np.full(labels.max() + 1, np.nan), pairs.repeats == repeat
            np.fmax.at(best, labels[split.gallery], quality[split.gallery])
            of_reference[in_repeat] = best[labels[pairs.references[in_repeat]]]
    return np.minimum(quality[pairs.probes], of_reference)


def _first_of_each(pairs: ScoredPairs, ranks: Floats, kinds: Ints, count: int) -> ScoredPairs:
    order = np.argsort(ranks, kind="stable")
    order = order[~np.isnan(ranks[order])]
    kept = order[np.sort(np.unique(kinds[order], return_index=True)[1])[:count]]
    return ScoredPairs._make(column[kept] for column in pairs)
