"""Do thresholds deliver the rates that they state, and do intervals cover the truth? Find out by simulation.

    python scripts/calibration.py [--seeds N] [--only WORD] [--methods M ...] [--details]

A study is three feature tables in which people's means are normal with spread `signal`, and their samples have spread
1 about them. Each case runs many studies, from different seeds, through the same code as `facefuse evaluate`.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom

from facefuse.config.loading import load_config
from facefuse.datasets.dataset import Dataset
from facefuse.evaluation.bootstrap import Bootstrap, rate_interval
from facefuse.evaluation.repeat import run_repeat
from facefuse.evaluation.split_run import Samples
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.experiment.planning import Selection, fitted_to, plan_of
from facefuse.protocols.design import Learning, design_of
from facefuse.runtime.workers import Workers

FACTOR, SLACK = 1.5, 0.01  # a rate may be this many times another, plus this much
LEAST_COVERAGE = 0.9
SETS = ("a", "b", "c")
FIGURES = ("accuracy", "eer", "far", "frr", "dcf", "min_dcf", "tar_at_0.01")  # that have intervals


class Case(NamedTuple):
    """A kind of study. `layout` names a fixed protocol that `_lay_out` makes."""

    name: str
    people: int
    samples: int
    columns: int
    signal: float
    protocol: Mapping[str, Any] = {}
    decision: Mapping[str, float] = {}
    layout: str = ""
    repeats: int = 1
    cohort: str | None = None


FAR = {"far": 0.01}
CASES = [
    Case("known people, pure noise", 38, 10, 60, 0.0),
    Case("known people", 38, 10, 60, 0.5),
    Case("known people, FAR 1 %", 38, 10, 60, 0.3, decision=FAR),
    Case("known people, 2 scans train", 30, 6, 40, 0.6, {"train": 2}),
    Case("known people, 3 scans train", 60, 5, 20, 0.8, {"train": 3}, FAR),
    Case("known people, few and wide", 12, 8, 400, 0.25, {"train": 4}),
    Case("known people, costs", 25, 8, 30, 0.5, {"train": 4}, {"prior": 0.2, "cost_fa": 2}),
    Case("known people, attempts of 3", 25, 10, 30, 0.3, {"attempt": 3}),
    Case("known people, sessions", 25, 9, 30, 0.7, {"group": "session"}, layout="sessions"),
    Case("known people, another gallery", 30, 8, 30, 0.7, layout="another gallery"),
    Case("open set", 50, 8, 40, 0.6, {"train": 4, "strangers": 15}, FAR),
    Case("open set, new people", 70, 6, 30, 1.0, {"train_subjects": 30, "strangers": 15, "gallery": 2}, FAR),
    Case("new people, FAR 1 %", 60, 6, 30, 0.8, {"train_subjects": 30}, FAR),
    Case("new people, pure noise", 40, 5, 30, 0.0, {"train_subjects": 20}),
    Case("new people, few and wide", 38, 4, 300, 0.8, {"train_subjects": 12}, FAR),
    Case("new people, many", 140, 5, 50, 0.5, {"train_subjects": 100, "gallery": 3}),
    Case("new people, z-norm", 60, 6, 30, 0.8, {"train_subjects": 30}, FAR, cohort="z"),
    Case("new people, t-norm", 60, 4, 100, 0.6, {"train_subjects": 36}, cohort="t"),
    Case("half of the people new, s-norm", 45, 8, 30, 0.7, layout="half new", cohort="s"),
    Case("half of the people new", 45, 8, 30, 0.7, layout="half new"),
    Case("listed pairs", 45, 5, 30, 0.8, layout="pairs"),
    Case("listed pairs, FAR 1 %", 40, 4, 60, 0.9, decision=FAR, layout="pairs"),
]
INTERVAL_CASES = [
    Case("intervals, one split", 38, 10, 30, 0.4),
    Case("intervals, five splits", 20, 8, 30, 0.5, {"train": 4}, repeats=5),
    Case("intervals, FAR 1 %", 60, 6, 20, 0.6, {"train": 3}, FAR, repeats=2),
    Case("intervals, new people", 50, 5, 20, 0.8, {"train_subjects": 25}, repeats=2),
    Case("intervals, costs", 40, 8, 30, 0.5, {"train": 4}, {"prior": 0.05}),
]


def simulate(case: Case, seed: int, methods: Sequence[str], intervals: bool) -> pd.DataFrame:
    """One study: a row for each method, with its rates and, on request, their intervals."""
    rng = np.random.default_rng([seed, case.people, case.columns])
    labels, place = np.divmod(np.arange(case.people * case.samples), case.samples)
    dataset = Dataset("the study", [f"x{row}" for row in range(len(labels))], [f"p{label:04d}" for label in labels])
    for name in SETS:
        means = case.signal * rng.normal(size=(case.people, case.columns))
        dataset.tables[name] = means[labels] + rng.normal(size=(len(labels), case.columns))
    with tempfile.TemporaryDirectory() as folder:
        protocol = {**case.protocol, **_lay_out(case, dataset, place, rng, Path(folder))}
        settings = {
            "dataset.features": {name: f"{name}.csv" for name in SETS},
            "protocol": protocol | {"repeats": case.repeats, "seed": seed},
            "decision": case.decision,
            "fusion.cohort": case.cohort,
            "methods": list(methods),
            "missing.fractions": [],
        }
        config = load_config("paper", settings)
        design = design_of(config.protocol, dataset, Learning(config.extract.folds))
    plan, samples = (
        fitted_to(design, plan_of(config, Selection()), config),
        Samples(dataset.tables, labels, design.sessions, {}),
    )
    outcomes = [run_repeat(samples, split, plan, n, {}) for n, split in enumerate(design.splits)]

    bootstrap, rows, reference = Bootstrap(case.people, len(outcomes), seed), [], {}
    for test, spec in enumerate(plan.systems):
        rates = pd.DataFrame([outcome.rates[test] for outcome in outcomes])
        row = {"case": case.name, "method": spec.name, **rates.mean()}
        counts = reduce(SubjectCounts.plus, (outcome.counts[test] for outcome in outcomes))
        for name in FIGURES if intervals else ():
            estimate = bootstrap.rate(name, counts, rates[name].to_numpy(), plan.policy.far, plan.policy.costs)
            row[f"{name} low"], row[f"{name} high"] = rate_interval(name, estimate, counts, len(outcomes))
            if reference.setdefault(name, estimate) is not estimate and name in ("accuracy", "eer"):
                gain = estimate.minus(reference[name])
                row[f"{name} gain"] = gain.value
                row[f"{name} gain low"], row[f"{name} gain high"] = gain.interval()
        rows.append(row)
    return pd.DataFrame(rows)


def _lay_out(case: Case, dataset: Dataset, place: np.ndarray, rng: np.random.Generator, folder: Path) -> dict[str, Any]:
    """Give the dataset the columns of a fixed protocol, and return any settings that it needs."""
    person = dataset.labels
    if case.layout == "sessions":
        dataset.columns["session"] = (place // 3).astype(str)
        for table in dataset.tables.values():
            table += 0.5 * rng.normal(size=(len(table), table.shape[1]))[person * case.samples + place // 3]
    elif case.layout == "another gallery":
        dataset.columns["split"] = np.select([place == 0, place < 5], ["gallery", "train"], "probe")
    elif case.layout == "half new":
        known = np.where(place < 4, "train+gallery", "probe")
        new = np.where(place < 4, "gallery", "probe")
        dataset.columns["split"] = np.choose(person % 3, [np.full(len(place), "train"), known, new])
    elif case.layout == "pairs":
        tested = np.flatnonzero(person >= case.people // 2)
        probes, gallery = (side.ravel() for side in np.meshgrid(tested, tested))
        listed = (person[probes] == person[gallery]) | (rng.random(len(probes)) < 0.3)
        ids = np.array(dataset.ids)
        pd.DataFrame({"probe": ids[probes[listed]], "gallery": ids[gallery[listed]]}).to_csv(
            folder / "p.csv", index=False
        )
        return {"pairs": str(folder / "p.csv")}
    return {}


def run_case(
    case: Case, seeds: Iterable[int], methods: Sequence[str], workers: Workers, intervals: bool
) -> pd.DataFrame:
    """The rows of all the case's studies."""
    tasks = [partial(simulate, case, seed, methods, intervals) for seed in seeds]
    return pd.concat(table for _, table in sorted(workers.map(case.name, tasks, len(tasks)), key=lambda done: done[0]))


def calibration(case: Case, studies: pd.DataFrame) -> pd.DataFrame:
    """For each method and rate: the stated and the achieved mean, and the share of the allowed gap that is used."""
    means, rows = studies.drop(columns="case").groupby("method", sort=False).mean(), []
    for method, mean in means.iterrows():
        checks = [("FMR", mean["promised_fmr"], mean["fmr"], True), ("FNMR", mean["promised_fnmr"], mean["fnmr"], True)]
        if "far" in case.decision and not np.isnan(mean["eer"]):
            checks.append(("FMR target", case.decision["far"], mean["fmr"], False))
            if "fpir" in mean:
                checks.append(("FPIR target", case.decision["far"], mean["fpir"], False))
        for rate, stated, achieved, both_ways in checks:
            low, high = sorted((stated, achieved)) if both_ways else (stated, achieved)
            rows.append([method, rate, stated, achieved, (high - low) / ((FACTOR - 1) * low + SLACK)])
    return pd.DataFrame(rows, columns=["method", "rate", "stated", "achieved", "used"])


def coverage(studies: pd.DataFrame) -> pd.DataFrame:
    """For each method and kind of interval: how often it held the truth, which is the mean over all the studies."""
    rows = []
    for method, own in studies.groupby("method", sort=False):
        for figure in (column.removesuffix(" low") for column in own if column.endswith(" low")):
            truth = own[figure].mean()
            if not np.isnan(truth):
                held = int(((own[f"{figure} low"] <= truth + 1e-9) & (truth - 1e-9 <= own[f"{figure} high"])).sum())
                rows.append([method, figure, held / len(own), binom.cdf(held, len(own), LEAST_COVERAGE)])
    table = pd.DataFrame(rows, columns=["method", "figure", "covered", "p"])
    return table.assign(too_low=table["p"] < 0.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=30, help="studies in each case; five times as many for intervals")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the cases with this in their name")
    parser.add_argument("--methods", nargs="+", default=["all"])
    parser.add_argument("--details", action="store_true", help="print a row for each method")
    parser.add_argument("-j", "--jobs", type=int)
    options, failures = parser.parse_args(), 0

    def seeds(times: int) -> range:
        return range(options.first_seed, options.first_seed + times * options.seeds)

    with Workers(options.jobs) as workers:
        print("| case | size, signal | `dt` FMR | `dt` FNMR | the worst of any method | allowance used |")
        print("| --- | --- | --- | --- | --- | --: |")
        for case in (case for case in CASES if options.only in case.name):
            table = calibration(case, run_case(case, seeds(1), options.methods, workers, intervals=False))
            table["shown"] = [f"{100 * row.stated:.1f} → {100 * row.achieved:.1f}" for row in table.itertuples()]
            worst, tree = (
                table.loc[table["used"].idxmax()],
                table[table["method"] == "dt"]["shown"].tolist() or ["", ""],
            )
            size = f"{case.people} × {case.samples} × {case.columns}, {case.signal:g}"
            worst_case = f"`{worst.method}` {worst.rate} {worst.shown}"
            print(f"| {case.name} | {size} | {tree[0]} | {tree[1]} | {worst_case} | {worst.used:.0%} |", flush=True)
            failures += _report(table.drop(columns="shown"), table["used"] > 1, options.details)

        shown = [*FIGURES, "accuracy gain", "eer gain"]
        print(f"\n| case | {' | '.join(shown)} |\n| --- |" + " --: |" * len(shown))
        for case in (case for case in INTERVAL_CASES if options.only in case.name):
            table = coverage(run_case(case, seeds(5), options.methods, workers, intervals=True))
            covered = table.groupby("figure")["covered"].agg(["mean", "min"]) * 100
            figures = covered.loc[shown].to_numpy()
            print(f"| {case.name} |", *(f"{mean:.0f} ({least:.0f}) |" for mean, least in figures), flush=True)
            failures += _report(table, table["too_low"], options.details)
    return 1 if failures else 0


def _report(table: pd.DataFrame, failed: pd.Series, details: bool) -> int:
    if details or failed.any():
        print((table if details else table[failed]).round(4).to_string(index=False), file=sys.stderr)
    return int(failed.sum())


if __name__ == "__main__":
    sys.exit(main())
