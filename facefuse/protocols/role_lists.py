"""A protocol in which a database's own lists of file names give the roles, as in the Texas database's Partitions."""

import logging
from pathlib import Path

import numpy as np

from facefuse.arrays import Ints
from facefuse.datasets.dataset import Dataset, scan_id
from facefuse.errors import FacefuseError, some
from facefuse.io.tables import Table
from facefuse.protocols.files import ROLES
from facefuse.protocols.split import Protocol, Roles

log = logging.getLogger(__name__)


def find_role_lists(name: str, dataset: Dataset) -> dict[str, list[Path]]:
    """For each role, the text files with that word in their names, in the folder `name` in or beside the dataset's.

    Empty unless there are lists for both the gallery and the probes.
    """
    root = Path(dataset.origin).absolute()
    for folder in root / name, root.parent / name:
        files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in (".txt", ".csv"))
        lists = {role: [path for path in files if role in path.stem.lower()] for role in ROLES}
        if lists["gallery"] and lists["probe"]:
            return lists
    return {}


def listed_roles(name: str, dataset: Dataset, encoding: str | None, open_set: bool) -> Protocol | None:
    """The one split that the lists give, or None if there are none. A scan in no list is not used."""
    lists = find_role_lists(name, dataset)
    if not lists:
        log.warning(
            "%s has no folder %s with gallery and probe lists, so the other protocol settings decide.",
            dataset.origin,
            name,
        )
        return None
    train, gallery, probes = (_listed_scans(lists[role], dataset, encoding) for role in ROLES)
    return Protocol(f"The lists in {name}", [Roles(train, gallery, probes)], allows_non_mated=open_set)


def _listed_scans(paths: list[Path], dataset: Dataset, encoding: str | None) -> Ints:
    """A list of other files, such as the photographs, is passed over if another list has the role's scans."""
    scans: list[int] = []
    for path in paths:
        names = Table(path, encoding).read([0], header=False)[0].astype(str)
        found = {name: dataset.find(scan_id(name).rpartition("/")[2]) for name in names}
        unknown = [name for name, scan in found.items() if scan is None]
        if unknown and (len(unknown) < len(found) or (not scans and path == paths[-1])):
            raise FacefuseError(
                f"{path} lists files that are no one scan of {dataset.origin}: {some(unknown)}. Add them, or set "
                "protocol.role_lists to null."
            )
        scans += [scan for scan in found.values() if scan is not None]
    return np.unique(np.array(scans, np.int64))
