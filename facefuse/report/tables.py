"""The report's tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
    scan: int
    person: int
    times: int


def methods_table(evidence: Evidence) -> Table:
    top, rows, data = evidence.top, [], []
    for name in evidence.ranking:
        record: dict[str, object] = {"method": name}
        cells = [name]
        for rate, errors, trials in (
            ("accuracy", "correct", "probes"),
            ("eer", "", "genuine"),
            ("far", "false_accepts", "impostor"),
            ("frr", "false_rejects", "genuine"),
        ):
            value, (low, high), total = top.mean(rate, name), top.interval(rate, name), top.count(trials, name)
            shown = [
                rate_of(each, total) if rate == "far" else percent(each, 1 + (rate == "eer"))
                for each in (value, low, high)
            ]
            counted = f"\n{round(top.count(errors, name), 1):,g} of {total:,.0f}" if errors else ""
            cells.append("" if np.isnan(value) else "{} ({}–{})".format(*shown) + counted)
            record |= {rate: value, f"{rate}_low": low, f"{rate}_high": high} | (
                {errors: top.count(errors, name), trials: total} if errors else {}
            )
        promised = {key: top.mean(key, name) for key in ("promised_fmr", "promised_fnmr")}
        fmr, fnmr = promised.values()
        rows.append([*cells, f"{rate_of(fmr, top.count('impostor', name))} / {percent(fnmr)}"])
        data.append(record | promised)
    caption = (
        "In %, best first, with 95 % intervals from a bootstrap over subjects; where there are few or no errors, "
        "the interval reaches the bound for none. Counts are means for one repeat. FAR and FRR are at a threshold "
        f"fixed beforehand, which promised the rates in the last column. {tree_legend(evidence.methods)}"
    )
    header = ["method", "accuracy", "EER", "FAR", "FRR", "promised FMR / FNMR"]
    return Table("methods", f"All methods{evidence.at_top}", caption.strip(), header, rows, pd.DataFrame(data))


def paper_tables(evidence: Evidence) -> Iterator[Table]:
    sets = evidence.sets
    singles = [name for each in sets for name in (f"{each}-pca", each) if name in evidence.methods]
    yield _by_ratio(
        evidence,
        "table1",
        "Table 1: each set alone",
        "Accuracy in %, by PCA alone (-pca) and by PCA+LDA.",
        singles,
        INTACT,
    )
    caption = f"Accuracy in %. The row 'mean' averages the single sets. {tree_legend(evidence.methods)}"
    yield _by_ratio(
        evidence, "table2", "Table 2: with and without fusion", caption.strip(), ["mean", *evidence.fusions], INTACT
    )
    for number, condition in enumerate(evidence.top.conditions[1:]):
        name, methods = "table3" + f"-{number + 1}" * bool(number), evidence.top.methods(condition)
        yield _by_ratio(
            evidence,
            name,
            "Table 3: with missing data",
            f"Accuracy in %, {describe(condition, evidence.config.target)}.",
            methods,
            condition,
        )


def claims_table(claims: Sequence[Claim]) -> Table:
    rows = [[claim.text + " †" * claim.rests_on_aei, claim.tree, claim.verdict, claim.evidence] for claim in claims]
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
    scans = [scan for scan in np.argsort(-times, kind="stable")[:count].tolist() if times[scan]]
    return [
        Confusion(scan, Counter(taken[taken[:, scan] >= 0, scan].tolist()).most_common(1)[0][0], int(times[scan]))
        for scan in scans
    ]


def confusions_table(evidence: Evidence, confusions: Sequence[Confusion]) -> Table:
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
    caption = f"By {evidence.ranking[0]}{evidence.at_top}." + " It made no mistake on a scan with a face." * (not rows)
    return Table(
        "confusions",
        "The probes most often confused",
        caption,
        ["probe", "subject", "taken for", "wrong"],
        rows,
        text_columns=3,
    )


def breakdown_tables(evidence: Evidence) -> Iterator[Table]:
    top, methods = evidence.top, list(dict.fromkeys([evidence.ranking[0], evidence.reference, *evidence.fusions[-3:]]))
    parts = [
        part | {"method": name}
        for repeat in top.evaluation.breakdowns
        for name in methods
        for part in repeat[top.index[INTACT, name]]
    ]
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
            f"Accuracy by {column}{evidence.at_top}",
            "In %. breakdown.csv has every method and rate.",
            [column, "probes", *methods],
            rows,
            means.reset_index(),
        )


def open_set_table(evidence: Evidence) -> Table:
    keys, top = ("dir", "fpir", "dir_at_0.01", "dir_at_0.1"), evidence.top
    data = pd.DataFrame([{"method": name, **{key: top.mean(key, name) for key in keys}} for name in evidence.ranking])
    caption = (
        f"In %, with {evidence.non_mated:.0f} probes of strangers in a repeat. "
        "The first two columns are at a threshold set beforehand to name "
        f"{100 * (evidence.config.decision.far or 0.01):g} % of strangers."
    )
    header = ["method", "named rightly", "strangers named", "named at 1 % alarms", "named at 10 % alarms"]
    return Table(
        "open-set",
        "Open-set identification",
        caption,
        header,
        [[name, *map(percent, rates)] for name, *rates in data.to_numpy()],
        data,
    )


def times_table(evidence: Evidence) -> Table:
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


def _by_ratio(
    evidence: Evidence, name: str, title: str, caption: str, methods: Sequence[str], condition: Condition
) -> Table:
    header = ["method", *(ratio_label(results.ratio) for results in evidence.by_ratio)]

    def accuracy(results: Results, method: str) -> float:
        members = evidence.sets if method == "mean" else [method]
        return float(np.mean([results.mean("accuracy", each, condition) for each in members]))

    values = [[method, *(accuracy(results, method) for results in evidence.by_ratio)] for method in methods]
    data = pd.DataFrame(values, columns=header)
    caption += " Columns are the share of triangles kept." * bool(evidence.top.ratio)
    return Table(
        name, title, caption, header, [[method, *map(percent, rates)] for method, *rates in data.to_numpy()], data
    )
