"""Scores as a matrix with a row for each probe: a table, a BEE matrix with its mask, or our own NPZ."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints, Strings
from facefuse.errors import FacefuseError, some
from facefuse.io import bee
from facefuse.io.comparisons import Comparisons, Identities, ScoreOptions, check_spelling, same_id
from facefuse.io.npz import read_npz
from facefuse.io.packed import read_packed
from facefuse.io.score_columns import HEADERS
from facefuse.io.score_keys import label_from_key
from facefuse.io.self_comparisons import is_symmetric, perfect_scores, same_sample, without_self
from facefuse.io.signature_sets import read_signature_set
from facefuse.io.tables import Table, column_key, is_number

log = logging.getLogger(__name__)
_NOT_PROBES = ("", "total", "sum", "mean", "average")
# So many rows and columns are enough to see whether a matrix is symmetric.
_MOST_MIRRORED = 500


def is_matrix(table: Table) -> bool:
    """Whether a table has ids along its first row and column, and scores between them."""
    width, body = table.filled_width, table.head[1:]
    corner, *ids = table.header[:width]
    if any(column_key(name) in HEADERS["score"].split() for name in ids):
        return False
    for column in range(1, min(width, 10)):
        cells = [row[column] for row in body if column < len(row) and row[column]]
        if len(cells) > 1 and not any(map(is_number, cells)):
            return False
    if not corner or width > 5:
        return True
    rows = {row[0] for row in body}
    if len(ids) < 2 or corner in rows:
        return False
    return rows >= set(ids) or (bool(rows & set(ids)) and not is_number(ids[-1]))


def from_table(path: Path, rows: Strings, columns: Strings, scores: Floats, options: ScoreOptions) -> Comparisons:
    """A matrix whose rows and columns name people or, with a key, samples."""
    shared_rows, shared_columns = _shared(rows, columns)
    square = np.ix_(shared_rows, shared_columns)
    if np.isnan(scores).any() and _is_triangle(scores[square]):
        log.warning("%s fills one triangle only, so it is read as a symmetric matrix.", path)
        scores = scores.copy()
        scores[square] = np.fmax(scores[square], scores[square].T)
    compared = np.ones(scores.shape, bool)
    if options.key:
        ids = Identities(_down(rows, compared), _across(columns, compared))
        comparisons = label_from_key(str(path), scores.ravel(), ids, options.key, options.encoding)
        return comparisons if options.keep_self else without_self(comparisons, same_sample(comparisons))

    probes, models = _numbered(rows, "row"), _numbered(columns, "column")
    comparisons = _of_people(path, scores, compared, probes, rows, models, columns)
    check_spelling(path, pd.Categorical(rows), pd.Categorical(columns))
    if not options.needs_labels and not comparisons.genuine.any():
        return _unlabelled(path, scores, probes, models)
    if not_enrolled := rows[~np.isin(rows, columns)].tolist():
        log.warning(
            "%s: no column has the id of these rows, so all their scores are impostors': %s.", path, some(not_enrolled)
        )
    if options.keep_self:
        return comparisons
    same = perfect_scores(comparisons)
    step = len(shared_rows) // _MOST_MIRRORED + 1
    if not same.any() and is_symmetric(scores[np.ix_(shared_rows[::step], shared_columns[::step])]):
        same[shared_rows * len(columns) + shared_columns] = True
    if not options.needs_labels and not (comparisons.genuine & ~same).any():  # the ids name samples
        return _unlabelled(path, scores, probes, models)
    return without_self(comparisons, same)


def check_row_ids(table: Table, rows: Strings, columns: Strings, lines: pd.Index) -> None:
    """Refuse a row of totals, which would pass for an impostor."""
    unmatched = ~np.isin(rows, columns)
    for line, name in zip(lines[unmatched], rows[unmatched], strict=True):
        if name.lower() in _NOT_PROBES:
            raise table.error(line, f"'{name}' is not the id of a probe. Remove the row.")


def from_bee(path: Path, matrix: bee.BeeMatrix, options: ScoreOptions) -> Comparisons:
    """A BEE matrix, labelled by the mask that is its key, or else by its signature sets."""
    if matrix.is_mask:
        raise FacefuseError(f"{path} is a BEE mask. Give the matrix of scores, and the mask with --key.")
    key = options.key
    mask = bee.read_bee(key, read_packed(key)) if key else None
    if mask and mask.is_mask:
        return _chosen_by_mask(path, matrix, mask)
    is_set = key is not None and ".xml" in key.name.lower()
    sets = bee.signature_sets_of(path, matrix, [key] if key else []) if is_set or not key else []
    if not sets and not key and not options.needs_labels:
        return replace(_unlabelled(path, matrix.cells, *_row_and_column_names(matrix)), distance=matrix.distance)
    if not sets:
        raise FacefuseError(
            f"{path} is a BEE matrix, which has no labels. Give its BEE mask with --key, or put its signature sets "
            f"({matrix.target_set:.80}, {matrix.query_set:.80}) beside it."
        )
    signatures = [*map(read_signature_set, sets, matrix.cells.shape)]
    probes, models = (np.array([each.files[0] for each in side]) for side in signatures)
    real, claimed = (np.array([each.subject for each in side]) for side in signatures)
    with np.errstate(invalid="ignore"):
        comparisons = _of_people(path, matrix.cells, np.ones(matrix.cells.shape, bool), probes, real, models, claimed)
    comparisons.distance = matrix.distance
    return comparisons if options.keep_self else without_self(comparisons, (probes[:, None] == models).ravel())


def _chosen_by_mask(path: Path, matrix: bee.BeeMatrix, mask: bee.BeeMatrix) -> Comparisons:
    if mask.cells.shape != matrix.cells.shape:
        raise FacefuseError(
            f"{path} has the shape {matrix.cells.shape}, but the mask has {mask.cells.shape}. Give its own with --key."
        )
    compared = mask.cells != bee.NOT_COMPARED
    rows, columns = _row_and_column_names(matrix)
    ids = Identities(_down(rows, compared), _across(columns, compared))
    with np.errstate(invalid="ignore"):  # a signalling NaN is a failed comparison like any other
        scores = matrix.cells[compared].astype(np.float64)
    return Comparisons(str(path), scores, mask.cells[compared] == bee.MATCH, ids, matrix.distance)


def _row_and_column_names(matrix: bee.BeeMatrix) -> tuple[Strings, Strings]:
    """Without signature sets, probes and models are named by their row and column, from 1."""
    rows, columns = (np.arange(1, size + 1).astype(str) for size in matrix.cells.shape)
    return np.char.add("row ", rows), np.char.add("column ", columns)


def _unlabelled(path: Path, scores: Floats, probes: Strings, models: Strings) -> Comparisons:
    compared = np.ones(scores.shape, bool)
    with np.errstate(invalid="ignore"):
        cells = scores.ravel().astype(np.float64, copy=False)
    return Comparisons.unlabelled(str(path), cells, Identities(_down(probes, compared), _across(models, compared)))


def from_npz(path: Path) -> Comparisons:
    """A matrix that `score_output` wrote."""
    arrays = read_npz(path)
    try:
        probe, real, model, claimed = (arrays[name] for name in ("probe", "real", "model", "claimed"))
        if "compared" in arrays:
            return _of_people(path, arrays["scores"], arrays["compared"], probe, real, model, claimed)
        rows, columns = arrays["rows"], arrays["columns"]
        sides = (probe, rows), (model, columns), (claimed, columns), (real, rows)
        probes, models, claims, people = (pd.Categorical(ids)[positions] for ids, positions in sides)
        identities = Identities(probes, models, claims, people)
        return Comparisons(str(path), arrays["scores"].astype(np.float64), same_id(claims, people), identities)
    except (KeyError, IndexError, ValueError) as error:
        raise FacefuseError(f"{path} is not a score matrix that facefuse wrote.") from error


def _of_people(
    path: Path, scores: Floats, compared: Bools, probe: Strings, real: Strings, model: Strings, claimed: Strings
) -> Comparisons:
    claimed_ids, real_ids = _across(claimed, compared), _down(real, compared)
    ids = Identities(_down(probe, compared), _across(model, compared), claimed_ids, real_ids)
    return Comparisons(str(path), scores[compared].astype(np.float64, copy=False), same_id(claimed_ids, real_ids), ids)


def _down(ids: Strings, compared: Bools) -> pd.Categorical:
    """For each comparison, the id of its row."""
    codes, names = pd.factorize(ids)
    return pd.Categorical.from_codes(np.broadcast_to(codes.astype(np.int32)[:, None], compared.shape)[compared], names)


def _across(ids: Strings, compared: Bools) -> pd.Categorical:
    """For each comparison, the id of its column."""
    codes, names = pd.factorize(ids)
    return pd.Categorical.from_codes(np.broadcast_to(codes.astype(np.int32), compared.shape)[compared], names)


def _numbered(ids: Strings, side: str) -> Strings:
    """A name for each row or column, since a person may have several."""
    counts = pd.Series(ids).groupby(ids).cumcount()
    return np.array([f"{name} ({side} {n + 1})" if n else name for name, n in zip(ids, counts, strict=True)])


def _shared(rows: Strings, columns: Strings) -> tuple[Ints, Ints]:
    """The rows and the columns that have the same ids, in pairs. A person's second row goes with the second column."""
    _, shared_rows, shared_columns = np.intersect1d(_numbered(rows, ""), _numbered(columns, ""), return_indices=True)
    return shared_rows, shared_columns


def _is_triangle(square: Floats) -> bool:
    """Whether all cells on one side of the diagonal are empty, and most on the other side are not."""
    filled = ~np.isnan(square)
    fewer, more = sorted([np.tril(filled, -1).sum(), np.triu(filled, 1).sum()])
    return bool(len(square) > 3 and fewer == 0 and more > square.size / 4)
