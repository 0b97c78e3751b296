"""The tools for any system's scores."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.options import CHANCE, FILE, common, common_options, json_option, stacked
from facefuse.errors import FacefuseError, suggest

if TYPE_CHECKING:
    from facefuse.io.scores import Comparisons
    from facefuse.metrics.calibration import Policy
    from facefuse.metrics.rates import Scores

log = logging.getLogger(__name__)
_COST = click.FloatRange(0, min_open=True)
_READING = stacked(
    click.option("--distance", is_flag=True, help="Lower scores are better."),
    click.option("--failed", type=float, metavar="MARK", help="A score that marks a failed comparison, as NaN does."),
    click.option("--encoding", metavar="NAME", help="Of files that are not Unicode, such as cp1252."),
)
_POLICY = stacked(
    click.option("--far", type=CHANCE, metavar="F", help="Set the threshold for this FAR. [the equal-error point]"),
    click.option("--prior", type=CHANCE, metavar="P", help="Set it from the chance of a genuine claim and the costs."),
    click.option("--cost-fa", type=_COST, metavar="C", help="The cost of a false accept. [1]"),
    click.option("--cost-fr", type=_COST, metavar="C", help="The cost of a false reject. [1]"),
)


@click.command()
@common_options
def methods() -> None:
    """List the fusion methods.

    \b
    Example:
      facefuse methods
    """
    from facefuse.cli.terminal import print_table
    from facefuse.fusion.registry import METHODS

    common()
    print_table(
        "",
        ["method", "level", "what it does"],
        ([name, entry.level, entry.summary] for name, entry in METHODS.items()),
        3,
    )


@click.command()
@click.argument("file", required=False, type=FILE)
@click.option("--genuine", type=FILE, help="A list of genuine scores, in place of FILE.")
@click.option("--impostor", type=FILE, help="A list of impostor scores.")
@click.option("--test", type=FILE, help="Apply the threshold to this file too.")
@click.option("--threshold", type=float, metavar="T", help="Accept scores above this.")
@_POLICY
@_READING
@click.option(
    "--plot",
    type=FILE,
    is_flag=False,
    flag_value="metrics.png",
    help="Draw ROC, DET and histograms to a PNG or PDF file.",
)
@json_option
@common_options
def metrics(
    file: Path | None,
    genuine: Path | None,
    impostor: Path | None,
    test: Path | None,
    threshold: float | None,
    plot: Path | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Measure the error rates of any system's scores.

    \b
    Examples:
      facefuse metrics dev.txt --test test.txt --far 0.01
      facefuse metrics --genuine true.txt --impostor false.txt --plot det.png
    """
    from facefuse.cli.score_tables import print_metrics
    from facefuse.cli.terminal import print_json
    from facefuse.metrics.identification import rank_rates
    from facefuse.metrics.summary import rates_with_counts, summarize

    common()
    if bool(genuine) != bool(impostor) or bool(file) == bool(genuine):
        raise click.UsageError("Give one score FILE, or both --genuine and --impostor.")
    if plot:
        from facefuse.report.canvas import check_target

        check_target(plot)
    policy, sign = _policy(rest), -1 if rest["distance"] else 1
    comparisons = _read(file or (genuine, impostor), **rest)  # type: ignore[arg-type]
    scores = _judged(comparisons)
    if threshold is None:
        calibration, calibrated = policy.fit(scores)
        threshold = sign * (calibrated - calibration.offset) / calibration.slope
    summary = summarize(scores, sign * threshold) | {"threshold": threshold}
    if comparisons.identities and len(probes := comparisons.identities.attempts) > probes.max() + 1:
        rates = rank_rates(comparisons.scores, comparisons.genuine, probes, 10)
        summary |= {f"rank{rank}": float(rates[rank - 1]) for rank in (1, 5, 10)}
    if summary["eer"] > 0.5:
        log.warning(
            "The EER is above one half, so the scores look inverted. %s --distance.",
            "Leave out" if sign < 0 else "If lower is better, add",
        )
    curves = {comparisons.name: scores}
    if test:
        curves[f"{test} (test)"] = tested = _judged(_read(test, **rest))
        summary["test"] = rates_with_counts(tested, sign * threshold) | {"eer": tested.eer}
    print_json(summary) if as_json else print_metrics(comparisons.name, summary)
    if plot:
        from facefuse.report.score_plots import draw_scores

        draw_scores(curves, sign * threshold, sign, plot)


@click.command("fuse-scores")
@click.argument("files", metavar="FILE...", nargs=-1, type=FILE)
@click.option("--genuine", multiple=True, type=FILE, help="A system's genuine scores, in place of a FILE; repeatable.")
@click.option("--impostor", multiple=True, type=FILE, help="Its impostor scores.")
@click.option(
    "--test",
    "tests",
    multiple=True,
    type=FILE,
    help="A test file for each FILE, in order. [the second half of the people]",
)
@click.option("--method", "names", multiple=True, metavar="M", help="A score or decision method, or all; repeatable.")
@click.option("--normalization", metavar="NAME", help="z-score, min-max, median-mad or tanh. [z-score]")
@_POLICY
@_READING
@click.option(
    "--distance-in", "distances", multiple=True, type=FILE, help="Lower scores are better in this FILE alone."
)
@common_options
def fuse_scores(
    files: tuple[Path, ...],
    genuine: tuple[Path, ...],
    impostor: tuple[Path, ...],
    tests: tuple[Path, ...],
    names: tuple[str, ...],
    normalization: str | None,
    distances: tuple[Path, ...],
    **rest: Any,
) -> None:
    """Fuse several systems' scores, and compare the results.

    \b
    Example:
      facefuse fuse-scores face.csv finger.csv --method score-sum -o fused
    """
    from facefuse.cli.summaries import print_rates, short_path
    from facefuse.experiment import score_fusion
    from facefuse.experiment.lined_scores import Lined, halve, line_up
    from facefuse.fusion.normalize import NORMALIZATIONS

    options, policy = common(), _policy(rest)
    sources: list[Any] = [*files, *zip(genuine, impostor, strict=False)]
    if (
        not sources
        or len(genuine) != len(impostor)
        or len(tests) not in (0, len(sources))
        or set(distances) - {*files, *genuine}
    ):
        raise click.UsageError(
            "Give a FILE for each system, or a --genuine and an --impostor; and either no --test or one for each. "
            "--distance-in names a FILE."
        )
    normalization = normalization or options.load().fusion.normalization
    if normalization not in NORMALIZATIONS:
        raise FacefuseError(
            f"--normalization: '{normalization}' is not known. {suggest(normalization, NORMALIZATIONS)}"
        )
    fusers, paths = score_fusion.score_fusers(names, normalization), [*files, *genuine]

    def read(each: list[Any]) -> Lined:
        flips: list[dict[str, Any]] = [rest | {"distance": rest["distance"] or path in distances} for path in paths]
        return line_up([_read(source, **flip) for source, flip in zip(each, flips, strict=True)])

    train, test = (read(sources), read(list(tests))) if tests else halve(read(sources))
    stems = [path.stem for path in paths]
    labels = [path.stem if [*stems, *fusers].count(path.stem) == 1 else str(path) for path in paths]
    folder = Path(options.output or "runs/fuse-scores")
    table = score_fusion.fuse_scores(labels, train, test, fusers, policy, folder)
    print_rates(f"Trained on {len(train.scores):,} comparisons and tested on {len(test.scores):,}; in %", table)
    click.echo(f"Wrote {short_path(folder / 'results.csv')}, and the fused scores beside it")


def _judged(comparisons: "Comparisons") -> "Scores":
    from facefuse.metrics.rates import Scores

    return Scores(comparisons.scores[comparisons.genuine], comparisons.scores[~comparisons.genuine])


def _policy(options: dict[str, Any]) -> "Policy":
    """Takes its own options out of `options`."""
    from facefuse.metrics.calibration import Policy

    policy = Policy(*map(options.pop, Policy._fields))
    if policy.far and any(policy[1:]):
        raise click.UsageError("Set the threshold from --far, or from --prior and the costs, but not from both.")
    return policy


def _read(
    source: Path | tuple[Path, Path], distance: bool, failed: float | None, encoding: str | None
) -> "Comparisons":
    from facefuse.io.scores import read_score_lists, read_scores

    comparisons = read_scores(source, encoding) if isinstance(source, Path) else read_score_lists(*source, encoding)
    return comparisons.as_similarities(distance, failed)


COMMANDS = methods, metrics, fuse_scores
