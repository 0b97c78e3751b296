"""Write a matrix of scores. Workers do this, and start sooner for not importing pandas."""

import csv
from types import SimpleNamespace

import numpy as np

from facefuse.arrays import Bools, Floats, Strings
from facefuse.io.cells import as_text
from facefuse.io.npz import npz_bytes

# Above this many comparisons, our scores are saved as a matrix in NPZ instead of a row each in CSV.
_MOST_ROWS = 200_000


def score_file(
    scores: Floats, compared: Bools, probes: Strings, real: Strings, models: Strings, claimed: Strings
) -> tuple[str, bytes]:
    """A (probes, models) matrix as a file that `read_scores` reads: its extension and its contents."""
    if compared.sum() > _MOST_ROWS:
        arrays = {
            "scores": scores,
            "compared": compared,
            "probe": probes,
            "real": real,
            "model": models,
            "claimed": claimed,
        }
        return ".npz", npz_bytes(arrays)

    # All the scores are formatted in one call, into a template of the ids.
    digits = "%.9g" if scores.dtype == np.float32 else "%r"
    endings = np.array([f",{cells},{digits}\n" for cells in _csv_cells(claimed, models)], object)
    template = "".join(
        cells.join(["", *endings[chosen]]) for cells, chosen in zip(_csv_cells(real, probes), compared, strict=True)
    )
    header = "probe_subject_id,probe_template_id,bio_ref_subject_id,bio_ref_template_id,score\n"
    return ".csv", (header + template % tuple(scores[compared].tolist())).encode()


def _csv_cells(*columns: Strings) -> list[str]:
    """The cells of each row, quoted for CSV and escaped for a % template."""
    lines: list[str] = []
    rows = zip(*(map(as_text, column.tolist()) for column in columns), strict=True)
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return [line.removesuffix("\r\n").replace("%", "%%") for line in lines]
