"""The HTML page."""

import base64
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import jinja2

import facefuse
from facefuse.experiment.experiment import Experiment
from facefuse.io.yaml_text import yaml_text
from facefuse.report.canvas import Plot
from facefuse.report.claims import TREES, Claim
from facefuse.report.evidence import Evidence
from facefuse.report.numbers import percent, points
from facefuse.report.table_files import Table

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "trimesh", "pandas", "matplotlib")


def render_page(
    experiment: Experiment,
    evidence: Evidence,
    claims: Sequence[Claim],
    tables: Sequence[Table],
    pictures: Mapping[str, tuple[Plot, bytes]],
    failures: Sequence[Sequence[str]],
) -> str:
    """The text of report.html, which holds its own pictures and needs no other file."""
    study, top, best = experiment.study, evidence.top, evidence.ranking[0]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"percent": percent, "base64": lambda data: base64.b64encode(data).decode()}
    return templates.get_template("page.html").render(
        dataset=study.dataset,
        name="synthetic faces" if study.dataset.synthetic else "/".join(Path(study.dataset.origin).parts[-2:]),
        design=study.design,
        first_point=experiment.points[0][0],
        best=best,
        at_top=evidence.at_top,
        headline={rate: (top.mean(rate, best), *top.interval(rate, best)) for rate in ("accuracy", "eer")},
        counts=(top.count("correct", best), top.count("probes", best)),
        lead=_lead(evidence),
        claims=[list(group) for _, group in groupby(claims, lambda claim: claim.text)],
        trees=TREES,
        set_count=len(evidence.sets),
        tables={table.name: table for table in tables},
        pictures=pictures,
        looks=evidence.looks,
        failures=failures,
        config=yaml_text(experiment.config.settings()),
        seed=study.config.protocol.seed,
        data_hash=study.data_hash,
        versions={"facefuse": facefuse.__version__, "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )


def _lead(evidence: Evidence) -> str:
    """Whether the best method's lead over the reference is more than luck, allowing for its having been picked."""
    best, reference = evidence.ranking[0], evidence.reference
    if best == reference:
        return f"No method is more accurate than {reference}, the reference."
    lead = evidence.top.estimate("accuracy", best).minus(evidence.top.estimate("accuracy", reference))
    low, high = lead.interval(len(evidence.methods) - 1)
    verdict = "is clear" if low > 0 else "could be chance"
    interval = f"{points(low)} to {points(high)}"
    return f"Its lead over {reference} is {points(lead.value)} points ({interval}), which {verdict}."
