"""Protocols in which a file gives each scan its role. Without gallery scans, the training scans are the gallery."""

from pathlib import Path

import numpy as np

from facefuse.datasets.dataset import Dataset
from facefuse.protocols.files import parse_roles, read_assignments
from facefuse.protocols.split import Protocol, Roles


def manifest_split(dataset: Dataset, open_set: bool) -> Protocol:
    """The one split that the dataset's `split` column gives."""
    return Protocol("The manifest's fixed split", [_with_gallery(manifest_roles(dataset))], allows_non_mated=open_set)


def earlier_splits(path: Path, dataset: Dataset, encoding: str | None, open_set: bool) -> Protocol:
    """The splits in an earlier run's assignments.csv."""
    repeats = [_with_gallery(roles) for roles in read_assignments(path, dataset, encoding)]
    return Protocol(f"The splits in {path.name}", repeats, allows_non_mated=open_set)


def manifest_roles(dataset: Dataset) -> Roles:
    """The roles as the `split` column has them."""
    return parse_roles(dataset.columns["split"], np.arange(len(dataset.ids)), dataset, dataset.origin)


def _with_gallery(roles: Roles) -> Roles:
    return roles if len(roles.gallery) else roles._replace(gallery=roles.train)
