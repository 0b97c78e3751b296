"""Which tables and figures a study's report has, and in what order."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from facefuse.experiment.experiment import Experiment
from facefuse.report import chart_selection, tables
from facefuse.report.appearance import appearance_tables
from facefuse.report.canvas import Plot
from facefuse.report.claims import Claim
from facefuse.report.comparisons import comparisons_tables
from facefuse.report.evidence import Evidence
from facefuse.report.face_selection import Faces
from facefuse.report.groups import group_tables
from facefuse.report.hard_cases import hard_case_parts
from facefuse.report.quality import quality_parts
from facefuse.report.table_files import Table

_TREE_NOTE = (
    "Level j holds component j of each feature set. Its winner, the node that the paper's criterion (MCC) rates "
    "highest, is one set's component (original), a weighted sum (parallel) or several components side by side (serial)."
)
_FACES_NOTE = "This section shows the faces of people in the dataset. Check its terms before you share the page."


class Section(NamedTuple):
    """A part of the page with a link of its own. The parts of a folded one show only when the reader asks."""

    anchor: str
    title: str
    parts: list[Table | Plot]
    note: str = ""
    folded: bool = False


def sections_of(
    experiment: Experiment, evidence: Evidence, claims: list[Claim], results: pd.DataFrame
) -> list[Section]:
    """The sections whose subject the study has. `results` is the table of results.csv."""
    dataset = evidence.study.dataset
    faces = Faces(evidence) if dataset.sources else None
    faces_note = _FACES_NOTE if faces and not dataset.synthetic else ""
    sections = [
        Section("claims", "The paper's claims", [tables.claims_table(claims)] if claims else []),
        Section("appearance", "Shape and appearance", [*appearance_tables(evidence)]),
        Section("sweep", "The sweep", [*chart_selection.sweep_plots(evidence, results, [*experiment.config.sweep])]),
        Section("methods", "The methods", [*_method_parts(evidence)]),
        Section(
            "curves", "Error rates", [*tables.verification_tables(evidence), *chart_selection.curve_plots(evidence)]
        ),
        Section("open-set", "Open set", [*tables.open_set_tables(evidence), *chart_selection.open_set_plots(evidence)]),
        Section("groups", "Groups", [*group_tables(evidence)]),
        Section("who-fails", "Who fails", [*hard_case_parts(evidence, faces)], faces_note),
        Section("quality", "Quality", [*quality_parts(evidence)]),
        Section(
            "missing", "Missing data", [*tables.missing_tables(evidence), *chart_selection.missing_plots(evidence)]
        ),
        Section("tree", "The fitted tree", [*chart_selection.tree_plots(evidence)], _TREE_NOTE, folded=True),
        Section("scans", "The scans", [*faces.plots()] if faces else [], faces_note, folded=True),
    ]
    return [section for section in sections if section.parts]


def _method_parts(evidence: Evidence) -> Iterable[Table | Plot]:
    yield tables.methods_table(evidence)
    yield chart_selection.methods_plot(evidence)
    yield from comparisons_tables(evidence)
    if evidence.judges_claims:
        yield from tables.paper_tables(evidence)
    yield from chart_selection.ratio_plots(evidence)
