"""Read score files, in the layouts of other tools and in our own."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Floats, Strings
from facefuse.io import score_matrices
from facefuse.io.bee import read_bee
from facefuse.io.comparisons import Comparisons, ScoreOptions
from facefuse.io.packed import read_packed
from facefuse.io.score_lists import read_list, read_two_lists
from facefuse.io.tables import Table

_HEADER_MARKS = ("score", "bio_ref_subject_id", "probe_subject_id", "probe_template_id", "bio_ref_template_id")
_DEFAULTS = ScoreOptions()


class ScoreFile(NamedTuple):
    """One system's scores as the user gave them: a file, or a genuine and an impostor list, and how to read it."""

    source: Path | tuple[Path, Path]
    options: ScoreOptions

    @property
    def path(self) -> Path:
        """The file that names the system."""
        return self.inputs[0]

    @property
    def inputs(self) -> list[Path]:
        """The files that are read, which no output may replace."""
        sources = [self.source] if isinstance(self.source, Path) else [*self.source]
        return [*sources, self.options.key] if self.options.key else sources

    def read(self) -> Comparisons:
        """The scores, as similarities."""
        return read_scores(self.source, self.options)


def read_scores(source: Path | tuple[Path, Path], options: ScoreOptions = _DEFAULTS) -> Comparisons:
    """One system's scores as similarities, from a file in any layout, or from a genuine and an impostor list."""
    comparisons = _read_file(source, options) if isinstance(source, Path) else read_two_lists(*source, options)
    return comparisons.as_similarities(options)


def read_matrix(table: Table, width: int) -> tuple[Strings, Strings, Floats, pd.Index]:
    """A table with ids in its first row and column: those ids, the numbers, and the rows for `Table.error`."""
    # With spaces for delimiters, or as R writes it, the first row has no cell for the corner.
    columns = table.head[0][: width - 1] if len(table.head[0]) < table.width else table.header[1:width]
    frame = table.read([0])
    return frame[0].to_numpy(str), np.array(columns), table.numbers(frame[list(range(1, width))]), frame.index


def _read_file(path: Path, options: ScoreOptions) -> Comparisons:
    if path.suffix.lower() == ".npz":
        return score_matrices.from_npz(path)
    data = read_packed(path)
    if matrix := read_bee(path, data):
        return score_matrices.from_bee(path, matrix, options)
    table = Table(path, options.encoding, header_with=_HEADER_MARKS, data=data)
    if options.columns or not score_matrices.is_matrix(table):
        return read_list(table, options)
    rows, columns, scores, lines = read_matrix(table, table.filled_width)
    score_matrices.check_row_ids(table, rows, columns, lines)
    return score_matrices.from_table(path, rows, columns, scores, options)
