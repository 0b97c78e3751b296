"""The output folder of a command that writes all its files at once, as `fuse-scores` and `compare` do."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from facefuse.errors import FacefuseError
from facefuse.io.journal import read_journal
from facefuse.runtime.cache import key_of
from facefuse.runtime.output import Output


def check_folder(folder: Path, command: str) -> None:
    """Refuse an output folder that holds the results of any other command."""
    if others := {versions[-1].stage for versions in read_journal(folder).files.values()} - {command}:
        whose = "an experiment's results" if "config" in others else f"the results of {min(others)}"
        raise FacefuseError(f"{folder} holds {whose}. Choose another folder with -o.")


def write_results(folder: Path, command: str, files: Mapping[str, bytes], inputs: Iterable[Path]) -> None:
    """Write a command's files in place of those that it wrote there before, but never over its `inputs`."""
    with Output(folder, inputs) as output:
        check_folder(folder, command)
        output.check_free(files)
        output.adopt({command: key_of(list(files))})
        output.finish(command, None)
        for name, data in files.items():
            output.write(command, name, data)
        output.finish(command, "finished")
