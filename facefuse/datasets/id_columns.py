"""Find the columns of a feature table that number its rows or its classes, and so would give away the labels."""

import re

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.io.tables import column_key

_THINGS = "row|line|sample|scan|image|img|file|record|class|label|target|subject|person|user|identity"
_ID_NAME = re.compile(rf"({_THINGS})?_?(id|idx|index|no\.?|nr|num|number|code)|.*_id|row|unnamed:_\d+")
# In fewer rows, an honest feature could look like row numbers by chance.
_FEWEST_ROWS = 8
# Likewise for a class code, in fewer samples beyond each person's first.
_FEWEST_REPEATS = 4
# Most columns are cleared by a look at this many rows.
_FIRST_LOOK = 50


def id_columns(values: Floats, names: list[str], subjects: list[str]) -> dict[int, str]:
    """The position of each such column, and what it holds. `names` has an empty one where a column has none."""
    filled = ~np.isnan(values).all(axis=1)
    if not filled.any():
        return {}
    if not filled.all():
        values = values[filled]
    labels = np.unique(np.array(subjects)[filled], return_inverse=True)[1]
    found = dict.fromkeys(_row_number_columns(values, labels), "row numbers")
    codes = _class_code_columns(values, labels, [column for column in range(len(names)) if column not in found])
    found |= dict.fromkeys(codes, "a code for each person")
    for column, name in enumerate(names):
        if column not in found and _ID_NAME.fullmatch(column_key(name)) and _is_whole(values[:, column]):
            found[column] = "ids"
    return dict(sorted(found.items()))


def _is_whole(values: Floats) -> Bools:
    return (np.isnan(values) | (values == np.round(values))).all(axis=0)


def _row_number_columns(values: Floats, labels: Ints) -> list[int]:
    if len(values) < _FEWEST_ROWS:
        return []
    head = values[:_FIRST_LOOK]
    steps = np.diff(head, axis=0)
    ordered = ~(steps < 0).any(axis=0) | ~(steps > 0).any(axis=0)
    wide = np.fmax.reduce(values) - np.fmin.reduce(values) >= len(values) / 2 - 1
    candidates = np.flatnonzero(ordered | (_is_whole(head) & wide))
    found = [int(column) for column in candidates if _numbers_rows(values[:, column], labels)]
    # Where every feature has been replaced by its rank, each is a shuffled count.
    return [] if len(found) == values.shape[1] > 1 else found


def _numbers_rows(column: Floats, labels: Ints) -> bool:
    """Whether a column counts the rows: perhaps scaled, with rows removed or doubled, or shuffled afterwards."""
    present = ~np.isnan(column)
    column, labels = column[present], labels[present]
    distinct, counts = np.unique(column, return_counts=True)
    if len(distinct) < max(_FEWEST_ROWS, len(present) / 2):
        return False
    gaps, steps = np.diff(distinct), np.diff(column)
    ordered = (steps >= 0).all() or (steps <= 0).all()
    if np.allclose(gaps, gaps.mean(), rtol=0.05, atol=0) and (ordered or counts.min() == counts.max()):
        return True
    if not _is_whole(column) or len(distinct) < 0.9 * len(column):
        return False
    # With rows removed and then shuffled, each person still has a run of nearly consecutive numbers.
    people, runs = len(np.unique(labels)), 1 + np.count_nonzero(np.diff(labels[column.argsort()]))
    return bool(ordered or (runs == people and 1 < people <= len(column) / 2 and np.median(gaps) <= 3))


def _class_code_columns(values: Floats, labels: Ints, columns: list[int]) -> list[int]:
    """Those of the `columns` that have one value for each person, and another for each other person."""
    first_row = np.unique(labels, return_index=True)[1][labels]
    repeats = np.flatnonzero(first_row != np.arange(len(labels)))
    if len(repeats) < _FEWEST_REPEATS:
        return []
    sample = repeats[:: len(repeats) // _FIRST_LOOK + 1]
    differences = np.count_nonzero(np.abs(values[sample] - values[first_row[sample]]) > 0, axis=0)
    constant, codes = [], []
    for column in columns:
        if differences[column] == 0:
            present = ~np.isnan(values[:, column])
            pairs = np.unique(np.column_stack([labels, values[:, column]])[present], axis=0)
            if len(np.unique(pairs[:, 0])) == len(pairs):
                constant.append(column)
                if len(np.unique(pairs[:, 1])) == len(pairs) > 1 and present.sum() - len(pairs) >= _FEWEST_REPEATS:
                    codes.append(column)
    # If nothing varies within a person, the table is one of templates, or was made without noise.
    return [] if constant == columns else codes
