"""The tool that shows and prunes the cache."""

import math
import time
from typing import TYPE_CHECKING

import click

from facefuse.cli.options import common, common_options, json_option
from facefuse.errors import FacefuseError

if TYPE_CHECKING:
    from facefuse.runtime.pruning import CachedFile


@click.command()
@click.option("--older-than", type=click.FloatRange(0), metavar="DAYS", help="Delete what has been unused so long.")
@click.option("--max-size", metavar="SIZE", help="Delete the least recently used, down to a size such as 2GB.")
@click.option("--clear", is_flag=True, help="Delete all of it.")
@json_option
@common_options
def cache(older_than: float | None, max_size: str | None, clear: bool, as_json: bool) -> None:
    """Show where the cache is and how large, or prune or clear it.

    It is the cache that a run with the same options would use. That run may be going on: it computes again whatever
    it misses. No file but the cache's own is deleted.

    \b
    Examples:
      facefuse cache
      facefuse cache -c my.yaml --older-than 30 --max-size 2GB
      facefuse cache -o runs/pilot --clear
    """
    from facefuse.cli.terminal import print_json, printable
    from facefuse.runtime.pruning import SECONDS_PER_DAY, cached_files, delete, surplus

    config = common().load()
    folder = config.cache_folder
    if folder.exists() and not folder.is_dir():
        raise FacefuseError(f"{folder} is a file, and the cache is a folder. Correct the setting 'cache'.")
    limits = {}
    if older_than is not None:
        limits["most_days"] = older_than
    if max_size is not None:
        limits["most_bytes"] = _bytes_in(max_size)
    if clear:
        limits["most_days"] = -math.inf
    files = cached_files(folder)
    deleted = surplus(files, **limits) if limits else []
    delete(deleted)
    kept = sorted(set(files) - set(deleted))

    if as_json:
        facts = {"path": str(folder), "entries": len(kept), "bytes": _size(kept)}
        print_json(facts | {"deleted_entries": len(deleted), "deleted_bytes": _size(deleted)})
        return
    if not folder.exists():
        click.echo(printable(f"There is no cache at {folder}. For another run's, give its -c or -o."))
        return
    if limits:
        click.echo(f"Deleted {_amount(deleted)}.")
    click.echo(printable(f"{folder} holds {_amount(kept)}."))
    if kept and (days := (time.time() - kept[0].last_used) // SECONDS_PER_DAY) > 1:
        click.echo(f"The oldest was last used {days:.0f} days ago.")


def _bytes_in(size: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        return TypeAdapter(ByteSize).validate_python(size)
    except ValueError as error:
        raise FacefuseError(f"--max-size: '{size}' is not a size. Write it as 500MB or 2GB.") from error


def _size(files: list["CachedFile"]) -> int:
    return sum(file.size for file in files)


def _amount(files: list["CachedFile"]) -> str:
    from pydantic import ByteSize

    size = ByteSize(_size(files)).human_readable(decimal=True, separator=" ")
    return f"{size} in {len(files):,} {'entry' if len(files) == 1 else 'entries'}"


COMMANDS = (cache,)
