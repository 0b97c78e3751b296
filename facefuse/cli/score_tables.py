"""What `metrics` and `fuse-scores` print."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.terminal import print_table, printable, say
from facefuse.metrics.rates import FMR_TARGETS
from facefuse.report.numbers import rate_of

if TYPE_CHECKING:
    from facefuse.experiment.score_fusion import Fused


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


def print_metrics(summary: dict[str, Any], name: str, test_name: str) -> None:
    """Print the figures of a score file and, if `summary` has a `test`, those of the test file beside them."""
    if "test" in summary:
        parts = {"development": summary, "test": summary["test"]}
        say(f"development, {name}: {_sizes(summary)}")
        say(f"test, {test_name}: {_sizes(summary['test'])}\n")
    else:
        parts = {"value": summary}
        say(f"{name}: {_sizes(summary)}\n")
    figures = [_figures(part) for part in parts.values()]
    rows = [[label, *(each[label] for each in figures)] for label in figures[0]]
    print_table("", ["figure", *parts], (row for row in rows if any(row[1:])))
    title = f"At the threshold {summary['threshold']:.9g}"
    rates = [_rates(part) for part in parts.values()]
    print_table(title, ["rate", *parts], ([label, *(each[label] for each in rates)] for label in rates[0]))


def _sizes(part: dict[str, Any]) -> str:
    return f"{part['genuine']:,} genuine and {part['impostor']:,} impostor scores, {part['failed']:,} failed"


def _figures(part: dict[str, Any]) -> dict[str, str]:
    """The figures that need no threshold. A rank rate is empty if the file does not allow it."""
    figures = {"EER": f"{100 * part['eer']:.4f} %", "EER on the hull": f"{100 * part['eer_hull']:.4f} %"}
    for target in FMR_TARGETS:
        rate = part[f"fnmr_at_{target:g}"]
        text = "too few impostors" if math.isnan(rate) else f"{rate_of(rate, part['genuine'])} %"
        figures[f"FNMR at FMR {100 * target:g} %"] = text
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
    return {
        label: f"{rate_of(errors / total, total)} % ({errors:,}/{total:,})" for label, (errors, total) in counts.items()
    }
