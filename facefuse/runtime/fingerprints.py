"""Tell one version of a plug-in from another, by its code and by every value that the code can reach.

A pickle would not do: it holds the path of the file, it orders sets differently in each process, and it gives only the
name of a function that can be imported.
"""

import ast
import copyreg
import dis
import hashlib
import importlib
import importlib.util
import linecache
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from facefuse.fusion.registry import METHODS, Entry
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.versions import library_versions, source_files, source_hash

_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# What Python notes on a class or a module for its own use.
_BOOKKEEPING = frozenset(
    f"__{name}__"
    for names in (
        "annotate_func annotations annotations_cache builtins cached dict doc file firstlineno loader module name",
        "package path slotnames spec static_attributes warningregistry weakref",
    )
    for name in names.split()
) | {"_abc_impl"}


def _registered() -> dict[str, Any]:
    return {f"image kind '{name}'": draw for name, draw in IMAGE_KINDS.items()} | {
        f"method '{name}'": entry.make for name, entry in METHODS.items()
    }


# `facefuse.plugins` imports this module before it adds anything to the tables.
_BUILT_IN = _registered()


def plug_ins() -> dict[str, Any]:
    """The image kinds and methods that the user has added, each under a title such as "method 'mine'"."""
    return {title: function for title, function in _registered().items() if title not in _BUILT_IN}


def plug_in_fingerprints(image_kinds: Iterable[str], method: Entry) -> dict[str, str]:
    """The lasting fingerprint, by title, of those among these image kinds and this method that are plug-ins."""
    titles = {f"image kind '{name}'" for name in image_kinds}
    titles |= {f"method '{name}'" for name, entry in METHODS.items() if entry is method}
    return {title: lasting_fingerprint(function) for title, function in plug_ins().items() if title in titles}


def is_built_in(function: Any) -> bool:
    """Whether this is one of our own image kinds or methods, and no plug-in has given it a second name."""
    ours = any(function is each for each in _BUILT_IN.values())
    return ours and not any(function is each for each in plug_ins().values())


def exact_fingerprint(plug_in: Any) -> str:
    """For the cache. It changes with any edit to the plug-in's files, and with the libraries that it calls."""
    return _Exact(plug_in).digest(plug_in)


def lasting_fingerprint(plug_in: Any) -> str:
    """For a file that users keep. It outlasts upgrades, new comments, and edits to code that the plug-in never calls.

    It is taken once for each object, because a plug-in may fill tables of its own as it works.
    """
    if id(plug_in) not in _LASTING:
        _LASTING[id(plug_in)] = plug_in, _Lasting(plug_in).digest(plug_in)
    return _LASTING[id(plug_in)][1]


_LASTING: dict[int, tuple[Any, str]] = {}  # each holds on to its object, so that the id stays taken


class _Walk:
    """Hashes the user's own code and values by what they hold, and a library's functions and classes by name."""

    def __init__(self, plug_in: Any) -> None:
        while isinstance(plug_in, partial):
            plug_in = plug_in.func
        # A plug-in that was installed with pip lies among the libraries, but is the user's code all the same.
        self._own_package = str(getattr(plug_in, "__module__", None)).partition(".")[0]
        self._seen: dict[int, tuple[Any, str]] = {}

    def digest(self, value: Any) -> str:
        """Equal for values that are made alike, in any process."""
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, hashlib.sha256(repr(self._parts(value)).encode()).hexdigest()
        return self._seen[id(value)][1]

    def _code(self, code: CodeType) -> Any:
        """What stands for the body of a function."""
        constants = [self._code(each) if isinstance(each, CodeType) else self.digest(each) for each in code.co_consts]
        arguments = code.co_argcount, code.co_kwonlyargcount, code.co_varnames
        return code.co_code, code.co_exceptiontable, code.co_names, arguments, constants

    def _library(self, module: ModuleType) -> Any:
        """What stands for a module that is not the user's."""
        raise NotImplementedError

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind is bytes:
            return hashlib.sha256(value).hexdigest()
        if kind in (list, tuple):
            return kind.__name__, [*map(self.digest, value)]
        if kind in (dict, MappingProxyType):
            return "dict", [(self.digest(key), self.digest(item)) for key, item in value.items()]
        if kind in (set, frozenset):
            return "set", sorted(map(self.digest, value))
        if kind is np.ndarray or isinstance(value, np.generic):
            return str(value.dtype), value.shape, self.digest(_contents(value))
        if isinstance(value, ModuleType):
            return (self._library(value), value.__name__) if self._is_library(value) else self._members(value)
        if (module := self._library_of(value)) is not None:
            return self._library(module), _name_of(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self.digest(value.__bases__), self._members(value)
        return self.digest(_ingredients(value))

    def _function(self, function: FunctionType) -> Any:
        reached: dict[str, Any] = {}
        for step in _instructions(function.__code__):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                reached[step.argval] = function.__globals__[step.argval]
            elif step.opname == "IMPORT_NAME":
                reached[f"import {step.argval}"] = self._imported(step.argval)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                reached[name] = cell.cell_contents
        values = dict(sorted(reached.items())), function.__defaults__, function.__kwdefaults__, vars(function)
        return self._code(function.__code__), self.digest(values)

    def _imported(self, name: str) -> ModuleType | None:
        """A module of the user's that a function imports when it is called."""
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(name.partition(".")[0])
            if spec and not self._is_library(importlib.util.module_from_spec(spec)):
                return importlib.import_module(name)
        return None

    def _members(self, holder: type | ModuleType) -> str:
        return self.digest({name: item for name, item in sorted(vars(holder).items()) if name not in _BOOKKEEPING})

    def _is_library(self, module: ModuleType) -> bool:
        package, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
        if package == "facefuse" or package in sys.builtin_module_names:
            return True
        if package == "__main__" or (package == self._own_package and package not in sys.stdlib_module_names):
            return False
        return str(file).startswith(_LIBRARY_FOLDERS)

    def _library_of(self, value: Any) -> ModuleType | None:
        """The library from which this very function or class can be imported."""
        module = sys.modules.get(str(getattr(value, "__module__", "")))
        if module is None or not _name_of(value) or not self._is_library(module):
            return None
        found: Any = module
        for name in _name_of(value).split("."):
            found = getattr(found, name, None)
        return module if found is value or (isinstance(value, type) and module.__name__ == "builtins") else None


class _Exact(_Walk):
    def _code(self, code: CodeType) -> Any:
        return super()._code(code), self.digest(_source_of(code))

    def _library(self, module: ModuleType) -> Any:
        package = module.__name__.partition(".")[0]
        if package == "facefuse":
            files = source_files(module.__name__.partition(".")[2])
            return module.__name__, source_hash(files), library_versions(files)
        return module.__name__, str(getattr(sys.modules.get(package), "__version__", ""))


class _Lasting(_Walk):
    def __init__(self, plug_in: Any) -> None:
        super().__init__(plug_in)
        self._folder: Path | None = None  # of the first code that is met

    def digest(self, value: Any) -> str:
        """A path in the plug-in's folder counts from there, so that it can move together with the files beside it."""
        if isinstance(value, str | Path) and self._folder and Path(value).is_relative_to(self._folder):
            return repr(("beside", Path(value).relative_to(self._folder).as_posix()))
        return super().digest(value)

    def _code(self, code: CodeType) -> Any:
        """The source without its comments, where there is one: the bytecode differs with each version of Python."""
        self._folder = self._folder or Path(code.co_filename).resolve().parent
        with suppress(SyntaxError):
            written = [
                ast.unparse(node)
                for node in ast.walk(ast.parse(_source_of(code)))
                if isinstance(node, ast.FunctionDef | ast.Lambda) and _first_line(node) == code.co_firstlineno
            ]
            if len(written) == 1:
                return written
        return super()._code(code)

    def _library(self, module: ModuleType) -> Any:
        return module.__name__.partition(".")[0]


def _ingredients(value: Any) -> Any:
    """What an instance of any class is made from."""
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if isinstance(value, cached_property):
        return value.func
    if type(value).__module__.startswith(("functools", "numba")) and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    try:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # such as a lock, an open file or a network's session, each with its own exception
        return type(value), getattr(value, "__dict__", None)
    if isinstance(recipe, str):
        return type(value), recipe
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _contents(array: np.ndarray | np.generic) -> Any:
    # The bytes of objects are addresses, and those of records have padding that nobody sets.
    return array.tolist() if array.dtype.hasobject or array.dtype.names else array.tobytes()


def _name_of(value: Any) -> str:
    return str(getattr(value, "__qualname__", None) or getattr(value, "__name__", ""))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _source_of(code: CodeType) -> str:
    """The whole file, or notebook cell, that holds this code."""
    linecache.checkcache(code.co_filename)
    return "".join(linecache.getlines(code.co_filename))


def _first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
