"""The report's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.config.systems import MEAN
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.metrics.rates import FMR_TARGETS
from facefuse.report.claims import Claim
from facefuse.report.evidence import Evidence, Results
from facefuse.report.numbers import bracketed, percent, rate_of, ratio_label
from facefuse.report.phrases import describe, tree_legend
from facefuse.report.table_files import Table


class _Column(NamedTuple):
    """A rate in the main table, and the two fields of `SubjectCounts` of which it is the quotient."""

    rate: str
    header: str
    counted: str
    trials: str


_COLUMNS = (
    _Column("accuracy", "rank-1 accuracy", "correct", "probes"),
    _Column("eer", "EER", "", "genuine"),
    _Column("far", "achieved FAR", "false_accepts", "impostor"),
    _Column("frr", "achieved FRR", "false_rejects", "genuine"),
)


def methods_table(evidence: Evidence) -> Table:
    """The main table: each method's rates on the probes, beside those expected at its operating point."""
    top, is_trained, rows, records = evidence.top, evidence.study.design.trained, [], []
    for name in evidence.ranking:
        cells, record = [name], dict[str, object](method=name)
        for column in _COLUMNS:
            cell, numbers = _rate_cell(top, name, column)
            cells.append(cell)
            record |= numbers
        fmr, fnmr = top.mean("promised_fmr", name), top.mean("promised_fnmr", name)
        if is_trained:
            cells.append("" if np.isnan(fmr) else f"{rate_of(fmr, top.count('impostor', name))} / {percent(fnmr)}")
        rows.append(cells)
        records.append(record | {"promised_fmr": fmr, "promised_fnmr": fnmr})
    caption = (
        "In %, best first, with 95 % intervals and the counts of one repeat. Rank-1 accuracy is the share of probes "
        "whose best match is the right person. The equal error rate (EER) is at the threshold that makes the two kinds "
        "of error equal on the probes. FAR (impostors accepted) and FRR (genuine claims rejected, failed scans "
        "included) were achieved on the probes at a threshold set beforehand."
    )
    header = ["method", *(column.header for column in _COLUMNS)]
    if is_trained:
        header.append("expected\nFMR / FNMR")
        caption += f" The last column is what the training scans led one to expect there. {tree_legend(evidence.shown)}"
    title = f"{'The chosen' if evidence.config.report.methods else 'All'} methods{evidence.at_top}"
    return Table("methods", title, caption.strip(), header, rows, pd.DataFrame(records), wide=True)


def verification_tables(evidence: Evidence) -> Iterator[Table]:
    """The true accept rate at each FAR that the impostors can resolve, and the detection costs."""
    top, names = evidence.top, evidence.ranking

    def is_known(rate: str) -> bool:
        return not all(np.isnan(top.mean(rate, name)) for name in names)

    targets = [target for target in FMR_TARGETS if is_known(f"tar_at_{target:g}")]
    costs = {rate: header for rate, header in (("dcf", "DCF"), ("min_dcf", "minDCF")) if is_known(rate)}
    if not (targets or costs):
        return
    rows, records = [], []
    for name in names:
        cells, record = [name], dict[str, object](method=name)
        for target in targets:
            tar, fnmr = (top.with_interval(f"{rate}_at_{target:g}", name) for rate in ("tar", "fnmr"))
            text = bracketed(tar.values())
            cells.append(f"{text}\nFNMR {bracketed(fnmr.values())}" if text else "")
            record |= tar | fnmr
        for rate in costs:
            cost = top.with_interval(rate, name)
            cells.append(bracketed(cost.values(), "{:.3f}".format))
            record |= cost
        rows.append(cells)
        records.append(record)
    prior, cost_fa, cost_fr = top.policy.costs
    caption = (
        "With 95 % intervals. The true accept rate (TAR, in %) counts a failed comparison as a reject, and the FNMR "
        f"at the same FMR leaves it out. The detection cost is for a prior of {prior:g} and costs of {cost_fa:g} for a "
        f"false accept and {cost_fr:g} for a false reject, and 1 is no better than a fixed decision. DCF is at the "
        "threshold set beforehand, and minDCF at the best one for the probes."
    )
    header = ["method", *(f"TAR at {100 * target:g} % FAR" for target in targets), *costs.values()]
    title = f"True accepts and detection cost{evidence.at_top}"
    yield Table("verification", title, caption, header, rows, pd.DataFrame(records), wide=True)


def paper_tables(evidence: Evidence) -> Iterator[Table]:
    """The paper's Tables 1 and 2, with this run's numbers."""
    if singles := evidence.among_shown(name for each in evidence.sets for name in (f"{each}-pca", each)):
        caption = "Rank-1 accuracy in %, by PCA alone (-pca) and by PCA+LDA."
        yield _by_ratio(evidence, "table1", "Table 1: each feature set alone", caption, singles, INTACT)

    caption = f"Rank-1 accuracy in %. The row 'mean' averages the single feature sets. {tree_legend(evidence.shown)}"
    methods = [MEAN, *evidence.among_shown(evidence.fusions)]
    yield _by_ratio(evidence, "table2", "Table 2: with and without fusion", caption.strip(), methods, INTACT)


def missing_tables(evidence: Evidence) -> Iterator[Table]:
    """A table for each kind of missing data, which in the paper's experiment is its Table 3."""
    stem, title = (
        ("table3", "Table 3: with missing data") if evidence.judges_claims else ("missing", "With missing data")
    )
    for number, condition in enumerate(evidence.top.conditions[1:], 1):
        caption = f"Rank-1 accuracy in %, {describe(condition, evidence.config.target)}."
        if methods := evidence.among_shown(evidence.top.methods(condition)):
            yield _by_ratio(evidence, stem if number == 1 else f"{stem}-{number}", title, caption, methods, condition)


def claims_table(claims: Sequence[Claim]) -> Table:
    """The verdict on each of the paper's claims."""
    rows = []
    for claim in claims:
        text = f"{claim.text} †" if claim.rests_on_aei else claim.text
        rows.append([text, claim.tree, claim.verdict, claim.evidence])
    return Table(
        "claims",
        "The paper's claims",
        "† rests on our reading of AEI.",
        ["claim", "tree", "verdict", "weakest lead"],
        rows,
        text_columns=4,
    )


def open_set_tables(evidence: Evidence) -> Iterator[Table]:
    """In an open set: how many mated probes each method identifies, and how many non-mated ones it accepts."""
    if not evidence.non_mated > 0:
        return
    keys, top = ("dir", "fpir", "dir_at_0.01", "dir_at_0.1"), evidence.top
    data = pd.DataFrame([{"method": name, **{key: top.mean(key, name) for key in keys}} for name in evidence.ranking])
    caption = (
        "In %. The detection and identification rate (DIR) is the share of mated probes, whose subjects are enrolled, "
        "that are accepted as the right person. The false positive identification rate (FPIR) is the share of the "
        f"{evidence.non_mated:.0f} non-mated probes in a repeat that are accepted as anyone. The first two columns "
        "were achieved on the probes, at a threshold set beforehand for an FPIR of "
        f"{100 * (evidence.config.decision.far or 0.01):g} %. The last two are read from the probes' own curve."
    )
    header = ["method", "achieved DIR", "achieved FPIR", "DIR at 1 % FPIR", "DIR at 10 % FPIR"]
    yield Table(
        "open-set",
        "Open-set identification",
        caption,
        header,
        [[name, *map(percent, rates)] for name, *rates in data.to_numpy()],
        data,
    )


def times_table(evidence: Evidence) -> Table:
    """The seconds that each stage took."""
    seconds: Counter[str] = Counter()
    for results in evidence.by_ratio:
        seconds.update(results.evaluation.seconds)
    order = ("read", "register", "simplify", "render", "extract", "fuse and evaluate")
    rows = [[stage, f"{seconds[stage]:.2f}"] for stage in order if stage in seconds]
    return Table(
        "times",
        "Time in each stage",
        "Summed over the workers, as measured when the work was first done.",
        ["stage", "seconds"],
        rows,
    )


def _rate_cell(results: Results, method: str, column: _Column) -> tuple[str, dict[str, float]]:
    """A rate with its interval and its counts: as text for the page, and as numbers for the CSV file."""
    rate, trials = column.rate, results.count(column.trials, method)
    numbers = results.with_interval(rate, method)

    def shown(share: float) -> str:
        if rate == "far":
            return rate_of(share, trials)
        return percent(share, 2 if rate == "eer" else 1)

    text = bracketed(numbers.values(), shown)
    if column.counted:
        count = results.count(column.counted, method)
        numbers |= {column.counted: count, column.trials: trials}
        text += f"\n{round(count, 1):,g} of {trials:,.0f}"
    return "" if np.isnan(numbers[rate]) else text, numbers


def _by_ratio(
    evidence: Evidence, name: str, title: str, caption: str, methods: Sequence[str], condition: Condition
) -> Table:
    header = ["method", *(ratio_label(results.ratio) for results in evidence.by_ratio)]

    def accuracy(results: Results, method: str) -> float:
        members = evidence.sets if method == MEAN else [method]
        return float(np.mean([results.mean("accuracy", each, condition) for each in members]))

    values = [[method, *(accuracy(results, method) for results in evidence.by_ratio)] for method in methods]
    data = pd.DataFrame(values, columns=header)
    if evidence.top.ratio:
        caption += " Columns are the share of triangles kept."
    return Table(
        name, title, caption, header, [[method, *map(percent, rates)] for method, *rates in data.to_numpy()], data
    )
