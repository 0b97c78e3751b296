"""What `metrics` prints."""

import math
from typing import Any

from facefuse.cli.terminal import print_table, say
from facefuse.metrics.rates import FMR_TARGETS
from facefuse.report.numbers import rate_of


def print_metrics(name: str, summary: dict[str, Any]) -> None:
    say(
        f"{name}: {summary['genuine']:,} genuine and {summary['impostor']:,} impostor scores, "
        f"{summary['failed']:,} failed\n"
    )
    rows = [[label, f"{100 * summary[key]:.4f} %"] for label, key in (("EER", "eer"), ("EER on the hull", "eer_hull"))]
    for target in FMR_TARGETS:
        rate = summary[f"fnmr_at_{target:g}"]
        rows.append(
            [
                f"FNMR at FMR {100 * target:g} %",
                "too few impostors" if math.isnan(rate) else f"{rate_of(rate, summary['genuine'])} %",
            ]
        )
    rows += [
        [f"rank-{rank}", f"{100 * summary[f'rank{rank}']:.2f} %"] for rank in (1, 5, 10) if f"rank{rank}" in summary
    ]
    rows += [
        [label, f"{summary[key]:.6f}"]
        for label, key in (("AUC", "auc"), ("d′", "d_prime"), ("Cllr", "cllr"), ("minimum Cllr", "min_cllr"))
    ]
    print_table("", ["figure", "value"], rows)
    parts = {"promised": summary, "achieved on the test": summary["test"]} if "test" in summary else {"value": summary}
    columns = [_counted(part) for part in parts.values()]
    print_table(
        f"At the threshold {summary['threshold']:.9g}",
        ["rate", *parts],
        zip(("FMR", "FNMR", "FAR", "FRR"), *columns, strict=True),
    )


def _counted(part: dict[str, Any]) -> list[str]:
    matches, misses, failed = part["false_matches"], part["false_non_matches"], part["failed_genuine"]
    counts = (matches, part["impostor"]), (misses, part["genuine"])
    counts_with_failed = (
        (matches, part["impostor"] + part["failed"] - failed),
        (misses + failed, part["genuine"] + failed),
    )
    return [
        f"{rate_of(errors / total, total)} % ({errors:,}/{total:,})" for errors, total in (*counts, *counts_with_failed)
    ]
