"""Imports follow the order of folders in docs/architecture.md, and every public name says what it is for."""

import ast
import importlib
import re

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "facefuse"
MODULES = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
# These two only gather or start what the other modules define.
ENTRY_POINTS = ("__init__.py", "__main__.py")


def parsed(module):
    return ast.parse((PACKAGE / module).read_text(encoding="utf-8"))


def documented_rows():
    """The row of the architecture's first table that names each folder or module."""
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0]
    rows = {}
    for number, line in enumerate(table.splitlines()):
        rows |= dict.fromkeys(re.findall(r"`(\w+)(?:/|\.py)`", line.split("|")[1]), number)
    return rows


ROWS = documented_rows()


def part_of(module):
    return module.split("/")[0].removesuffix(".py")


def imported_parts(module):
    """The line and the target of each import of a folder or top-level module, inside functions too."""
    for node in ast.walk(parsed(module)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module}:{node.lineno} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            package, *inner = name.split(".")
            if package == "facefuse" and inner and inner != ["__version__"]:
                yield node.lineno, inner[0]


def test_the_table_names_every_part_of_the_package():
    assert set(ROWS) == {part_of(module) for module in MODULES if module not in ENTRY_POINTS}


@pytest.mark.parametrize("part", ROWS)
def test_no_import_points_up(part):
    upward = []
    for module in MODULES:
        if part_of(module) == part:
            # A name that is not in the table comes from the package's `__init__`, which is above everything.
            upward += (
                f"{module}:{line} imports {target}"
                for line, target in imported_parts(module)
                if ROWS.get(target, -1) < ROWS[part]
            )
    assert not upward, "\n".join(upward)


def public_definitions(body):
    kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
    return [node for node in body if isinstance(node, kinds) and not node.name.startswith("_")]


def explained_by_a_base(owner, method, module):
    """Whether the method overrides one that has a docstring, in our code or in a library."""
    name = module.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    bases = getattr(importlib.import_module(f"facefuse.{name}"), owner).__mro__[1:]
    return any(vars(base)[method].__doc__ for base in bases if method in vars(base))


def unexplained(module):
    for node in public_definitions(parsed(module).body):
        if not ast.get_docstring(node):
            yield f"{module}: {node.name}"
        if isinstance(node, ast.ClassDef):
            members = public_definitions(node.body)
            # A property's setter goes by its getter's docstring.
            explained = {member.name for member in members if ast.get_docstring(member)}
            for member in members:
                if member.name not in explained and not explained_by_a_base(node.name, member.name, module):
                    yield f"{module}: {node.name}.{member.name}"


@pytest.mark.parametrize("part", ROWS)
def test_every_public_function_and_class_has_a_docstring(part):
    missing = [name for module in MODULES if part_of(module) == part for name in unexplained(module)]
    assert not missing, "\n".join(missing)
