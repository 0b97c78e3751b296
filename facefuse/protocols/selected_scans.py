"""A protocol that picks the gallery and the training scans by the dataset's columns, as published protocols do."""

from collections.abc import Mapping, Sequence

import numpy as np

from facefuse.arrays import Bools, Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.features.folds import scans_by_person
from facefuse.protocols.columns import column_of
from facefuse.protocols.drawing import Draw, random_protocol
from facefuse.protocols.split import Protocol, Roles, join


def selected_scans(settings: ProtocolSettings, dataset: Dataset, sessions: Ints) -> Protocol:
    """Each tested person's first `protocol.gallery` scans that match `gallery_where` enrol, and their others probe.

    The scans that match `train_where` train, or else those of `train_subjects` people drawn at random, or else none.
    With `probe_where`, only the scans that match it probe.
    """
    may_enrol = matching(dataset, settings.gallery_where, "protocol.gallery_where")
    may_probe = matching(dataset, settings.probe_where, "protocol.probe_where")
    open_set = settings.open_set or settings.strangers > 0

    def roles(train: Ints, non_mated: Ints) -> Roles:
        tested = np.setdiff1d(np.arange(len(dataset.ids)), train)
        gallery, probes = [], []
        for positions in scans_by_person(dataset.labels[tested]) if len(tested) else ():
            scans = tested[positions]
            enrolled = scans[may_enrol[scans] & (dataset.labels[scans[0]] not in non_mated)][: settings.gallery]
            if len(enrolled) or open_set:
                gallery.append(enrolled)
                probes.append(
                    scans[may_probe[scans] & ~np.isin(sessions[scans], sessions[enrolled])][: settings.probes]
                )
        return Roles(train, join(gallery), join(probes))

    chosen = training_scans(dataset, settings) if settings.train_where else join([])
    if not (settings.train_subjects or settings.strangers):
        protocol = Protocol("The split by the dataset's columns", [roles(chosen, join([]))])
    else:

        def assign(draw: Draw) -> Roles:
            trainers, others = np.split(draw.people, [settings.train_subjects or 0])
            train = join([chosen, *(draw.scans_of[person] for person in trainers)])
            return roles(train, others[len(others) - settings.strangers :])

        protocol = random_protocol(settings, dataset, sessions, assign)
    return protocol._replace(allows_non_mated=open_set)


def training_scans(dataset: Dataset, settings: ProtocolSettings) -> Ints:
    """The scans that `protocol.train_where` picks."""
    return np.flatnonzero(matching(dataset, settings.train_where, "protocol.train_where"))


def matching(dataset: Dataset, conditions: Mapping[str, Sequence[str]], key: str) -> Bools:
    """Which scans have one of the wanted values in each of these columns, whatever its letter case."""
    matches = np.ones(len(dataset.ids), bool)
    for name, wanted in conditions.items():
        values = column_of(dataset, name, key)
        found = np.isin([_plain(value) for value in values.tolist()], [_plain(value) for value in wanted])
        if not found.any():
            raise FacefuseError(
                f"{key}: no scan of {dataset.origin} has {some(wanted)} as its {name}. "
                f"The values are: {some(sorted(set(values.tolist())))}. Use one of them, or set {key} to {{}}."
            )
        matches &= found
    if not matches.any():
        raise FacefuseError(f"{key}: no scan of {dataset.origin} meets all of its conditions at once.")
    return matches


def _plain(value: str) -> str:
    """YAML reads 01 as the number 1, so leading zeros cannot count."""
    return str(int(value)) if value.isdecimal() else value.casefold()
