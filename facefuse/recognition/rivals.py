"""For each scan of a labelled dataset: how well it matches its own person, and who else it matches best.

Each scan is scored by an extractor that did not learn from it, and against its own person's other scans, so that a
wrong label cannot vouch for itself.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.extractors import Extractor, TrainingSet
from facefuse.features.folds import deal_sessions
from facefuse.recognition.channels import summed_by_person
from facefuse.runtime.workers import Workers

_FEWEST_FOLDS, _SCANS_PER_FOLD = 5, 2000
_MOST_TRAINING_SCANS = 2000
_BLOCK = 64  # probes whose scores are held at a time
_COMPARISONS_WORTH_SPREADING = 20_000_000


class Rivals(NamedTuple):
    """Each array has an item for each scan. A score that cannot be had is NaN."""

    people: Ints  # the other person who matches best
    scores: Floats  # against that person
    own: Floats  # against the other scans of the scan's own person
    runners_up: Floats  # against the second best of the other people
    impostor: Floats  # against one other person, whatever their rank


class LabelledScans(NamedTuple):
    """Scans of at least two people, with a way to compare them."""

    data: Floats  # (scans, raw columns)
    labels: Ints  # counted from 0, with no gaps
    make_extractor: Callable[[], Extractor]  # one that compares scans in its own way

    def rivals(self, trusted: Bools, workers: Workers) -> Rivals:
        """Score every scan against every person. Only the `trusted` scans train, and make the people's templates."""
        scans = len(self.labels)
        count = max(_FEWEST_FOLDS, scans // _SCANS_PER_FOLD)
        numbers = deal_sessions(self.labels, np.arange(scans), count, np.random.default_rng(0))
        folds = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
        is_large = scans * self.labels.max() > _COMPARISONS_WORTH_SPREADING
        tasks = (partial(self._rivals_of_fold, probes, trusted) for probes in folds)
        found = dict(workers.map("Comparisons", tasks, len(folds), 2 if is_large else count + 1))
        order = np.argsort(np.concatenate(folds))
        return Rivals._make(values[order] for values in _joined([found[number] for number in range(len(folds))]))

    def _rivals_of_fold(self, probes: Ints, trusted: Bools) -> Rivals:
        data, labels = self.data, self.labels
        # From one scan of a person, an extractor would learn only to tell that scan from every other.
        rows = np.setdiff1d(np.flatnonzero(trusted & (np.bincount(labels)[labels] > 1)), probes)
        rows = rows[np.argsort(labels[rows], kind="stable")[:_MOST_TRAINING_SCANS]]  # whole people
        extractor = self.make_extractor().fit(TrainingSet(data[rows], labels[rows]), np.arange(len(rows)))
        statistics, people = extractor.statistics(data), labels.max() + 1
        assert statistics is not None
        templates = summed_by_person(statistics[trusted], labels[trusted], people)
        has_others = np.bincount(labels[trusted], minlength=people)[labels] > trusted

        def rivals_of(block: Ints) -> Rivals:
            own_templates = templates[labels[block]] - np.where(trusted[block, None], statistics[block], 0)
            own = np.where(has_others[block], extractor.compare(statistics[block], own_templates).diagonal(), np.nan)
            scores = extractor.compare(statistics[block], templates)
            impostor = scores[np.arange(len(block)), (labels[block] + 1 + block % (people - 1)) % people]
            scores[np.arange(len(block)), labels[block]] = np.nan
            rivals, best = _take_best(scores)
            return Rivals(rivals, best, own, _take_best(scores)[1], impostor)

        return _joined([rivals_of(probes[start : start + _BLOCK]) for start in range(0, len(probes), _BLOCK)])


def _take_best(scores: Floats) -> tuple[Ints, Floats]:
    """The column and value of each row's highest score, which is replaced by NaN."""
    rows, columns = np.arange(len(scores)), np.where(np.isnan(scores), -np.inf, scores).argmax(axis=1)
    best = scores[rows, columns]
    scores[rows, columns] = np.nan
    return columns, best


def _joined(parts: list[Rivals]) -> Rivals:
    return Rivals(*map(np.concatenate, zip(*parts, strict=True)))
