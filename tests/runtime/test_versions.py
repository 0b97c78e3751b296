"""A cache key covers the code that made the entry, and no other."""

import ast

from facefuse import versions
from facefuse.io.scans import READERS
from facefuse.runtime.cache import code_version
from facefuse.versions import source_files
from tests.support import ROOT

PACKAGE = ROOT.resolve() / "facefuse"


def names(*modules, **options):
    return {path.relative_to(PACKAGE).as_posix() for path in source_files(*modules, **options)}


def imports_in(node):
    if isinstance(node, ast.ImportFrom):
        assert node.level == 0, "a relative import would be missed"
        yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))
    elif isinstance(node, ast.Import):
        yield from (each.name for each in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_in(child)


def test_every_import_that_python_sees_is_followed():
    for path in PACKAGE.rglob("*.py"):
        files = {PACKAGE.parent / f"{name.replace('.', '/')}.py" for name in imports_in(ast.parse(path.read_bytes()))}
        assert versions._read(path).imports == {file for file in files if file.is_file()}, path


def test_imports_are_followed_down_and_never_up():
    geometry = names("faces.processing")
    assert {"geometry/vectors.py", "kernel.py", "io/vrml.py"} <= geometry
    assert not [name for name in geometry if name.startswith(("fusion", "config", "evaluation"))]
    assert not [name for name in names("experiment") if name.startswith(("report", "cli"))]
    assert "report/page.css" in names("report")
    assert names("report/page.py") == {"report/page.py"}


def test_no_reader_is_part_of_another_or_of_the_geometry_that_leaves_them_out():
    readers = {module.replace(".", "/") + ".py" for module in READERS.values()}
    assert not names("faces.processing", without=READERS.values()) & readers
    assert all(len(names(module) & readers) == 1 for module in READERS.values())


def test_a_new_library_changes_only_the_code_that_uses_it(monkeypatch):
    modules = "geometry.simplification.engines", "io.vrml"
    before = [*map(code_version.__wrapped__, modules)]
    installed = versions._installed_version
    monkeypatch.setattr(versions, "_installed_version", lambda name: "99" if name == "open3d" else installed(name))
    after = [*map(code_version.__wrapped__, modules)]
    assert after[0] != before[0] and after[1] == before[1]
