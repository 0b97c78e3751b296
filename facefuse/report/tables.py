"""The report's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.evaluation.missing import INTACT, Condition
from facefuse.report.claims import Claim
from facefuse.report.evidence import Evidence, Results
from facefuse.report.numbers import percent, rate_of, ratio_label
from facefuse.report.phrases import describe, tree_legend
from facefuse.report.table_files import Table


class Confusion(NamedTuple):
    """A probe, the person whom it was most often taken for, and the number of repeats in which it was wrong."""

    scan: int
    person: int
    times: int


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
    top, rows, records = evidence.top, [], []
    for name in evidence.ranking:
        cells, record = [name], dict[str, object](method=name)
        for column in _COLUMNS:
            cell, numbers = _rate_cell(top, name, column)
            cells.append(cell)
            record |= numbers
        fmr, fnmr = top.mean("promised_fmr", name), top.mean("promised_fnmr", name)
        rows.append([*cells, f"{rate_of(fmr, top.count('impostor', name))} / {percent(fnmr)}"])
        records.append(record | {"promised_fmr": fmr, "promised_fnmr": fnmr})
    caption = (
        "In %, best first. Rank-1 accuracy is the share of probes whose best match is the right person. The equal "
        "error rate (EER) is at the threshold that makes the two kinds of error equal on the probes. The other columns "
        "are at the operating point, a threshold set beforehand on the training scans. FAR (impostors accepted) and "
        "FRR (genuine claims rejected, failed scans included) were achieved there on the probes. The last column is "
        "what the training scans led one to expect of them (promised_fmr and promised_fnmr in the CSV files). "
        "In brackets are 95 % intervals from a bootstrap over subjects; with few or no errors, an interval reaches "
        f"the bound for none. Counts are means for one repeat. {tree_legend(evidence.methods)}"
    )
    header = ["method", *(column.header for column in _COLUMNS), "expected FMR / FNMR"]
    return Table("methods", f"All methods{evidence.at_top}", caption.strip(), header, rows, pd.DataFrame(records))


def paper_tables(evidence: Evidence) -> Iterator[Table]:
    """The paper's Tables 1 to 3, with this run's numbers. There is a Table 3 for each kind of missing data."""
    singles: list[str] = []
    for feature_set in evidence.sets:
        singles += (name for name in (f"{feature_set}-pca", feature_set) if name in evidence.methods)
    caption = "Rank-1 accuracy in %, by PCA alone (-pca) and by PCA+LDA."
    yield _by_ratio(evidence, "table1", "Table 1: each feature set alone", caption, singles, INTACT)

    caption = f"Rank-1 accuracy in %. The row 'mean' averages the single feature sets. {tree_legend(evidence.methods)}"
    methods = ["mean", *evidence.fusions]
    yield _by_ratio(evidence, "table2", "Table 2: with and without fusion", caption.strip(), methods, INTACT)

    for number, condition in enumerate(evidence.top.conditions[1:], 1):
        name = "table3" if number == 1 else f"table3-{number}"
        caption = f"Rank-1 accuracy in %, {describe(condition, evidence.config.target)}."
        methods = evidence.top.methods(condition)
        yield _by_ratio(evidence, name, "Table 3: with missing data", caption, methods, condition)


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


def most_confused(evidence: Evidence, count: int = 8) -> list[Confusion]:
    """The probes that the best method got wrong most often, each with the person whom it was most often taken for."""
    taken = evidence.top.evaluation.confusions[:, evidence.top.index[INTACT, evidence.ranking[0]]]
    times = (taken >= 0).sum(axis=0)
    confusions = []
    for scan in np.argsort(-times, kind="stable")[:count].tolist():
        if times[scan]:
            people = Counter(person for person in taken[:, scan].tolist() if person >= 0)
            confusions.append(Confusion(scan, people.most_common(1)[0][0], int(times[scan])))
    return confusions


def confusions_table(evidence: Evidence, confusions: Sequence[Confusion]) -> Table:
    """The probes of `most_confused`, by name."""
    dataset, splits = evidence.study.dataset, evidence.study.design.splits
    rows = [
        [
            dataset.ids[scan],
            dataset.subjects[scan],
            dataset.people[person],
            f"{times} of {sum(scan in split.probes for split in splits)}",
        ]
        for scan, person, times in confusions
    ]
    caption = f"By {evidence.ranking[0]}{evidence.at_top}."
    if not rows:
        caption += " It made no mistake on a scan with a face."
    return Table(
        "confusions",
        "The probes most often confused",
        caption,
        ["probe", "subject", "taken for", "wrong"],
        rows,
        text_columns=3,
    )


def breakdown_tables(evidence: Evidence) -> Iterator[Table]:
    """The accuracy of the main methods for each value of each column in `protocol.by`."""
    top, methods = evidence.top, list(dict.fromkeys([evidence.ranking[0], evidence.reference, *evidence.fusions[-3:]]))
    parts: list[dict[str, object]] = []
    for repeat, name in product(top.evaluation.breakdowns, methods):
        parts += (part | {"method": name} for part in repeat[top.index[INTACT, name]])
    for number, column in enumerate(evidence.study.design.breakdown, 1):
        means = (
            pd.DataFrame(part for part in parts if part["column"] == column)
            .groupby(["value", "method"])[["accuracy", "probes"]]
            .mean()
        )
        rows = [
            [value, f"{part['probes'].iloc[0]:.0f}", *(percent(part["accuracy"][value, name]) for name in methods)]
            for value, part in means.groupby("value")
        ]
        yield Table(
            f"breakdown-{number}",
            f"Rank-1 accuracy by {column}{evidence.at_top}",
            "In %. breakdown.csv has every method and rate.",
            [column, "probes", *methods],
            rows,
            means.reset_index(),
        )


def open_set_table(evidence: Evidence) -> Table:
    """How many mated probes each method identifies, and how many non-mated ones it accepts."""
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
    return Table(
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
    value = results.mean(rate, method)
    low, high = results.interval(rate, method)
    numbers = {rate: value, f"{rate}_low": low, f"{rate}_high": high}

    def shown(share: float) -> str:
        if rate == "far":
            return rate_of(share, trials)
        return percent(share, 2 if rate == "eer" else 1)

    text = f"{shown(value)} ({shown(low)}–{shown(high)})"
    if column.counted:
        count = results.count(column.counted, method)
        numbers |= {column.counted: count, column.trials: trials}
        text += f"\n{round(count, 1):,g} of {trials:,.0f}"
    return "" if np.isnan(value) else text, numbers


def _by_ratio(
    evidence: Evidence, name: str, title: str, caption: str, methods: Sequence[str], condition: Condition
) -> Table:
    header = ["method", *(ratio_label(results.ratio) for results in evidence.by_ratio)]

    def accuracy(results: Results, method: str) -> float:
        members = evidence.sets if method == "mean" else [method]
        return float(np.mean([results.mean("accuracy", each, condition) for each in members]))

    values = [[method, *(accuracy(results, method) for results in evidence.by_ratio)] for method in methods]
    data = pd.DataFrame(values, columns=header)
    if evidence.top.ratio:
        caption += " Columns are the share of triangles kept."
    return Table(
        name, title, caption, header, [[method, *map(percent, rates)] for method, *rates in data.to_numpy()], data
    )
