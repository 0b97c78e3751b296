"""The report's running text: the best method's lead, and a paragraph for a paper's methods section."""

from collections.abc import Iterator, Sequence

import numpy as np

import facefuse
from facefuse.config.systems import fusion_systems
from facefuse.evaluation.bootstrap import DRAWS
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS
from facefuse.fusion.specification import FACE_MODEL
from facefuse.geometry import hog
from facefuse.metrics.calibration import Policy
from facefuse.report.appearance import pictures_sentence
from facefuse.report.comparisons import differences_at_top
from facefuse.report.difference_cells import difference_cell
from facefuse.report.evidence import Evidence
from facefuse.report.phrases import describe

_MOST_NAMED = 12


def lead_sentence(evidence: Evidence) -> str:
    """Whether the best method's lead over the reference is more than luck, allowing for its having been picked."""
    best, reference = evidence.ranking[0], evidence.reference
    if len(evidence.methods) == 1:
        return ""
    if best == reference:
        return f"No method here is more accurate than {reference}, the reference."
    sentences, differences = [], differences_at_top(evidence)
    for _, row in differences[differences["method"] == best].iterrows():
        value, span = difference_cell(row.metric, row).replace(" *", "").split("\n")
        verdict = "could be chance"
        if row.significant:
            verdict = "is clearly better" if (row.difference > 0) == (row.metric == "accuracy") else "is clearly worse"
        if row.metric == "accuracy":
            start = f"The lead of {best} over {reference}, the reference, is {value} points of rank-1 accuracy"
        else:
            start = f"Its EER differs from that of {reference} by {value} points"
        sentences.append(f"{start} {span}, which {verdict}.")
    return " ".join(sentences)


def methods_paragraph(evidence: Evidence, failures: int) -> str:
    """The data, the settings, the protocol and the statistics, as a paper would state them."""
    sentences = [
        *_data(evidence, failures),
        *_features(evidence),
        *_methods(evidence),
        *_protocol(evidence),
        f"Rates are means over the splits, with 95 % intervals from {DRAWS:,} bootstrap draws of people and splits.",
    ]
    if len(evidence.methods) > 1:
        sentences.append("Differences between methods are paired, with Bonferroni's correction.")
    return " ".join(sentences)


def _data(evidence: Evidence, failures: int) -> Iterator[str]:
    dataset, config = evidence.study.dataset, evidence.config
    what = "face scans" if dataset.sources else "samples"
    who = "synthetic people" if dataset.synthetic else "people"
    yield f"We used facefuse {facefuse.__version__} on {len(dataset.ids):,} {what} of {len(dataset.people):,} {who}."
    if not dataset.sources:
        return
    if config.preprocess.find_face:
        yield f"Each face was registered to a mean face, and cropped at {config.preprocess.crop_mm:g} mm from the nose."
    if failures:
        yield f"No face was found in {failures:,}; such a probe is an error in accuracy and FRR, and is not in the EER."
    if pictures := pictures_sentence(evidence):
        yield pictures
    ratios = [f"{results.ratio:g}" for results in evidence.by_ratio]
    if ratios != ["100"]:
        yield f"Meshes kept {_listed(ratios)} % of their triangles, by quadric edge collapse."


def _features(evidence: Evidence) -> Iterator[str]:
    config, sets = evidence.config, evidence.sets
    tables = [name for name in sets if name in config.dataset.features]
    images = [name for name in sets if name in config.images and name not in tables]
    kinds = []
    if images:
        kinds.append(f"{_named('image', images)} (pixels of {config.render.pixel_mm:g} mm)")
    if descriptors := [name for name in sets if name in config.descriptors]:
        kinds.append(_named("descriptor", descriptors))
    if FACE_MODEL in sets:
        kinds.append("the coefficients of the built-in face model")
    if tables:
        kinds.append(_named("table", tables))
    yield f"The features were {', and '.join(kinds)}."
    reduced = [name for name in sets if name not in (*BUILT_IN_DESCRIPTORS, *config.extract.skip)]
    if reduced and evidence.study.design.trained:
        yield (
            f"PCA+LDA reduced {'each set' if reduced == sets else _listed(reduced)}, with at most "
            f"{config.extract.components} principal components and a shrinkage of {config.extract.shrinkage:g}."
        )
    if any(name in hog.SETS for name in descriptors) and evidence.study.design.trained:
        yield "Histograms of oriented gradients were compared by their cosine, after within-class normalization."


def _methods(evidence: Evidence) -> Iterator[str]:
    config = evidence.config
    fusions = evidence.among_shown(evidence.fusions)
    if fusions and evidence.study.design.trained:
        written = {spec.name: text for text in config.methods if "=" in text for spec in fusion_systems(config, [text])}
        names = [f"{name} ({written[name].partition('=')[2].strip()})" if name in written else name for name in fusions]
        yield f"We tested {_named('fusion method', names)}, with {evidence.reference} as the reference."
    if config.fusion.cohort:
        yield f"Scores were {config.fusion.cohort}-normalized by a cohort of people who were not tested."


def _protocol(evidence: Evidence) -> Iterator[str]:
    design, config, top = evidence.study.design, evidence.config, evidence.top
    yield f"The protocol was as follows. {design.description}"
    genuine, impostor = (top.mean(kind, evidence.reference) for kind in ("genuine", "impostor"))
    each = f"Each of the {len(design.splits)} splits" if len(design.splits) > 1 else "The split"
    yield f"{each} gave {genuine:,.0f} genuine and {impostor:,.0f} impostor comparisons (seed {config.protocol.seed})."
    if design.trained:
        yield f"Thresholds were set {_rule(top.policy)}, on cross-validated scores of the training data."
    elif not np.isnan(top.mean("threshold", evidence.ranking[0])):
        yield "The threshold came from the face model's built-in calibration."
    for condition in top.conditions[1:]:
        yield f"The test was repeated {describe(condition, config.target)}."


def _rule(policy: Policy) -> str:
    if policy.far:
        return f"for an FMR of {100 * policy.far:g} %"
    if policy != Policy():
        prior, cost_fa, cost_fr = policy.costs
        return f"for the least cost (prior {prior:g}, false accept {cost_fa:g}, false reject {cost_fr:g})"
    return "at the equal-error point"


def _named(kind: str, names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{len(names)} {kind}s"
    return f"the {kind}{'s' if len(names) > 1 else ''} {_listed(names)}"


def _listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
