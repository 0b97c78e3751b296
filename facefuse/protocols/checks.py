"""Refuse a split that leaks, or that the data cannot fill, before any long work."""

import numpy as np

from facefuse.arrays import Ints
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.features.folds import Scenario, session_counts
from facefuse.protocols.split import Roles


def check_probes(roles: Roles, dataset: Dataset, allows_non_mated: bool) -> None:
    """There must be probes, and people for them to be compared with."""
    labels = dataset.labels
    if not len(roles.probes) or not len(roles.gallery):
        raise FacefuseError(
            f"The protocol gives {dataset.origin} {len(roles.gallery)} scans to enrol and {len(roles.probes)} probes, "
            "and needs some of both. Give more scans the 'train', 'gallery' or 'probe' role."
        )
    if len(both := np.intersect1d(roles.probes, known_scans(roles))):
        raise FacefuseError(
            f"A probe cannot also be a training or gallery scan, but these are: {name_scans(dataset, both)}."
        )
    non_mated = roles.probes[~np.isin(labels[roles.probes], labels[roles.gallery])]
    if len(non_mated) and not allows_non_mated:
        raise FacefuseError(
            f"These probes are of subjects with no gallery scan: {name_scans(dataset, non_mated)}. Give them one, "
            "or set protocol.open_set to true to test them as non-mated probes."
        )
    if len(non_mated) == len(roles.probes) or len(np.unique(labels[roles.gallery])) < 2:
        raise FacefuseError("The gallery needs at least two subjects, and some probes must be of people in it.")


def check_sessions(roles: Roles, dataset: Dataset, sessions: Ints, group: str | None) -> None:
    """No probe may share a session with a scan that it is tested against."""
    if len(both := roles.probes[np.isin(sessions[roles.probes], sessions[known_scans(roles)])]):
        raise FacefuseError(
            f"These probes share their {group} with a training or gallery scan of the same subject, "
            f"which protocol.group forbids: {name_scans(dataset, both)}."
        )


def training_shortage(train: Ints, labels: Ints, sessions: Ints, scenario: Scenario, group: str | None) -> str:
    """Why these scans are too few to learn from, or nothing if enough people train with two sessions or more."""
    repeated = int((session_counts(labels, sessions, train) > 1).sum())
    least = 2 if scenario.gallery_trains else 4
    if repeated >= least:
        return ""
    unit = f"values of {group}" if group else "scans"
    return (
        f"LDA and the thresholds need at least {least} training subjects with two or more {unit} each, and there are "
        f"{repeated}. Raise protocol.train, give more scans the 'train' role, or use the 'best' preset, which can do "
        "without training."
    )


def known_scans(roles: Roles) -> Ints:
    """The scans that no probe may be. In a list of pairs, a scan may be on both sides."""
    return roles.train if roles.pairs else np.union1d(roles.train, roles.gallery)


def name_scans(dataset: Dataset, scans: Ints) -> str:
    """The first few ids, for a message."""
    return some([dataset.ids[scan] for scan in scans])
