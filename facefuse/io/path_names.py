"""Short names for the files or folders that a table sets side by side."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path


def short_names(paths: Sequence[Path], taken: Collection[str] = (), of_folders: bool = False) -> list[str]:
    """A different name for each path: a file's stem or a folder's name, or as much of its end as tells it apart."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100 (a link keeps its own name)

    def spellings(path: tuple[str, ...]) -> list[str]:
        ends = [str(Path(*path[-count:])) for count in range(1, len(path) + 1)]
        return ends if of_folders else [Path(ends[0]).stem, *ends]

    uses = Counter([*taken, *(name for path in set(parts) for name in set(spellings(path)))])
    names, seen = [], Counter[str]()
    for path in parts:
        name = next((name for name in spellings(path) if uses[name] == 1), str(Path(*path)))
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
