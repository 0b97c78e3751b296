"""The options that give a depth map on the command line its colour and infrared pictures."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facefuse.cli.options import stacked

if TYPE_CHECKING:
    from facefuse.config.schema import Config
    from facefuse.datasets.dataset import ScanFile

_NONE = "-"
picture_options = stacked(
    click.option(
        "--colour",
        "--color",
        multiple=True,
        metavar="FILE",
        help="A picture for each depth map, in order, or - for none.",
    ),
    click.option("--ir", multiple=True, metavar="FILE", help="The same for infrared."),
)


def with_pictures(scans: Sequence[Path], config: "Config", **pictures: Sequence[str]) -> list["ScanFile"]:
    """The scans with the files of `picture_options`. `config` is that of the model, which may have no use for them."""
    from facefuse.datasets.dataset import ScanFile

    sources = [ScanFile(scan) for scan in scans]
    for kind, names in pictures.items():
        if names and len(names) != len(scans):
            raise click.UsageError(
                f"--{kind} is given for {len(names)} of {len(scans)} scans. Give it once for each scan, in the same "
                f"order, with {_NONE} for a scan that has no picture."
            )
        if names and kind not in config.render_options.pictures:
            logging.getLogger(__name__).warning(
                "--%s is ignored, since the model was not learnt from such pictures. Learn one with -c rgbd.", kind
            )
        for index, name in enumerate(names):
            if name == _NONE:
                continue
            if not Path(name).is_file():
                raise click.UsageError(f"--{kind}: there is no file {name}. Name a picture, or {_NONE} for none.")
            sources[index] = sources[index]._replace(**{kind: Path(name)})  # type: ignore[arg-type]
    return sources
