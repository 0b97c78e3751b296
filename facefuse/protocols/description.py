"""A split in plain words, for the terminal and the report."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.protocols.split import Roles, Split


class Account(NamedTuple):
    """What there is to tell of a split."""

    split: Split
    given: Roles  # as the protocol gave them, before any scan was set aside
    copied_rows: int
    model: str  # the name of its file, if one is applied


def describe(account: Account, labels: Ints, settings: ProtocolSettings) -> str:
    """Who plays which role, whether the tested people trained, and what became of the scans that play none."""
    split, given, copied_rows, model = account
    sentences = [_roles(split, labels, settings, model)]
    if model or len(split.train):
        sentences.append(_overlap(split, labels, model))
    elif len(given.train):
        sentences.append("Too few people have two training scans to learn from.")
    if split.scenario.non_mated_share:
        sentences.append("Open set: some probes are of people who are not enrolled.")
    if copied_rows:
        sentences.append(
            f"{copied_rows:,} row(s) are copies of another, and copies stay on one side of every split and fold."
        )
    if copied := len(given.probes) - len(split.probes):
        sentences.append(f"{copied:,} probe(s) are copies of a training or gallery row, and are left out.")
    absent = np.setdiff1d(labels, labels[np.r_[given.train, given.gallery, given.probes]])
    if len(absent) and settings.gallery_where:
        sentences.append(f"{len(absent):,} people have no scan that may enrol, and are left out.")
    return " ".join(sentences)


def _roles(split: Split, labels: Ints, settings: ProtocolSettings, model: str) -> str:
    def count(scans: Ints) -> str:
        return f"{len(scans):,} scans of {len(np.unique(labels[scans])):,} people"

    training = f"{count(split.train)} train" if len(split.train) else "nobody trains"
    if model:
        training = f"the model {model} is applied"
    if split.pairs:
        parts = [training, f"and {len(split.pairs.probes):,} pairs of scans are compared"]
    elif np.array_equal(split.train, split.gallery) and not model:
        parts = [f"{training} and are the gallery", f"and {len(split.probes):,} probe"]
    else:
        parts = [training, f"{count(split.gallery)} are the gallery", f"and {len(split.probes):,} probe"]
    if settings.attempt > 1:
        parts.append(f"in attempts of {settings.attempt}")
    if settings.probe_ratio:
        parts.append(f"at a ratio of {settings.probe_ratio:g} %")
    if settings.group:
        parts.append(f"with each {settings.group} kept whole")
    return ", ".join(parts) + "."


def _overlap(split: Split, labels: Ints, model: str) -> str:
    tested = len(np.unique(labels[np.r_[split.gallery, split.probes]]))
    if split.shared_subjects == 0:
        return "Subject-disjoint: none of the tested people trained."
    if model:  # it may come from another database, which numbers other people in the same way
        return (
            f"{split.shared_subjects:,} of the {tested:,} tested people have the id of someone whom the model learnt "
            "from. If they are the same people, this is not subject-disjoint."
        )
    if split.shared_subjects == tested:
        return "All the tested people also trained, so the rates do not hold for other people."
    return f"{split.shared_subjects:,} of the {tested:,} tested people also trained, so this is not subject-disjoint."
