"""The BEE matrices of FRGC and OpenBR: scores, or a mask that says which comparisons are genuine."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.signature_sets import find_signature_set

MATCH, NON_MATCH, NOT_COMPARED = 0xFF, 0x7F, 0
# The kind of score, the two signature sets, the type and shape of the cells, and 0x12345678 in their byte order.
_HEADER = re.compile(rb"([SDM])2\r?\n([^\n]*)\n([^\n]*)\nM([BF]) (\d{1,9}) (\d{1,9}) (xV4\x12|\x124Vx)\r?\n")
_HEADER_BYTES = 10_000


class BeeMatrix(NamedTuple):
    """Rows are probes (BEE's queries) and columns are models (its targets)."""

    cells: np.ndarray
    is_mask: bool
    distance: bool
    target_set: str  # the names of the signature sets
    query_set: str


def read_bee(path: Path, data: bytes | None = None) -> BeeMatrix | None:
    """The matrix, or None if the file is of another kind. `data` stands for the contents of a packed file."""
    if data is None:
        with path.open("rb") as file:
            if not _HEADER.match(file.read(_HEADER_BYTES)):
                return None
        if path.stat().st_size > limits.TABLE_BYTES:
            raise FacefuseError(f"{path} has more bytes than the limit of {limits.TABLE_BYTES:,}.")
        data = path.read_bytes()
    header = _HEADER.match(data[:_HEADER_BYTES])
    if not header:
        return None
    rows, columns, is_mask = int(header[5]), int(header[6]), header[4] == b"B"
    byte_order = "<" if header[7].startswith(b"x") else ">"
    cell = np.dtype("u1" if is_mask else f"{byte_order}f4")
    if not rows * columns or len(data) - header.end() != rows * columns * cell.itemsize:
        raise FacefuseError(f"{path} is damaged or cut short: it does not hold {rows:,} by {columns:,} cells.")
    cells = np.frombuffer(data, cell, offset=header.end()).reshape(rows, columns)
    if is_mask and not np.isin(cells, (MATCH, NON_MATCH, NOT_COMPARED)).all():
        raise FacefuseError(f"{path} is damaged: a mask's cells must be 0xFF, 0x7F or 0.")
    targets, queries = (name.decode(errors="replace").strip() for name in header.group(2, 3))
    return BeeMatrix(cells, is_mask, header[1] == b"D", targets, targets if queries == "." else queries)


def signature_sets_of(path: Path, matrix: BeeMatrix, other_sets: Sequence[Path] = ()) -> list[Path]:
    """The signature sets of the rows and of the columns, or nothing if one is not found.

    `other_sets` stand in for those that the header names: a set for both, or the targets' and then the queries'.
    """
    targets = find_signature_set(path, matrix.target_set) or next(iter(other_sets), None)
    queries = find_signature_set(path, matrix.query_set) or next(reversed(other_sets), None)
    return [queries, targets] if queries and targets else []
