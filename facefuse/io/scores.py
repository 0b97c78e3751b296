"""Read score files, in the layouts of other tools and in our own."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints, Strings
from facefuse.errors import FacefuseError, some
from facefuse.io.npz import read_npz
from facefuse.io.tables import Table, is_number

log = logging.getLogger(__name__)

CSV_COLUMNS = ("bio_ref_subject_id", "probe_subject_id", "probe_template_id", "bio_ref_template_id")
_LAYOUTS = "'label score', 'claimed real probe score', 'claimed model real probe score', bob.bio's CSV, or a matrix"


class Identities(NamedTuple):
    """For each comparison: whom it claims, who it is, and which probe and which model it uses."""

    claimed: pd.Categorical
    real: pd.Categorical
    probe: pd.Categorical
    model: pd.Categorical

    @property
    def genuine(self) -> Bools:
        as_real = np.asarray(self.real.categories.get_indexer(self.claimed.categories), np.int32)
        return as_real[self.claimed.codes] == self.real.codes

    @property
    def attempts(self) -> Ints:
        """A number for each probe. Two people's probes may share a name."""
        return pd.factorize(self.real.codes.astype(np.int64) * len(self.probe.categories) + self.probe.codes)[0]


@dataclass
class Comparisons:
    name: str
    scores: Floats  # NaN where the comparison failed
    genuine: Bools
    identities: Identities | None = None

    def as_similarities(self, distance: bool, failed: float | None) -> "Comparisons":
        """With higher meaning more alike, and NaN in place of the mark of a failure."""
        scores = self.scores if failed is None else np.where(self.scores == failed, np.nan, self.scores)
        for kind, chosen in ("genuine", self.genuine), ("impostor", ~self.genuine):
            if np.isnan(scores[chosen]).all():
                raise FacefuseError(
                    f"{self.name} has no valid {kind} score among its {len(scores):,}. Error rates need both kinds; "
                    "check the labels or ids."
                )
        return replace(self, scores=-scores if distance else scores)


def read_scores(path: Path, encoding: str | None = None) -> Comparisons:
    if path.suffix.lower() == ".npz":
        return _read_npz(path)
    table = Table(path, encoding, header_with=("score", *CSV_COLUMNS))
    first, score = table.header, table.column("score")
    named = [table.column(name) for name in CSV_COLUMNS]
    width = table.filled_width
    if score is not None and None not in named[:2]:
        claimed, real, probe, model = named
        probe = table.column("probe_template_id", "probe_key", "probe_reference_id")
        return _read_list(table, [claimed, real, probe, model], score, header=True)
    if _is_matrix(table, width):
        return _read_matrix(table, width)
    header = not is_number(first[width - 1]) and not (width == 2 and is_number(first[0]))
    if width in (4, 5):
        return _read_list(table, [0, width - 3, width - 2, 1 if width == 5 else None], width - 1, header)
    if width != 2:
        raise FacefuseError(
            f"{path} has {width} column(s), which is none of the layouts: {_LAYOUTS}. For separate lists of scores, "
            "use --genuine and --impostor."
        )
    frame = table.read([], header, gaps=False)
    labels, scores = table.numbers(frame[[1, 0] if score == 0 else [0, 1]]).T
    impostor = -1 if (labels == -1).any() else 0
    for row in frame.index[(labels != 1) & (labels != impostor)][:1]:
        raise table.error(row, "the label must be 1 for a genuine score, or -1 for an impostor's.")
    return Comparisons(str(path), scores, labels == 1)


def read_score_lists(genuine: Path, impostor: Path, encoding: str | None = None) -> Comparisons:
    """Two files, each with the score last on its line."""
    sides = []
    for path in genuine, impostor:
        table = Table(path, encoding)
        if (
            table.delimiter == ","
            and table.width == 2
            and all(cell.lstrip("-").isdigit() for row in table.head[1:] for cell in row)
        ):
            raise table.error(
                0, "a comma could be a decimal mark or a delimiter here. Save the scores with decimal points."
            )
        last = table.filled_width - 1
        frame = table.read([], header=not is_number(table.header[last]), gaps=False)
        sides.append(table.numbers(frame[[last]])[:, 0])
    return Comparisons(f"{genuine} and {impostor}", np.concatenate(sides), np.repeat([True, False], [*map(len, sides)]))


def _read_list(table: Table, columns: list[int | None], score: int, header: bool) -> Comparisons:
    frame = table.read({column for column in columns if column is not None}, header, gaps=False)
    scores = table.numbers(frame[[score]])[:, 0]
    sides: list[Any] = [None if column is None else frame[column].array for column in columns]
    claimed, real, probe, model = sides
    for row in frame.index[(claimed == "") | (real == "")][:1]:
        raise table.error(row, "a subject's id is empty.")
    _check_spelling(table, real.categories, claimed.categories)
    identities = Identities(claimed, real, real if probe is None else probe, claimed if model is None else model)
    return Comparisons(str(table.path), scores, identities.genuine, None if probe is None else identities)


def _check_spelling(table: Table, real: Collection[str], claimed: Collection[str]) -> None:
    """An id that has no match but for its letter case would silently turn genuine scores into impostors'."""
    spellings = {name.casefold(): name for name in {*claimed} - {*real}}
    for name in sorted({*real} - {*claimed}):
        if name.casefold() in spellings:
            raise FacefuseError(
                f"{table.path} has both '{name}' and '{spellings[name.casefold()]}'. Spell each id in one way."
            )


def _is_matrix(table: Table, width: int) -> bool:
    corner, *ids = table.header[:width]
    rows = [row[0] for row in table.head[1:]]
    listed = len(set(ids)) == len(ids) > 1 and bool(rows) and corner not in rows
    return (
        not corner
        or width > 5
        or (listed and bool(set(ids) & set(rows)) and (set(rows) >= set(ids) or not is_number(ids[-1])))
    )


def read_matrix(table: Table, width: int) -> tuple[Strings, Strings, Floats, pd.Index]:
    """A table with ids in its first row and column: those ids, the numbers, and the rows for `Table.error`."""
    # With spaces for delimiters, or as R writes it, the first row has no cell for the corner.
    columns = table.head[0][: width - 1] if len(table.head[0]) < table.width else table.header[1:width]
    frame = table.read([0])
    return frame[0].to_numpy(str), np.array(columns), table.numbers(frame[list(range(1, width))]), frame.index


def _read_matrix(table: Table, width: int) -> Comparisons:
    real, claimed, scores, rows = read_matrix(table, width)
    strangers = ~np.isin(real, claimed)
    for row, name in zip(rows[strangers], real[strangers], strict=True):
        if name.lower() in ("", "total", "sum", "mean", "average"):
            raise table.error(row, f"'{name}' is not the id of a probe. Remove the row.")
    _check_spelling(table, real.tolist(), claimed.tolist())
    if strangers.any():
        log.warning(
            "%s: no column has the id of these rows, so all their scores are impostors': %s.",
            table.path,
            some(real[strangers].tolist()),
        )

    def numbered(ids: Strings) -> Strings:
        """A person may have several rows or columns."""
        counts = pd.Series(ids).groupby(ids).cumcount()
        return np.array([f"{name} ({count + 1})" if count else name for name, count in zip(ids, counts, strict=True)])

    return _from_matrix(
        table.path, scores, np.ones(scores.shape, bool), numbered(real), real, numbered(claimed), claimed
    )


def _read_npz(path: Path) -> Comparisons:
    arrays = read_npz(path)
    try:
        return _from_matrix(
            path, *(arrays[name] for name in ("scores", "compared", "probe", "real", "model", "claimed"))
        )
    except (KeyError, IndexError, ValueError) as error:
        raise FacefuseError(f"{path} is not a score matrix that facefuse wrote.") from error


def _from_matrix(
    path: Path, scores: Floats, compared: Bools, probe: Strings, real: Strings, model: Strings, claimed: Strings
) -> Comparisons:
    def spread(ids: Strings, shape: tuple[int, int]) -> pd.Categorical:
        codes, names = pd.factorize(ids)
        return pd.Categorical.from_codes(
            np.broadcast_to(codes.astype(np.int32).reshape(shape), scores.shape)[compared], names
        )

    down, across = (-1, 1), (1, -1)
    identities = Identities(spread(claimed, across), spread(real, down), spread(probe, down), spread(model, across))
    return Comparisons(str(path), scores[compared].astype(np.float64, copy=False), identities.genuine, identities)
