"""The command that sets finished runs side by side."""

from pathlib import Path

import click

from facefuse.cli.options import FILE, common, common_options
from facefuse.errors import FacefuseError

_MOST_RUNS_ACROSS = 3


@click.command()
@click.argument("folders", metavar="RUN...", nargs=-1, required=True, type=FILE)
@common_options
def compare(folders: tuple[Path, ...]) -> None:
    """Set finished runs side by side, with paired intervals.

    Each RUN is an output folder, and the first is the reference. The files go to runs/compare, or to -o.

    \b
    Example:
      facefuse compare runs/paper runs/best -o runs/both
    """
    from facefuse.cli.summaries import short_path
    from facefuse.cli.terminal import print_table, printable, say
    from facefuse.experiment.finished_runs import read_run
    from facefuse.experiment.result_folders import check_folder, write_results
    from facefuse.io.path_names import short_names
    from facefuse.report.run_comparison import RunComparison

    output = Path(common().output or "runs/compare")
    runs = list(map(read_run, folders, short_names(folders, of_folders=True)))
    if output.exists() and any(map(output.samefile, folders)):
        raise FacefuseError(f"{output} is one of the runs, which are left as they are. Choose another folder with -o.")
    check_folder(output, "compare")
    comparison = RunComparison(runs)
    write_results(output, "compare", comparison.files(), ())

    for table in comparison.settings_table(), comparison.rates_table(), comparison.differences_table():
        header, rows = table.header, table.rows
        if table.name == "settings" and len(header) > 1 + _MOST_RUNS_ACROSS:
            rows = [[key, *cells] for key, *values in rows for cells in zip(header[1:], values, strict=True)]
            header = ["setting", "run", "value"]
        if rows:
            print_table(table.title, header, rows, table.text_columns)
            say(table.caption + "\n")
        elif table.name == "settings" and len(comparison.points) > 1:
            say(table.caption + "\n")
    for note in comparison.notes:
        say(note)
    click.echo(printable(f"Wrote {short_path(output / 'compare.html')}, and the tables and figures beside it"))


COMMANDS = (compare,)
