"""From the protocol's settings and a dataset to the splits of an experiment."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints, Strings
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, suggest
from facefuse.features.folds import Scenario, deal_people, deal_sessions
from facefuse.io.tables import column_key
from facefuse.protocols import checks
from facefuse.protocols.description import describe
from facefuse.protocols.fixed_roles import earlier_splits, manifest_split
from facefuse.protocols.known_people import known_people
from facefuse.protocols.listed_pairs import listed_pairs, paired_roles
from facefuse.protocols.new_people import new_people
from facefuse.protocols.sessions import sessions_of
from facefuse.protocols.split import Protocol, Roles, Split, scenario_of


class Design(NamedTuple):
    """The splits of an experiment, and what to tell the reader of them."""

    splits: list[Split]
    sessions: Ints  # of each scan
    breakdown: dict[str, Strings]  # the columns of `protocol.by`
    random: bool
    description: str


def design_of(settings: ProtocolSettings, dataset: Dataset, folds: int, encoding: str | None = None) -> Design:
    """Draw or read the splits, check them, and deal their training scans round so many folds."""
    labels, sessions = dataset.labels, sessions_of(dataset, _groups(dataset, settings.group))
    breakdown = {name: _column(dataset, name, "protocol.by") for name in settings.by}
    protocol = _protocol(settings, dataset, sessions.numbers, encoding)
    splits, left_out = [], 0
    for repeat, given in enumerate(protocol.repeats):
        checks.check_probes(given, dataset, protocol.allows_non_mated)
        roles = _without_copied_probes(given, dataset, sessions.copies)
        left_out = max(left_out, len(given.probes) - len(roles.probes))
        checks.check_sessions(roles, dataset, sessions.numbers, settings.group)
        scenario = scenario_of(roles, labels, sessions.numbers)
        checks.check_training(roles.train, labels, sessions.numbers, scenario, settings.group)
        rng = np.random.default_rng([settings.seed, repeat, 3])
        fold = _fold_numbers(roles.fold, labels[roles.train], sessions.numbers[roles.train], scenario, folds, rng)
        shared = np.intersect1d(labels[np.r_[roles.gallery, roles.probes]], labels[roles.train])
        splits.append(Split(roles.train, roles.gallery, roles.probes, fold, roles.pairs, scenario, len(shared)))
    description = f"{protocol.name}: {describe(splits[0], labels, settings, sessions.copied_rows, left_out)}"
    return Design(splits, sessions.numbers, breakdown, protocol.random, description)


def _protocol(settings: ProtocolSettings, dataset: Dataset, sessions: Ints, encoding: str | None) -> Protocol:
    open_set = settings.open_set or settings.strangers > 0
    if settings.pairs:
        return listed_pairs(settings.pairs, dataset, sessions, encoding)
    if settings.assignments:
        return earlier_splits(settings.assignments, dataset, encoding, open_set)
    if "split" in dataset.columns:
        return manifest_split(dataset, open_set)
    if settings.train_subjects:
        return new_people(settings, dataset, sessions)
    return known_people(settings, dataset, sessions)


def _without_copied_probes(roles: Roles, dataset: Dataset, copies: Ints) -> Roles:
    """Where the roles are fixed, a copy of a training or gallery row cannot change sides, and so must not probe."""
    copied = np.isin(copies[roles.probes], copies[checks.known_scans(roles)])
    if copied.all():
        raise FacefuseError(
            f"Every probe of {dataset.origin} is a copy of a training or gallery row, such as "
            f"{checks.name_scans(dataset, roles.probes[:3])}. Give other rows the 'probe' role."
        )
    if roles.pairs is None or not copied.any():
        return roles._replace(probes=roles.probes[~copied])
    rows, columns = (side[~copied[roles.pairs.probes]] for side in roles.pairs)
    return paired_roles(roles.train, roles.probes[rows], roles.gallery[columns])


def _fold_numbers(
    given: Ints | None, labels: Ints, sessions: Ints, scenario: Scenario, count: int, rng: np.random.Generator
) -> Ints:
    """The given folds, if they hold out what the scenario needs held out: sessions, or else whole people."""

    def keeps_whole(numbers: Ints, units: Ints) -> bool:
        return len(np.unique(np.column_stack([units, numbers]), axis=0)) == len(np.unique(units))

    if given is not None and len(np.unique(given)) > 1:
        by_person = keeps_whole(given, labels)
        if (keeps_whole(given, sessions) and not by_person) if scenario.gallery_trains else by_person:
            return given
    return deal_sessions(labels, sessions, count, rng) if scenario.gallery_trains else deal_people(labels, count, rng)


def _groups(dataset: Dataset, name: str | None) -> Strings | None:
    if not name:
        return None
    values = _column(dataset, name, "protocol.group")
    if (values == "").any():
        raise FacefuseError(
            f"protocol.group: {checks.name_scans(dataset, np.flatnonzero(values == ''))} have no {name}."
        )
    return values


def _column(dataset: Dataset, name: str, key: str) -> Strings:
    columns = {"subject": np.array(dataset.subjects), **dataset.columns}
    if column_key(name) not in columns:
        raise FacefuseError(f"{key}: {dataset.origin} has no column '{name}'. {suggest(name, columns)}")
    return columns[column_key(name)]
