"""What the commands that read finished results have in common: naming their inputs, and writing their folder."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from facefuse.errors import FacefuseError
from facefuse.io.journal import read_journal
from facefuse.runtime.cache import key_of
from facefuse.runtime.output import Output


def short_names(paths: Sequence[Path], taken: Collection[str] = (), stems: bool = True) -> list[str]:
    """A different name for each path: its stem or last part where that is enough, and otherwise all of it."""
    lasts = [path.stem if stems else path.resolve().name for path in paths]
    spellings = dict(zip(paths, lasts, strict=True))
    uses, seen, names = Counter([*spellings.values(), *taken]), Counter(taken), []
    for path, last in zip(paths, lasts, strict=True):
        name = last if uses[last] == 1 else str(path)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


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
