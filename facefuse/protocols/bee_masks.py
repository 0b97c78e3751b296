"""The comparisons that a BEE mask, such as FRGC's, chooses among the scans of a dataset."""

import logging
from pathlib import Path

import numpy as np

from facefuse.arrays import Ints
from facefuse.datasets.dataset import Dataset, scan_id, without_extension
from facefuse.errors import FacefuseError, some
from facefuse.io import bee
from facefuse.io.signature_sets import Signature, find_signature_set, read_signature_set

log = logging.getLogger(__name__)
# The sets of FRGC's 3D experiment, for a mask whose header names no set that is there.
_FRGC_SETS = ("FRGC_Exp_2.0.3_Target.xml", "FRGC_Exp_2.0.3_Query.xml")
# A database may have a few wrong labels. With more, the mask is for other signature sets.
_MOST_DISAGREEMENT = 0.1


def masked_pairs(path: Path, mask: bee.BeeMatrix, dataset: Dataset) -> tuple[Ints, Ints]:
    """The probe and the gallery scan of each comparison."""
    if not mask.is_mask:
        raise FacefuseError(f"protocol.pairs: {path} is a BEE matrix of scores. Name a mask, such as maskIII.mtx.")
    sets = signature_sets_for(path, mask)
    if not sets:
        raise FacefuseError(
            f"protocol.pairs: {path} needs the signature sets that name its columns and rows, "
            f"'{mask.target_set:.80}' and '{mask.query_set:.80}'. Put them beside it."
        )
    queries, targets = map(read_signature_set, sets, mask.cells.shape)
    rows, columns = np.nonzero(mask.cells)
    probes, gallery = _scans_of(queries, rows, dataset, path), _scans_of(targets, columns, dataset, path)
    genuine = mask.cells[rows, columns] == bee.MATCH
    differing = np.count_nonzero(genuine != (dataset.labels[probes] == dataset.labels[gallery]))
    disagreement = f"{path} and {dataset.origin} disagree on whether {differing:,} pairs are of one person"
    if differing > _MOST_DISAGREEMENT * np.count_nonzero(genuine):
        raise FacefuseError(f"{disagreement}. Check dataset.pattern, and that the signature sets are the mask's own.")
    if differing:
        log.warning("%s. The dataset's subjects are used.", disagreement)
    return probes, gallery


def signature_sets_for(path: Path, mask: bee.BeeMatrix) -> list[Path]:
    """The files that name the mask's rows and its columns, or nothing if one is not found."""
    frgc_sets = [found for name in _FRGC_SETS if (found := find_signature_set(path, name))]
    return bee.signature_sets_of(path, mask, frgc_sets)


def _scans_of(signatures: list[Signature], places: Ints, dataset: Dataset, path: Path) -> Ints:
    """The scan at each of these rows or columns. The dataset may lack those that the mask does not use."""
    found = [_find(signature, dataset) for signature in signatures]
    scans = np.array([-1 if scan is None else scan for scan in found], np.int64)[places]
    if unknown := [signatures[place].files[0] for place in np.unique(places[scans < 0])]:
        raise FacefuseError(
            f"{path} compares scans that {dataset.origin} does not have: {some(unknown)}. Name the folder that holds "
            "them all."
        )
    return scans


def _find(signature: Signature, dataset: Dataset) -> int | None:
    """A set gives paths from its own root, and may name a scan that has since been gzipped or converted."""
    paths = [scan_id(file).split("/") for file in signature.files]
    tails = ["/".join(parts[start:]) for parts in paths for start in range(len(parts))]
    names = [*tails, *(f"{tail}.gz" for tail in tails), *map(without_extension, tails)]
    return next((scan for scan in map(dataset.find, names) if scan is not None), None)
