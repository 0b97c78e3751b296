"""The tools for any system's scores."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.options import CHANCE, FILE, common, common_options, json_option, stacked
from facefuse.errors import FacefuseError, suggest

if TYPE_CHECKING:
    from facefuse.io.scores import ScoreFile
    from facefuse.metrics.calibration import Policy

_COST = click.FloatRange(0, min_open=True)
_FILES = stacked(
    click.argument("files", metavar="FILE...", nargs=-1, type=FILE),
    click.option(
        "--genuine", multiple=True, type=FILE, help="A system's genuine scores, in place of a FILE; repeatable."
    ),
    click.option("--impostor", multiple=True, type=FILE, help="Its impostor scores."),
    click.option("--distance-in", multiple=True, type=FILE, help="Lower scores are better in this FILE alone."),
)
_READING = stacked(
    click.option("--distance", is_flag=True, help="Lower scores are better."),
    click.option("--failed", type=float, metavar="MARK", help="A score that marks a failed comparison, as NaN does."),
    click.option("--encoding", metavar="NAME", help="Of files that are not Unicode, such as cp1252."),
    click.option(
        "--columns",
        metavar="LIST",
        help="What each column holds, such as model,probe,label,score. Also: claimed, real, attack, other, and "
        "label=WORD to name the genuine label.",
    ),
    click.option("--key", type=FILE, help="Labels for scores with none: trials, each sample's person, or a BEE mask."),
    click.option("--test-key", type=FILE, help="The same for --test. [--key]"),
    click.option(
        "--histogram/--no-histogram", default=None, help="Whether line n of --impostor counts the score n, as in PyEER."
    ),
    click.option("--keep-self", is_flag=True, help="Count what look like comparisons of a sample with itself."),
)
_POLICY = stacked(
    click.option("--far", type=CHANCE, metavar="F", help="Set the threshold for this FAR. [the equal-error point]"),
    click.option("--prior", type=CHANCE, metavar="P", help="Set it from the chance of a genuine claim and the costs."),
    click.option("--cost-fa", type=_COST, metavar="C", help="The cost of a false accept. [1]"),
    click.option("--cost-fr", type=_COST, metavar="C", help="The cost of a false reject. [1]"),
)
_ONLY_FOR_TRAINING = {
    "save": "--save",
    "tests": "--test",
    "test_key": "--test-key",
    "normalization": "--normalization",
    "far": "--far",
    "prior": "--prior",
    "cost_fa": "--cost-fa",
    "cost_fr": "--cost-fr",
}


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
@_FILES
@click.option("--test", "tests", multiple=True, type=FILE, help="Apply the threshold to this file; one for each FILE.")
@click.option("--threshold", type=float, metavar="T", help="Accept scores above this.")
@_POLICY
@_READING
@click.option(
    "--plot",
    type=FILE,
    is_flag=False,
    flag_value="metrics.png",
    help="Draw ROC, DET and histograms to a PNG or PDF file, with the curves as CSV beside it.",
)
@json_option
@common_options
def metrics(threshold: float | None, plot: Path | None, as_json: bool, **rest: Any) -> None:
    """Measure the error rates of any systems' scores.

    \b
    Examples:
      facefuse metrics dev.txt --test test.txt --far 0.01
      facefuse metrics old.txt new.txt --plot det.png
      facefuse metrics --genuine true.txt --impostor false.txt
    """
    from facefuse.cli.score_tables import print_metrics, print_metrics_json
    from facefuse.experiment.score_metrics import measure_systems
    from facefuse.io.path_names import short_names

    common()
    policy, (files, tests) = _policy(rest), _score_files(rest)
    if plot:
        from facefuse.report.score_plots import check_targets

        check_targets(plot, [path for file in (*files, *tests) for path in file.inputs])
    systems = measure_systems(short_names([file.path for file in files]), files, tests, policy, threshold)
    if as_json:
        print_metrics_json(systems)
    else:
        print_metrics(systems, policy.costs)
    if plot:
        from facefuse.report.score_plots import draw_scores

        draw_scores(systems, plot)


@click.command("fuse-scores")
@_FILES
@click.option(
    "--test",
    "tests",
    multiple=True,
    type=FILE,
    help="A test file for each FILE, in order. [the second half of the people]",
)
@click.option("--method", "names", multiple=True, metavar="M", help="A score or decision method, or all; repeatable.")
@click.option("--normalization", metavar="NAME", help="z-score, min-max, median-mad or tanh. [z-score]")
@click.option("--save", type=FILE, help="Keep the trained fuser in this file.")
@click.option("--model", type=FILE, help="Apply this saved fuser, also to scores with no labels.")
@click.option("--systems", metavar="LIST", help="With --model: the fuser's system for each FILE, by name or number.")
@_POLICY
@_READING
@common_options
def fuse_scores(names: tuple[str, ...], model: Path | None, systems: str | None, **rest: Any) -> None:
    """Fuse several systems' scores, and compare the results.

    \b
    Examples:
      facefuse fuse-scores face.csv finger.csv --method score-sum --save my.fuser
      facefuse fuse-scores face-new.csv finger-new.csv --model my.fuser -o fused
    """
    from facefuse.cli.score_tables import print_fused
    from facefuse.experiment.fuser import score_fusers
    from facefuse.experiment.score_fusion import apply_fuser, train_fuser
    from facefuse.fusion.normalize import NORMALIZATIONS

    options, (files, tests) = common(), _score_files(rest)
    folder = Path(options.output or "runs/fuse-scores")
    if model:
        if given := [option for name, option in _ONLY_FOR_TRAINING.items() if rest[name]]:
            raise click.UsageError(
                f"{given[0]} is for training, and --model applies a fuser as it was trained. Leave out one of them."
            )
        print_fused(apply_fuser(model, files, names, systems, folder), folder, None)
        return
    if systems:
        raise click.UsageError("--systems names the systems of a saved fuser. Give that with --model.")
    normalization = rest["normalization"] or options.load().fusion.normalization
    if normalization not in NORMALIZATIONS:
        raise FacefuseError(
            f"--normalization: '{normalization}' is not known. {suggest(normalization, NORMALIZATIONS)}"
        )
    fused = train_fuser(files, tests, score_fusers(names, normalization), _policy(rest), folder, rest["save"])
    print_fused(fused, folder, rest["save"])


def _score_files(options: dict[str, Any]) -> tuple[list["ScoreFile"], list["ScoreFile"]]:
    """Each system's file, and its test file if there are any, from the options of `_FILES` and `_READING`."""
    from facefuse.io.comparisons import ScoreOptions
    from facefuse.io.scores import ScoreFile

    files, genuine, impostor, tests = (options[name] for name in ("files", "genuine", "impostor", "tests"))
    paths = [*files, *genuine]
    if not paths or len(genuine) != len(impostor):
        raise click.UsageError("Give a score FILE for each system, or both a --genuine and an --impostor.")
    if len(tests) not in (0, len(paths)):
        raise click.UsageError(f"Give one --test for each of the {len(paths)} system(s), or none.")
    if unknown := set(options["distance_in"]) - set(paths):
        raise click.UsageError(f"--distance-in: {min(unknown)} is not among the score files. Name it as it is there.")
    reading = ScoreOptions(**{name: options[name] for name in ScoreOptions._fields if name in options})
    each = [reading._replace(distance=reading.distance or path in options["distance_in"]) for path in paths]
    for_tests = [how._replace(key=options["test_key"] or how.key) for how in each]
    sources = [*files, *zip(genuine, impostor, strict=True)]
    return [*map(ScoreFile, sources, each)], [*map(ScoreFile, tests, for_tests)]


def _policy(options: dict[str, Any]) -> "Policy":
    """The rule for the threshold, from the options of `_POLICY`."""
    from facefuse.metrics.calibration import Policy

    costs = {name: options[name] for name in ("prior", "cost_fa", "cost_fr")}
    if options["far"] and any(costs.values()):
        raise click.UsageError("Set the threshold from --far, or from --prior and the costs, but not from both.")
    return Policy(far=options["far"], **costs)


COMMANDS = methods, metrics, fuse_scores
