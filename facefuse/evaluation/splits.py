"""Who trains, who is in the gallery and who probes. Splits are drawn before it is known which scans fail."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from facefuse.arrays import Bools, Ints
from facefuse.features.out_of_fold import Fold


@dataclass(frozen=True)
class Split:
    """Roles as sorted positions in the dataset."""

    train: Ints
    gallery: Ints
    probes: Ints
    fold: Ints  # of each training scan
    pairs: Bools | None = None  # (probes, gallery): compare these scans only, instead of probes with people


def in_drawn_order(scans: Ints, groups: Ints, rank: Ints) -> list[Ints]:
    """One person's scans, a group at a time, in the order of the groups' `rank`."""
    ordered = scans[np.argsort(rank[groups[scans]], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(groups[ordered])) + 1)


def take(groups: list[Ints], count: int) -> Ints:
    """Remove whole groups from the front of the list until they hold at least `count` scans."""
    taken: list[Ints] = [np.empty(0, np.int64)]
    while groups and sum(map(len, taken)) < count:
        taken.append(groups.pop(0))
    return np.concatenate(taken)


def has_new_people(labels: Ints, train: Ints, gallery: Ints) -> bool:
    return not np.isin(labels[gallery], labels[train]).all()


def deal_folds(labels: Ints, groups: Ints, train: Ints, count: int, by_person: bool, rng: np.random.Generator) -> Ints:
    """Deal whole people round the folds, or else each person's groups of scans."""
    people = rng.permutation(np.unique(labels[train]))
    if by_person:
        place = np.zeros(labels.max() + 1, np.int64)
        place[people] = np.arange(len(people))
        return place[labels[train]] % min(count, len(people) // 2)
    dealt: dict[int, int] = {}
    for person in people:
        for group in rng.permutation(np.unique(groups[train[labels[train] == person]])):
            dealt.setdefault(group, len(dealt) % count)
    return np.array([dealt[group] for group in groups[train]])


def scan_folds(fold: Ints) -> list[Fold]:
    """Held-out scans probe a gallery of the others, whose people the axes know."""
    parts = ((np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in np.unique(fold))
    return [Fold(rest, rest, held, held) for rest, held in parts]


def people_folds(fold: Ints, labels: Ints, groups: Ints, gallery_size: int) -> list[Fold]:
    """Held-out people are enrolled from their first scans, and probe with the rest."""
    enrolled = np.zeros(len(fold), bool)
    first_seen = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first_seen, groups, np.arange(len(groups)))
    for person in np.unique(labels):
        own = in_drawn_order(np.flatnonzero(labels == person), groups, first_seen)
        enrolled[take(own[:-1] or own, gallery_size)] = True
    return [Fold(rest, held[enrolled[held]], held[~enrolled[held]], held) for rest, _, held, _ in scan_folds(fold)]


def stranger_folds(fold: Ints, labels: Ints, count: int) -> list[Fold]:
    """As `scan_folds`, with further folds in which whole people are left out, and probe as strangers."""
    people, person = np.unique(labels, return_inverse=True)
    absent = scan_folds(person % min(count, len(people)))
    return scan_folds(fold) + [Fold(rest, rest, held, held[:0]) for rest, _, held, _ in absent]


def join(parts: Iterable[Ints]) -> Ints:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
