"""The HTML page."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import facefuse
from facefuse.experiment.experiment import Experiment
from facefuse.io.yaml_text import yaml_text
from facefuse.report.appearance import pictures_sentence
from facefuse.report.claims import TREES, Claim
from facefuse.report.evidence import Evidence
from facefuse.report.prose import lead_sentence
from facefuse.report.sections import Section
from facefuse.report.table_files import Table
from facefuse.report.templates import fill_template

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "trimesh", "pandas", "matplotlib")


class Contents(NamedTuple):
    """What the page shows, beyond what it reads from the evidence."""

    sections: Sequence[Section]
    claims: Sequence[Claim]
    paragraph: str
    times: Table
    failures: Sequence[Sequence[str]]
    files: Mapping[str, bytes]  # the report's other files, which have its pictures


def render_page(experiment: Experiment, evidence: Evidence, contents: Contents) -> str:
    """The text of report.html, which holds its own pictures and needs no other file."""
    study, top, best = experiment.study, evidence.top, evidence.ranking[0]
    return fill_template(
        "page.html",
        dataset=study.dataset,
        name="synthetic faces" if study.dataset.synthetic else "/".join(Path(study.dataset.origin).parts[-2:]),
        design=study.design,
        first_point=experiment.points[0][0],
        best=best,
        at_top=evidence.at_top,
        headline={rate: (top.mean(rate, best), *top.interval(rate, best)) for rate in ("accuracy", "eer")},
        counts=(top.count("correct", best), top.count("probes", best)),
        pictures=pictures_sentence(evidence),
        lead=lead_sentence(evidence),
        claims=[list(group) for _, group in groupby(contents.claims, lambda claim: claim.text)],
        trees=TREES,
        contents=contents,
        looks=evidence.looks,
        config=yaml_text(experiment.config.settings()),
        seed=study.config.protocol.seed,
        data_hash=study.data_hash,
        versions={"facefuse": facefuse.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
