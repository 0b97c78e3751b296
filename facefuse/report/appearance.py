"""Whether colour and infrared add to shape."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from facefuse.report.difference_cells import difference_cell
from facefuse.report.evidence import Evidence
from facefuse.report.numbers import bracketed, percent
from facefuse.report.table_files import Table

# The rows of the preset `rgbd`, and what each stands for.
_ROWS = {"shape": "shape alone", "appearance": "appearance alone", "best": "both"}
_RATES = {"accuracy": 1, "eer": 2}  # with their decimals


def appearance_tables(evidence: Evidence) -> Iterator[Table]:
    """Shape, appearance and both, with the paired gain of both over shape, if the run has those rows."""
    pictures = evidence.study.scans.pictures
    has_pictures = bool(set(evidence.config.appearance_sets) - set(pictures.absent_sets))
    if not (has_pictures and evidence.study.design.trained and {"shape", "best"} <= set(evidence.methods)):
        return
    top, rows, records = evidence.top, [], []
    for name in (name for name in _ROWS if name in evidence.methods):
        cells, record = [f"{name}\n{_ROWS[name]}"], dict[str, object](method=name)
        for rate, digits in _RATES.items():
            numbers = top.with_interval(rate, name)
            cells.append(bracketed(numbers.values(), partial(percent, digits=digits)))
            record |= numbers
        rows.append(cells)
        records.append(record)
    cells, record = ["best minus shape\npaired"], {"method": "best minus shape"}
    for rate in _RATES:
        gain = top.estimate(rate, "best").minus(top.estimate(rate, "shape")).as_difference()
        cells.append("" if np.isnan(gain["difference"]) else difference_cell(rate, gain))
        record |= {rate: gain["difference"], f"{rate}_low": gain["low"], f"{rate}_high": gain["high"]}
    caption = (
        "In %, with 95 % intervals. Appearance helps if the last row's accuracy is above zero, or its EER below, and a "
        "star marks an interval that excludes zero. Pictures of one session share their light, hair and clothes, which "
        "flatters appearance."
    )
    header, data = ["row", "rank-1 accuracy", "EER"], pd.DataFrame([*records, record])
    yield Table("appearance", f"What the pictures add{evidence.at_top}", caption, header, [*rows, cells], data)


def pictures_sentence(evidence: Evidence) -> str:
    """How many scans lack each picture that the run asks for; empty if it asks for none."""
    scans = evidence.study.scans
    if not evidence.config.appearance_sets:
        return ""
    faces = sum(detection.pose is not None for detection in scans.detections)
    lacking = {"infrared" if kind == "ir" else kind: len(without) for kind, without in scans.pictures.lacking.items()}
    if min(lacking.values()) == faces:
        return f"No scan has a picture in {' or '.join(lacking)}, so every method goes by shape alone."
    counts = " and ".join(f"{count or 'none'} lack{'s' if count < 2 else ''} {word}" for word, count in lacking.items())
    sentence = f"Of the {faces:,} scans with a face, {counts}."
    if not evidence.study.design.trained:
        sentence += " Nobody trains, so shape and appearance are not fused."
    return sentence
