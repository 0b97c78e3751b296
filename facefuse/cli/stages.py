"""The commands that chain."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from facefuse.cli.options import common, common_options, stacked
from facefuse.errors import FacefuseError, suggest

if TYPE_CHECKING:
    from facefuse.experiment.planning import Selection

STAGES: dict[str, click.Command] = {}
_SHARE = click.FloatRange(0, 1)
_RATIO = click.option("--ratio", "ratios", multiple=True, metavar="R", help="Per cent of triangles kept; repeatable.")
_METHOD = click.option("--method", "methods", multiple=True, metavar="M", help="A fusion method, or all; repeatable.")
_PNG = click.option("--png", is_flag=True, help="Also write each image as a picture, with a manifest.")
_MISSING = stacked(
    click.option(
        "--missing", multiple=True, type=_SHARE, metavar="F", help="The share of RI's features to remove; repeatable."
    ),
    click.option(
        "--missing-samples",
        type=click.FloatRange(0, 1, min_open=True),
        metavar="F",
        help="The share of scans that lose them.",
    ),
)


def _stage(name: str, summary: str, example: str, *options: Callable[[Any], Any]) -> None:
    # What follows a stage's own options is the next stage. Click's chain mode would forbid this for the tools too.
    chaining = {"allow_extra_args": True, "allow_interspersed_args": False}
    text = f"{summary}\n\n\b\nExample:\n  facefuse {example}"
    callback = stacked(*options, common_options)(lambda **_: _run_chain(click.get_current_context()))
    STAGES[name] = click.command(name, help=text, short_help=summary, context_settings=chaining)(callback)


_stage(
    "run",
    "Run the whole experiment, and write its report.",
    "run -c my.yaml --set protocol.repeats=20",
    _RATIO,
    _METHOD,
    _MISSING,
)
_stage("simplify", "Find and crop each face, and write it at each ratio.", "simplify -i scans --ratio 25", _RATIO)
_stage("render", "Write the images of each face, and a contact sheet.", "render -c quick --png", _RATIO, _PNG)
_stage("extract", "Write the first split's PCA+LDA features.", "extract --set extract.components=50", _RATIO)
_stage(
    "fuse", "Write the first split's fused features, and the tree.", "fuse --method dt --method rrw", _RATIO, _METHOD
)
_stage(
    "evaluate",
    "Measure accuracy, FAR, FRR and EER over all the splits.",
    "evaluate --method dt --missing 0.2",
    _RATIO,
    _METHOD,
    _MISSING,
)
_stage("report", "Write report.html, with its figures and tables.", "report -c my.yaml", _RATIO, _METHOD, _MISSING)


def _run_chain(first: click.Context) -> None:
    chain = [first]
    while chain[-1].args:
        name, *rest = chain[-1].args
        if name not in STAGES:
            raise click.UsageError(
                f"'{name}' is not a stage. {suggest(name, STAGES)} Name scans with -i, and a config with -c."
            )
        chain.append(STAGES[name].make_context(name, rest, first.parent))

    options = common()
    with options.workers() as workers:
        if options.has_scans_to_process():
            workers.start(
                ["facefuse.faces.processing"]
            )  # there is work for them, and they can load their libraries while we load ours
        from facefuse.cli.summaries import print_result
        from facefuse.pipeline import run_stages

        for experiment, stage, result in run_stages(options.load(), _steps(chain), workers):
            print_result(experiment, stage, result)


def _steps(chain: list[click.Context]) -> list[tuple[str, "Selection"]]:
    """What a stage's options choose holds for the later stages too."""
    from facefuse.config.schema import parse_ratios
    from facefuse.experiment.planning import Selection

    steps, selection = [], Selection()
    for context in chain:
        chosen = {key: value for key, value in context.params.items() if value}
        if "ratios" in chosen:
            try:
                chosen["ratios"] = tuple(parse_ratios(chosen["ratios"]))
            except ValueError as error:
                raise FacefuseError(f"--ratio: {error}.") from error
        selection = selection._replace(**chosen)
        steps.append((str(context.info_name), selection))
    return steps
