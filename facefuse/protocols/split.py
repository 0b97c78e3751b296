"""What a protocol gives: the role of each scan, and the scenario that those roles make."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Ints
from facefuse.features.folds import Enrolment, Scenario, session_counts

# A few exceptions among the enrolled people do not change the scenario.
_NEARLY_ALL = 0.9


class Pairs(NamedTuple):
    """Listed comparisons, in order of probe: positions among the probes, and among the gallery scans."""

    probes: Ints
    gallery: Ints


class Roles(NamedTuple):
    """Who trains, is enrolled and probes in one repeat, as sorted positions in the dataset."""

    train: Ints
    gallery: Ints
    probes: Ints
    fold: Ints | None = None  # of each training scan, if the protocol fixes that too
    pairs: Pairs | None = None  # compare these scans only, instead of each probe with each person

    def without_training(self) -> "Roles":
        """The same test, with nobody to train."""
        return self._replace(train=self.train[:0], fold=None)


class Protocol(NamedTuple):
    """The roles in each repeat, and what kind of protocol gave them."""

    name: str
    repeats: list[Roles]
    random: bool = False  # drawn by us, so that the results do not compare with published ones
    allows_non_mated: bool = False  # a probe may be of someone who is not enrolled


@dataclass(frozen=True)
class Split:
    """One repeat, checked and ready to run. Splits are drawn before it is known which scans fail."""

    train: Ints
    gallery: Ints
    probes: Ints
    fold: Ints
    pairs: Pairs | None
    scenario: Scenario
    shared_subjects: int  # the tested people who also train
    untested: Bools  # for each scan that trains, here or in a model: whether its person is neither enrolled nor probes


def scenario_of(roles: Roles, labels: Ints, sessions: Ints) -> Scenario:
    """How the enrolled people relate to the training scans, which decides how a threshold must be set."""
    sessions_each = partial(session_counts, labels, sessions)
    in_training = sessions_each(roles.train)
    if roles.pairs is None:
        enrolled = np.unique(labels[roles.gallery])
        in_gallery = sessions_each(roles.gallery)[enrolled]
        in_both = sessions_each(np.intersect1d(roles.gallery, roles.train))[enrolled]
        non_mated = float(np.mean(~np.isin(labels[roles.probes], enrolled)))
    else:
        enrolled = labels[roles.gallery]
        in_gallery, in_both = np.ones(len(enrolled), int), np.isin(roles.gallery, roles.train).astype(int)
        non_mated = 0.0
    only_in_training = in_training[enrolled] - in_both
    same_scans: Bools = (in_gallery == in_both) & (only_in_training == 0)
    counts = zip(in_gallery.tolist(), in_both.tolist(), only_in_training.tolist(), strict=True)
    return Scenario(
        gallery_trains=roles.pairs is None and bool(same_scans.mean() >= _NEARLY_ALL),
        new_people=bool((in_training[enrolled] > 0).mean() < _NEARLY_ALL),
        enrolments=tuple(sorted(Enrolment(*each) for each in counts)),
        enrols_first_scans=_gallery_comes_first(roles, labels),
        non_mated_share=non_mated,
    )


def _gallery_comes_first(roles: Roles, labels: Ints) -> bool:
    """Whether, for nearly everyone, the gallery scans stand before the probes in the dataset."""
    last_enrolled = np.full(labels.max() + 1, -1)
    np.maximum.at(last_enrolled, labels[roles.gallery], roles.gallery)
    early = roles.probes[roles.probes <= last_enrolled[labels[roles.probes]]]
    return len(np.unique(labels[early])) <= (1 - _NEARLY_ALL) * (last_enrolled >= 0).sum()


def join(parts: Iterable[Ints]) -> Ints:
    """The scans of all the parts, in the dataset's order."""
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
