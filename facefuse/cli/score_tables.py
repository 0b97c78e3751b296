"""What `metrics` and `fuse-scores` print."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.terminal import print_json, print_table, printable, say
from facefuse.metrics.cost import Costs
from facefuse.metrics.rates import FMR_TARGETS
from facefuse.report.difference_cells import difference_cell
from facefuse.report.numbers import percent, rate_of

if TYPE_CHECKING:
    from facefuse.experiment.score_fusion import Fused
    from facefuse.experiment.score_metrics import Measured, MeasuredSystem

_TAR_LABELS = {f"tar_at_{target:g}": f"TAR at FAR {100 * target:g} %" for target in FMR_TARGETS}
_DIFFERENCE_LABELS = {"accuracy": "rank-1", "eer": "EER", **_TAR_LABELS, "min_dcf": "minDCF"}


def print_fused(fused: "Fused", folder: Path, saved: Path | None) -> None:
    """Print the rates of the systems and the methods or, without labels, how many comparisons each method accepts."""
    from facefuse.cli.summaries import print_rates, short_path

    if fused.results is None:
        title = f"Fused {fused.tested:,} comparisons. Rates would need genuine and impostor labels."
        rows = ([name, f"{count:,}", f"{fused.tested - count:,}"] for name, count in fused.accepted.items())
        print_table(title, ["method", "accepted", "rejected"], rows)
        click.echo(printable(f"Wrote {short_path(folder / 'decisions.csv')}, and the fused scores beside it"))
        return
    if fused.trained:
        title = f"Trained on {fused.trained:,} comparisons and tested on {fused.tested:,}; in %"
    else:
        title = f"The saved fuser on {fused.tested:,} comparisons; in %"
    print_rates(title, fused.results)
    click.echo(printable(f"Wrote {short_path(folder / 'results.csv')}, and the fused scores and decisions beside it"))
    if saved:
        click.echo(printable(f"Saved the fuser as {short_path(saved)}"))


def print_metrics_json(systems: Sequence["MeasuredSystem"]) -> None:
    """Print a line of JSON for each system."""
    for system, differences in zip(systems, _corrected(systems), strict=True):
        line: dict[str, Any] = {"file": system.development.file} if len(systems) > 1 else {}
        line |= system.development.figures
        if system.test:
            line["test"] = system.test.figures
        if system.pairing:
            line |= {"reference": systems[0].development.file, "pairing": system.pairing, "differences": differences}
        print_json(line)


def print_metrics(systems: Sequence["MeasuredSystem"], costs: Costs) -> None:
    """Print the figures of each file in a column, and then each system's differences from the first."""
    columns: dict[str, Measured] = {}
    for system in systems:
        if system.test:
            prefix = f"{system.name}, " if len(systems) > 1 else ""
            columns |= {f"{prefix}development": system.development, f"{prefix}test": system.test}
            say(f"development, {system.development.file}: {_sizes(system.development.figures)}")
            say(f"test, {system.test.file}: {_sizes(system.test.figures)}")
        else:
            columns[system.name if len(systems) > 1 else "value"] = system.development
            say(f"{system.development.file}: {_sizes(system.development.figures)}")
    click.echo()
    _print_columns("", "figure", {name: _figures(each.figures) for name, each in columns.items()})
    rates = {name: _rates(each.figures) for name, each in columns.items()}
    if len(systems) == 1:
        _print_columns(f"At the threshold {systems[0].development.figures['threshold']:.9g}", "rate", rates)
    else:
        rates = {name: {"threshold": f"{columns[name].figures['threshold']:.9g}"} | rates[name] for name in columns}
        _print_columns("At each system's threshold", "rate", rates)
        _print_differences(systems)
    drawn = "subjects"
    if not all(each.by_subject for each in columns.values()):
        drawn = "single comparisons where a file has no ids, which understates them if people have several"
    say(
        f"Ranges are 95 % intervals from a bootstrap over {drawn}. The DCF is for a prior of {costs.prior:g}, and "
        f"costs of {costs.cost_fa:g} for a false accept and {costs.cost_fr:g} for a false reject."
    )


def _corrected(systems: Sequence["MeasuredSystem"]) -> list[dict[str, dict[str, float]]]:
    """Each system's differences by figure, with intervals that are widened for the number of systems that have it."""
    families = Counter(name for system in systems for name in system.differences)
    return [
        {name: each.estimate.as_difference(families[name]) for name, each in system.differences.items()}
        for system in systems
    ]


def _print_differences(systems: Sequence["MeasuredSystem"]) -> None:
    columns = {
        system.name: {_DIFFERENCE_LABELS[name]: difference_cell(name, each) for name, each in differences.items()}
        for system, differences in zip(systems, _corrected(systems), strict=True)
        if differences
    }
    of_tests = ", on the test files" if systems[0].test else ""
    _print_columns(f"Each system minus {systems[0].name}{of_tests}; rates in percentage points", "figure", columns)
    for system in systems[1:]:
        say(system.pairing)
    if columns:
        say("A star marks an interval that excludes zero, after widening for the number of systems (Bonferroni).")


def _print_columns(title: str, corner: str, columns: dict[str, dict[str, str]]) -> None:
    """A table with a row for each label that some column fills; or several tables, if they are too many for one."""
    names, labels = list(columns), dict.fromkeys(label for cells in columns.values() for label in cells)
    most = 2 if any(name.endswith("development") for name in names) else 3
    for start in range(0, len(names), most):
        shown = names[start : start + most]
        rows = ([label, *(columns[name].get(label, "") for name in shown)] for label in labels)
        print_table(title, [corner, *shown], (row for row in rows if any(row[1:])))


def _interval(part: dict[str, Any], name: str) -> str:
    """A figure's interval, as a second line of its cell."""
    low, high = part[f"{name}_low"], part[f"{name}_high"]
    if math.isnan(low):
        return ""
    if name.endswith("dcf"):
        return f"\n({low:.4f} to {high:.4f})"
    digits = 2 if high - low > 0.001 else 4
    return f"\n({percent(low, digits)} to {percent(high, digits)})"


def _sizes(part: dict[str, Any]) -> str:
    return f"{part['genuine']:,} genuine and {part['impostor']:,} impostor scores, {part['failed']:,} failed"


def _figures(part: dict[str, Any]) -> dict[str, str]:
    """The figures that need no threshold. A rank rate is empty if the file does not allow it."""
    figures = {
        "EER": f"{100 * part['eer']:.4f} %{_interval(part, 'eer')}",
        "EER on the hull": f"{100 * part['eer_hull']:.4f} %",
    }
    for target in FMR_TARGETS:
        rate = part[f"fnmr_at_{target:g}"]
        text = "too few impostors" if math.isnan(rate) else f"{rate_of(rate, part['genuine'])} %"
        figures[f"FNMR at FMR {100 * target:g} %"] = text
    for name, label in _TAR_LABELS.items():
        figures[label] = "" if math.isnan(part[name]) else f"{percent(part[name], 2)} %{_interval(part, name)}"
    figures["minDCF"] = f"{part['min_dcf']:.4f}{_interval(part, 'min_dcf')}"
    for rank in 1, 5, 10:
        figures[f"rank-{rank}"] = f"{100 * part[f'rank{rank}']:.2f} %" if f"rank{rank}" in part else ""
    for label, key in ("AUC", "auc"), ("d′", "d_prime"), ("Cllr", "cllr"), ("minimum Cllr", "min_cllr"):
        figures[label] = "undefined" if math.isnan(part[key]) else f"{part[key]:.6f}"
    return figures


def _rates(part: dict[str, Any]) -> dict[str, str]:
    """The error rates at the threshold, each with its counts."""
    matches, misses, failed_genuine = part["false_matches"], part["false_non_matches"], part["failed_genuine"]
    counts = {
        "FMR": (matches, part["impostor"]),
        "FNMR": (misses, part["genuine"]),
        "FAR": (matches, part["impostor"] + part["failed"] - failed_genuine),
        "FRR": (misses + failed_genuine, part["genuine"] + failed_genuine),
    }
    rates = {
        label: f"{rate_of(errors / total, total)} % ({errors:,}/{total:,})" for label, (errors, total) in counts.items()
    }
    return rates | {"DCF": f"{part['dcf']:.4f}{_interval(part, 'dcf')}"}
