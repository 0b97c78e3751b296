"""The examples in the docs run, and the package installs."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest

from facefuse.config.layers import PRESETS
from facefuse.config.schema import Config
from facefuse.faces.descriptors import DESCRIPTORS
from tests.support import ROOT, cli, results

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Smaller than what the pages say, to keep the tests quick.
SHORTER = "--set", "ratios=[100]", "--set", "protocol.repeats=2"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@patch.dict(DESCRIPTORS)  # forget what a page's plug-in adds
def test_the_examples_run(page, faces, cache):
    Path("my-scans").symlink_to(faces)
    for number, name in enumerate(["a.ply", "b.ply", "visitor.ply"]):
        shutil.copy(faces / f"synthetic000/0{number}.ply", name)
    quickly = "--set", f"cache={cache}", *SHORTER
    for language, code in re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\w+\.(?:py|yaml))\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            cli("run" if "sweep" in code or "report:" in code else "evaluate", "-c", "example.yaml", *quickly)
            assert results("runs/example")["accuracy"].max() > 0.5
        else:
            for line in re.findall(r"^facefuse (.*)", code, re.MULTILINE):
                cli(*shlex.split(line, comments=True), *quickly)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "data/README.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize("preset", sorted(path.stem for path in PRESETS.glob("multi-*")))
def test_each_context_has_an_example_that_runs(preset):
    cli("evaluate", "-c", preset)
    assert results(f"runs/{preset}")["accuracy"].iloc[-1] > 0.8


def test_every_key_is_in_the_manual():
    manual = (ROOT / "docs/config.md").read_text()
    for section, field in Config.model_fields.items():
        inner = getattr(field.annotation, "model_fields", {})
        for key in [each.alias or name for name, each in inner.items()] or [section]:
            assert re.search(rf"`(\w+\.)?{key}[`.]", manual), key


def test_the_wheel_works_from_any_folder():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    zipfile.ZipFile(next(Path().glob("*.whl"))).extractall("site")
    assert all(
        Path("site/facefuse", name).exists()
        for name in ("report/page.html", "report/page.css", "configs/rgbd.yaml", "geometry/head_model.npz")
    )
    code = "from facefuse.config import layers, loading; print(layers.PRESETS, loading.load_config('quick').ratios)"
    run = subprocess.run([sys.executable, "-c", code], cwd="site", capture_output=True, text=True, check=True)
    assert run.stdout.split(maxsplit=1) == [str(Path("site/facefuse/configs").resolve()), "[100.0, 25.0]\n"]
