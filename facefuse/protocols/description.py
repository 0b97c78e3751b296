"""A split in plain words, for the terminal and the report."""

import numpy as np

from facefuse.arrays import Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.protocols.split import Split


def describe(split: Split, labels: Ints, settings: ProtocolSettings, copied_rows: int, left_out: int) -> str:
    """Who plays which role, whether the tested people trained, and what became of a table's repeated rows."""
    sentences = [_roles(split, labels, settings), _overlap(split, labels)]
    if split.scenario.non_mated_share:
        sentences.append("Open set: some probes are of people who are not enrolled.")
    if copied_rows:
        sentences.append(
            f"{copied_rows:,} row(s) are copies of another, and copies stay on one side of every split and fold."
        )
    if left_out:
        sentences.append(f"{left_out:,} probe(s) are copies of a training or gallery row, and are left out.")
    return " ".join(sentences)


def _roles(split: Split, labels: Ints, settings: ProtocolSettings) -> str:
    def count(scans: Ints) -> str:
        return f"{len(scans):,} scans of {len(np.unique(labels[scans])):,} people"

    if split.pairs:
        parts = [f"{count(split.train)} train", f"and {len(split.pairs.probes):,} pairs of scans are compared"]
    elif np.array_equal(split.train, split.gallery):
        parts = [f"{count(split.train)} train and are the gallery", f"and {len(split.probes):,} probe"]
    else:
        parts = [
            f"{count(split.train)} train, {count(split.gallery)} are the gallery",
            f"and {len(split.probes):,} probe",
        ]
    if settings.attempt > 1:
        parts.append(f"in attempts of {settings.attempt}")
    if settings.probe_ratio:
        parts.append(f"at a ratio of {settings.probe_ratio:g} %")
    if settings.group:
        parts.append(f"with each {settings.group} kept whole")
    return ", ".join(parts) + "."


def _overlap(split: Split, labels: Ints) -> str:
    tested = len(np.unique(labels[np.r_[split.gallery, split.probes]]))
    if split.shared_subjects == 0:
        return "Subject-disjoint: none of the tested people trained."
    if split.shared_subjects == tested:
        return "All the tested people also trained, so the rates do not hold for other people."
    return f"{split.shared_subjects:,} of the {tested:,} tested people also trained, so this is not subject-disjoint."
