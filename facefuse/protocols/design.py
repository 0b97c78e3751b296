"""From the protocol's settings and a dataset to the splits of an experiment."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints, Strings
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.features.folds import Enrolment, Scenario, deal_people, deal_sessions
from facefuse.io.bee import read_bee
from facefuse.io.packed import read_packed
from facefuse.protocols import checks
from facefuse.protocols.applied_model import ModelOverlap
from facefuse.protocols.bee_masks import signature_sets_for
from facefuse.protocols.columns import column_of
from facefuse.protocols.description import Account, describe
from facefuse.protocols.fixed_roles import earlier_splits, manifest_split
from facefuse.protocols.known_people import known_people
from facefuse.protocols.listed_pairs import listed_pairs, paired_roles
from facefuse.protocols.new_people import new_people
from facefuse.protocols.role_lists import find_role_lists, listed_roles
from facefuse.protocols.selected_scans import selected_scans, training_scans
from facefuse.protocols.sessions import sessions_of
from facefuse.protocols.split import Protocol, Roles, Split, scenario_of


class Design(NamedTuple):
    """The splits of an experiment, and what to tell the reader of them."""

    splits: list[Split]
    sessions: Ints  # of each scan
    breakdown: dict[str, Strings]  # the columns of `protocol.by`
    random: bool
    trained: bool  # on scans of the dataset, or in a model
    description: str


class Learning(NamedTuple):
    """How the systems come by what they know."""

    folds: int
    model: ModelOverlap | None = None  # then no scan of the dataset trains
    optional: bool = False  # with too few training scans, the experiment goes on without them


def design_of(settings: ProtocolSettings, dataset: Dataset, learning: Learning, encoding: str | None = None) -> Design:
    """Draw or read the splits, check them, and deal their training scans round the folds."""
    labels, sessions = dataset.labels, sessions_of(dataset, _groups(dataset, settings.group))
    breakdown = {name: column_of(dataset, name, "protocol.by") for name in settings.by}
    protocol = _protocol(settings, dataset, sessions.numbers, encoding, learning.model is not None)
    repeats = []
    for given in protocol.repeats:
        checks.check_probes(given, dataset, protocol.allows_non_mated)
        repeats.append(_without_copied_probes(given, dataset, sessions.copies))
        checks.check_sessions(repeats[-1], dataset, sessions.numbers, settings.group)
    if learning.model:
        repeats = [learning.model.applied_to(roles, dataset, sessions.numbers) for roles in repeats]
    elif shortage := _first_shortage(repeats, labels, sessions.numbers, settings.group):
        if not learning.optional and any(len(roles.train) for roles in repeats):
            raise FacefuseError(shortage)
        repeats = [roles.without_training() for roles in repeats]
    splits = [
        _split(roles, dataset, sessions.numbers, learning, [settings.seed, repeat, 3])
        for repeat, roles in enumerate(repeats)
    ]
    told = Account(splits[0], protocol.repeats[0], sessions.copied_rows, learning.model.name if learning.model else "")
    description = f"{protocol.name}: {describe(told, labels, settings)}"
    trained = bool(learning.model or len(splits[0].train))
    return Design(splits, sessions.numbers, breakdown, protocol.random, trained, description)


def training_split(
    settings: ProtocolSettings, dataset: Dataset, folds: int, encoding: str | None
) -> tuple[Split, Ints]:
    """What a model for new people learns from, as a split with nobody to test; and each scan's session."""
    labels, sessions = dataset.labels, sessions_of(dataset, _groups(dataset, settings.group)).numbers
    if settings.train_where:
        train = training_scans(dataset, settings)
    elif settings.pairs or settings.assignments or settings.role_lists or "split" in dataset.columns:
        train = _protocol(settings, dataset, sessions, encoding, has_model=False).repeats[0].train
    else:
        train = np.arange(len(labels))
    scenario = Scenario(enrolments=(Enrolment(settings.gallery),), enrols_first_scans=settings.gallery_from == "first")
    if shortage := checks.training_shortage(train, labels, sessions, scenario, settings.group):
        raise FacefuseError(shortage)
    fold = deal_people(labels[train], folds, np.random.default_rng([settings.seed, 0, 3]))
    return Split(train, train[:0], train[:0], fold, None, scenario, 0, np.ones(len(train), bool)), sessions


def protocol_files(settings: ProtocolSettings, dataset: Dataset) -> list[Path]:
    """The files that decide the splits: those that the settings name, and those that are found from them."""
    files = [path for path in (settings.pairs, settings.assignments) if path]
    if settings.pairs and (mask := read_bee(settings.pairs, read_packed(settings.pairs))):
        files += signature_sets_for(settings.pairs, mask)
    if settings.role_lists:
        files += chain(*find_role_lists(settings.role_lists, dataset).values())
    return files


def _protocol(
    settings: ProtocolSettings, dataset: Dataset, sessions: Ints, encoding: str | None, has_model: bool
) -> Protocol:
    open_set = settings.open_set or settings.strangers > 0
    if has_model:
        settings = settings.model_copy(update={"train_subjects": None})
    if settings.pairs:
        train = training_scans(dataset, settings) if settings.train_where else None
        return listed_pairs(settings.pairs, dataset, sessions, encoding, train)
    if settings.assignments:
        return earlier_splits(settings.assignments, dataset, encoding, open_set)
    if settings.role_lists and (listed := listed_roles(settings.role_lists, dataset, encoding, open_set)):
        return listed
    if settings.gallery_where or settings.train_where:
        return selected_scans(settings, dataset, sessions)
    if "split" in dataset.columns:
        return manifest_split(dataset, open_set)
    if settings.train_subjects or has_model:
        return new_people(settings, dataset, sessions)
    return known_people(settings, dataset, sessions)


def _first_shortage(repeats: list[Roles], labels: Ints, sessions: Ints, group: str | None) -> str:
    shortages = (
        checks.training_shortage(roles.train, labels, sessions, scenario_of(roles, labels, sessions), group)
        for roles in repeats
    )
    return next(filter(None, shortages), "")


def _split(roles: Roles, dataset: Dataset, sessions: Ints, learning: Learning, seed: list[int]) -> Split:
    labels, train = dataset.labels, roles.train
    scenario, fold = scenario_of(roles, labels, sessions), train
    if len(train):
        fold = _fold_numbers(
            roles.fold, labels[train], sessions[train], scenario, learning.folds, np.random.default_rng(seed)
        )
    tested, model = labels[np.r_[roles.gallery, roles.probes]], learning.model
    shared = np.intersect1d(tested, model.people if model else labels[train])
    untested = ~np.isin(model.training_people if model else labels[train], tested)
    return Split(train, roles.gallery, roles.probes, fold, roles.pairs, scenario, len(shared), untested)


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
    values = column_of(dataset, name, "protocol.group")
    if (values == "").any():
        raise FacefuseError(
            f"protocol.group: {checks.name_scans(dataset, np.flatnonzero(values == ''))} have no {name}."
        )
    return values
