"""Which code a result depends on. Its version is the hash of its source, so that nobody can forget to raise it."""

import hashlib
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).resolve().parent
# The libraries that shape a result, by the name that imports each and the name that installs it.
_LIBRARIES = {
    "PIL": "pillow",
    "jinja2": "jinja2",
    "matplotlib": "matplotlib",
    "numba": "numba",
    "numpy": "numpy",
    "open3d": "open3d",
    "pandas": "pandas",
    "pypcd4": "pypcd4",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "trimesh": "trimesh",
}
# Every command reads the imports of most of the package, and `ast` would take too long over it.
_IMPORT = re.compile(r"\n *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*|.*))")
_EXTRA = re.compile(r'import_extra\("(\w+)"')
_ONLY_FOR_TYPES = re.compile(r"\nif TYPE_CHECKING:.*(?:\n(?: .*|(?=\n)))+")


class _Source(NamedTuple):
    digest: str
    imports: frozenset[Path]  # our own modules
    libraries: frozenset[str]


def source_files(*names: str | Path, without: Collection[str] = ()) -> set[Path]:
    """The files of these modules, and of all our modules that they import, however indirectly.

    A name is a module or a package under `facefuse`, such as "faces.processing"; "" is the whole. A name with a slash,
    such as "report/page.css" or "./kernel.py", is that one file. A `Path` is a module anywhere on the disk. Imports are
    not followed into the modules and packages in `without`.
    """
    alone = {name for name in names if isinstance(name, str) and "/" in name}
    left_out = {path for name in without for path in _files_of(name)}
    waiting = [path for name in names if name not in alone for path in _files_of(name)]
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _read(path).imports - left_out
    return found | {_PACKAGE / name for name in alone}


def source_hash(files: Iterable[Path]) -> str:
    """A hash of what these files hold, wherever they are installed."""
    return hashlib.sha256("".join(sorted(_read(path).digest for path in files)).encode()).hexdigest()


def library_versions(files: Iterable[Path]) -> dict[str, str | None]:
    """The installed version of each numerical or drawing library that these files import; None if it is absent."""
    libraries = {library for path in files for library in _read(path).libraries}
    return {library: _installed_version(library) for library in sorted(libraries)}


@cache
def _installed_version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def _files_of(name: str | Path) -> list[Path]:
    if isinstance(name, Path):
        return [name.resolve()]
    folder = _PACKAGE.joinpath(*name.split("."))
    if folder.is_dir():
        return [path for path in folder.rglob("*.*") if path.suffix in (".py", ".html", ".css")]
    return [folder.with_suffix(".py").resolve(strict=True)]


@cache
def _read(path: Path) -> _Source:
    text = path.read_text(encoding="utf-8")
    modules = set(_EXTRA.findall(text))
    for plain, parent, members in _IMPORT.findall(_ONLY_FOR_TYPES.sub("", f"\n{text}")):
        modules.add(plain or parent)
        if _is_our_package(parent):
            modules |= {f"{parent}.{member}" for member in re.findall(r"\w+", members)}
    packages = {module.partition(".")[0] for module in modules}
    return _Source(
        hashlib.sha256(text.encode()).hexdigest(),
        frozenset(filter(None, map(_our_file, modules))),
        frozenset(_LIBRARIES[package] for package in packages & _LIBRARIES.keys()),
    )


@cache
def _is_our_package(module: str) -> bool:
    package, *inner = module.split(".")
    return package == "facefuse" and _PACKAGE.joinpath(*inner).is_dir()


@cache
def _our_file(module: str) -> Path | None:
    if not module.startswith("facefuse."):
        return None
    path = _PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path if path.is_file() else None
