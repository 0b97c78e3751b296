"""A protocol in which a file lists the comparisons, scan against scan."""

from pathlib import Path

import numpy as np

from facefuse.arrays import Ints
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.protocols.files import read_pairs
from facefuse.protocols.fixed_roles import manifest_roles
from facefuse.protocols.split import Pairs, Protocol, Roles


def listed_pairs(path: Path, dataset: Dataset, sessions: Ints, encoding: str | None, train: Ints | None) -> Protocol:
    """`train` trains, or else the manifest's train rows, or else the scans that no pair names.

    A session is never compared with itself.
    """
    probes, gallery = read_pairs(path, dataset, encoding)
    apart = sessions[probes] != sessions[gallery]
    probes, gallery = probes[apart], gallery[apart]
    genuine = dataset.labels[probes] == dataset.labels[gallery]
    if genuine.all() or not genuine.any():
        raise FacefuseError(f"{path} needs both pairs of one person and pairs of two people.")
    if train is None and "split" in dataset.columns:
        train = manifest_roles(dataset).train
    elif train is None:
        train = np.setdiff1d(np.arange(len(dataset.ids)), np.r_[probes, gallery])
    return Protocol(f"The comparisons in {path.name}", [paired_roles(train, probes, gallery)], allows_non_mated=True)


def paired_roles(train: Ints, probes: Ints, gallery: Ints) -> Roles:
    """The roles for a comparison of each of `probes` with the gallery scan beside it. A pair counts once."""
    (probes, rows), (gallery, columns) = (np.unique(side, return_inverse=True) for side in (probes, gallery))
    rows, columns = np.divmod(np.unique(rows * len(gallery) + columns), len(gallery))
    return Roles(train, gallery, probes, pairs=Pairs(rows.astype(np.int32), columns.astype(np.int32)))
