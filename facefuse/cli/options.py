"""The options that every command takes, before or after its name."""

import runpy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from facefuse.config.layers import Change
    from facefuse.config.schema import Config
    from facefuse.runtime.workers import Workers

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(path_type=Path)


@dataclass
class Common:
    """The values of the common options, wherever on the command line they stood."""

    config: str | None = None
    input: str | None = None
    output: str | None = None
    set: list[str] = field(default_factory=list)
    plugin: list[str] = field(default_factory=list)
    jobs: int | None = None
    scheduler: str | None = None
    quiet: bool = False

    def start(self) -> None:
        """Start the log, and run each plug-in file that has not been run yet."""
        from facefuse.cli.terminal import start_logging

        start_logging(self.quiet)
        while self.plugin:
            runpy.run_path(str(Path(self.plugin.pop(0)).resolve()))

    def load(self, base: dict[str, Any] | None = None, changes: Iterable["Change"] = ()) -> "Config":
        """The config that the options name. `base` replaces the defaults, and `changes` are a command's own."""
        from facefuse.config.loading import load_config

        return load_config(self.config, [*self._changes(), *changes], base)

    def has_scans_to_process(self) -> bool:
        """Whether the output folder is new and the dataset has scans. It is found without loading any heavy library."""
        from facefuse.config.layers import merge_layers, read_layers

        settings = merge_layers(read_layers(self.config, self._changes()))
        dataset = settings.get("dataset")
        has_tables_alone = isinstance(dataset, dict) and dataset.get("features") and not dataset.get("path")
        return not has_tables_alone and not Path(str(settings["output"])).exists()

    def workers(self) -> "Workers":
        """Where the tasks are to run: on the cluster, if one is named, or else on this machine."""
        from facefuse.cli.terminal import progress_bars
        from facefuse.runtime.workers import Workers

        progress = progress_bars(self.quiet)
        if self.scheduler:
            from facefuse.runtime.cluster import Cluster

            return Cluster(self.scheduler, progress)
        return Workers(self.jobs, progress)

    def _changes(self) -> list["Change"]:
        from facefuse.config.layers import parse_setting

        changes = [parse_setting(text) for text in self.set]
        if self.input:
            changes.append(parse_setting(f"dataset.path={self.input}", "-i"))
        if self.output:
            changes.append(parse_setting(f"output={self.output}", "-o"))
        return changes


def common() -> Common:
    """The common options of this call, with the log and the plug-ins started."""
    options = click.get_current_context().find_root().ensure_object(Common)
    options.start()
    return options


def _remember(ctx: click.Context, parameter: click.Parameter, value: Any) -> None:
    options, name = ctx.find_root().ensure_object(Common), str(parameter.name)
    if value:
        setattr(options, name, [*getattr(options, name), *value] if parameter.multiple else value)


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that does the work of these, as if they were written one above the other."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _option(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


common_options = stacked(
    _option(
        "-c", "--config", metavar="FILE|PRESET", help="A YAML file, or paper, quick or best. [facefuse.yaml, or paper]"
    ),
    _option("-i", "--input", metavar="PATH", help="A folder of scans, a CSV manifest or one scan."),
    _option("-o", "--output", metavar="DIR", help="Where the files go. [runs/<config>]"),
    _option("--set", metavar="KEY=VALUE", multiple=True, help="Change one setting; repeatable."),
    _option(
        "--plugin",
        type=click.Path(exists=True, dir_okay=False),
        multiple=True,
        help="Run this Python file first, to add methods, images or descriptors.",
    ),
    _option(
        "-j", "--jobs", type=click.IntRange(min=1, max=1024), metavar="N", help="Processes to work in. [all cores]"
    ),
    _option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster."),
    _option("-q", "--quiet", is_flag=True, help="No progress or notes."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
CHANCE = click.FloatRange(0, 1, min_open=True, max_open=True)
far_option = click.option(
    "--far", type=CHANCE, default=0.01, metavar="F", help="The share of impostors that may be accepted. [0.01]"
)
