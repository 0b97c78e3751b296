"""The command line: parse, call, print. Heavy modules are imported inside the commands, so that help is instant."""

from typing import Any

import click

from facefuse import __version__
from facefuse.cli import audit, cache, galleries, models, runs, scans, scores, stages
from facefuse.cli.options import common_options
from facefuse.errors import FacefuseError, OwnFailureError, suggest
from facefuse.process import interruptible, tune_process


class _Main(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not ctx.resilient_parsing:
            raise click.UsageError(f"'{args[0]}' is not a command. {suggest(args[0], self.commands)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        tune_process()
        try:
            with interruptible():
                return super().invoke(ctx)
        except (FacefuseError, OwnFailureError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(
                "There is not enough memory. Run again with fewer jobs (-j); finished work is kept."
            ) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'A file'}: {error.strerror or error}.") from error


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80})
@click.version_option(__version__, prog_name="facefuse")
@common_options
def main() -> None:
    """Experiments in 3D face recognition, from raw scans to a report.

    The stages, from simplify to report, chain in one call, and each computes or reuses what it needs.

    \b
    Examples:
      facefuse match a.ply b.ply
      facefuse run
      facefuse init my-scans && facefuse run
      facefuse simplify extract fuse --method dt evaluate --missing 0.2 report
    """


for _command in stages.STAGES.values():
    main.add_command(_command)
for _module in runs, scans, scores, models, galleries, audit, cache:
    for _command in _module.COMMANDS:
        main.add_command(_command)
