"""Tables, JSON, notes and progress. Results go to stdout and all else to stderr; a pipe gets plain text."""

import io
import json
import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def start_logging(quiet: bool) -> None:
    """Send warnings to stderr, and notes too unless `quiet`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("facefuse")
    logger.handlers, logger.propagate = [_Handler()], False
    logger.setLevel(logging.WARNING if quiet else logging.INFO)


def progress_bars(quiet: bool) -> Callable[[str, int], AbstractContextManager[Callable[[], None]]]:
    """A `Progress` for the workers. It draws only on a terminal."""

    @contextmanager
    def bar(label: str, total: int) -> Iterator[Callable[[], None]]:
        if quiet or not sys.stderr.isatty():
            yield lambda: None
            return
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(label, total=total)
            yield lambda: progress.advance(task)

    return bar


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are aligned left, and whose numbers are aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    if title:
        say(title, bold=True)
    _console().print(table)
    click.echo()


def say(text: str, bold: bool = False) -> None:
    """Print a result in words, wrapped to the width of the terminal."""
    _console().print(Text(printable(text), "bold" if bold else ""))


def print_json(value: Any) -> None:
    """Print one line of JSON, with null for a number that is not finite."""

    def plain(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        return None if isinstance(item, float) and not math.isfinite(item) else item

    click.echo(json.dumps(plain(value), default=lambda array: array.tolist()))


def printable(text: str) -> str:
    """A name from a file cannot move the cursor or change the colours."""
    return "".join(letter if letter.isprintable() or letter == "\n" else repr(letter)[1:-1] for letter in text)


def _console() -> Console:
    terminal = sys.stdout.isatty()
    return Console(force_terminal=terminal, width=None if terminal else 80, highlight=False)
