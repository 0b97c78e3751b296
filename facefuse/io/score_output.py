"""Write a system's scores. Workers do this, and start sooner for not importing pandas."""

import csv
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints, Strings
from facefuse.io.cells import as_text
from facefuse.io.npz import npz_bytes

# Above this many comparisons, our scores are saved as arrays in NPZ instead of a row each in CSV.
_MOST_ROWS = 200_000


class Side(NamedTuple):
    """The probes, or the models that they are compared with."""

    ids: Strings
    subjects: Strings
    positions: Ints  # for each comparison, which of them it uses


def score_file(scores: Floats, probes: Side, models: Side) -> tuple[str, bytes]:
    """Comparisons in order of probe as a file that `read_scores` reads: its extension and its contents."""
    if len(scores) > _MOST_ROWS:
        ids = {"probe": probes.ids, "real": probes.subjects, "model": models.ids, "claimed": models.subjects}
        return ".npz", npz_bytes(_score_arrays(scores, probes, models) | ids)

    # All the scores are formatted in one call, into a template of the ids.
    digits = "%.9g" if scores.dtype == np.float32 else "%r"
    middles = np.array([f",{cells},{digits}," for cells in _csv_cells(models.subjects, models.ids)], object)
    by_probe = np.split(middles[models.positions], probes.positions.searchsorted(np.arange(1, len(probes.ids))))
    rows = zip(_csv_cells(probes.subjects, probes.ids), by_probe, _csv_cells(probes.ids), strict=True)
    template = "".join(start + f"{key}\n{start}".join(own) + f"{key}\n" for start, own, key in rows if len(own))
    # bob.bio's CMC tools look for the probe under probe_key, or in some versions under probe_template_id.
    header = "probe_subject_id,probe_template_id,bio_ref_subject_id,bio_ref_template_id,score,probe_key\n"
    return ".csv", (header + template % tuple(scores.tolist())).encode()


def _score_arrays(scores: Floats, probes: Side, models: Side) -> dict[str, np.ndarray]:
    """A matrix and its mask; or, where most of it would be empty, a list with each score's row and column."""
    shape, cells = (len(probes.ids), len(models.ids)), (probes.positions, models.positions)
    if 10 * len(scores) < shape[0] * shape[1]:
        return {"scores": scores, "rows": probes.positions, "columns": models.positions}
    matrix, compared = np.full(shape, np.nan, scores.dtype), np.zeros(shape, bool)
    matrix[cells], compared[cells] = scores, True
    return {"scores": matrix, "compared": compared}


def _csv_cells(*columns: Strings) -> list[str]:
    """The cells of each row, quoted for CSV and escaped for a % template."""
    lines: list[str] = []
    rows = zip(*(map(as_text, column.tolist()) for column in columns), strict=True)
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return [line.removesuffix("\r\n").replace("%", "%%") for line in lines]
