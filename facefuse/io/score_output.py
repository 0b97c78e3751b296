"""Write a system's scores. Workers do this, and start sooner for not importing pandas."""

import csv
from functools import lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.io.cells import as_text
from facefuse.io.npz import npz_parts

# Above this many comparisons, our scores are saved as arrays in NPZ instead of a row each in CSV.
_MOST_ROWS = 200_000


class Side(NamedTuple):
    """The probes, or the models that they are compared with."""

    ids: Strings
    subjects: Strings


# A file's extension, and its contents in parts, which may share the memory of the scores.
ScoreFileParts = tuple[str, list[bytes | memoryview]]


def matrix_file(scores: Floats, probes: Side, models: Side) -> ScoreFileParts:
    """(probes, models) scores as a file that `read_scores` reads."""
    if scores.size > _MOST_ROWS:
        return _npz({"scores": scores, "compared": np.ones(scores.shape, bool)}, probes, models)
    rows, columns = np.indices(scores.shape).reshape(2, -1)
    return score_file(scores.ravel(), probes, models, rows, columns)


def score_file(scores: Floats, probes: Side, models: Side, rows: Ints, columns: Ints) -> ScoreFileParts:
    """The same for a list of scores in order of probe, with the probe and the model of each."""
    shape = len(probes.ids), len(models.ids)
    if len(scores) <= _MOST_ROWS:
        return ".csv", [_csv(scores, probes, models, rows, columns)]
    if 3 * len(scores) < shape[0] * shape[1]:  # a matrix would be larger
        return _npz({"scores": scores, "rows": rows, "columns": columns}, probes, models)
    matrix, compared = np.full(shape, np.nan, scores.dtype), np.zeros(shape, bool)
    matrix[rows, columns], compared[rows, columns] = scores, True
    return _npz({"scores": matrix, "compared": compared}, probes, models)


def _npz(arrays: dict[str, np.ndarray], probes: Side, models: Side) -> ScoreFileParts:
    ids = {"probe": probes.ids, "real": probes.subjects, "model": models.ids, "claimed": models.subjects}
    return ".npz", npz_parts(arrays | ids)


def _csv(scores: Floats, probes: Side, models: Side, rows: Ints, columns: Ints) -> bytes:
    # All the scores are formatted in one call, into a template of the ids.
    digits = "%.9g" if scores.dtype == np.float32 else "%r"
    middles = np.array([f",{cells},{digits}," for cells in _csv_cells(models.subjects, models.ids)], object)
    by_probe = np.split(middles[columns], rows.searchsorted(np.arange(1, len(probes.ids))))
    lines = zip(_csv_cells(probes.subjects, probes.ids), by_probe, _csv_cells(probes.ids), strict=True)
    template = "".join(start + f"{key}\n{start}".join(own) + f"{key}\n" for start, own, key in lines if len(own))
    # bob.bio's CMC tools look for the probe under probe_key, or in some versions under probe_template_id.
    header = "probe_subject_id,probe_template_id,bio_ref_subject_id,bio_ref_template_id,score,probe_key\n"
    return (header + template % tuple(scores.tolist())).encode()


def _csv_cells(*columns: Strings) -> list[str]:
    """The cells of each row, quoted for CSV and escaped for a % template."""
    return _quoted(tuple(zip(*(column.tolist() for column in columns), strict=True)))


@lru_cache(8)  # every system of a split has the same ids
def _quoted(rows: tuple[tuple[str, ...], ...]) -> list[str]:
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(as_text, row) for row in rows)
    return [line.removesuffix("\r\n").replace("%", "%%") for line in lines]
