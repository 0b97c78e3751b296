"""The examples in the docs run, and the package installs."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from facefuse.config.layers import PRESETS
from facefuse.config.schema import Config
from tests.support import ROOT, cli, results

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Smaller than what the pages say, to keep the tests quick.
SHORTER = "--set", "ratios=[100]", "--set", "protocol.repeats=2"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, faces):
    for name in "my-scans", "scans":
        Path(name).symlink_to(faces)
    shutil.copy(faces / "synthetic000/00.ply", "visitor.ply")
    text = page.read_text()
    for language, code in re.findall(r"^```(sh|python|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            subprocess.run([sys.executable, "-c", code], check=True)
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            cli(
                "run" if "sweep" in code or "report" in code else "evaluate",
                "-c",
                "example.yaml",
                "--set",
                "cache=cache",
                *SHORTER,
            )
            assert results("runs/example")["accuracy"].max() > 0.5
        else:
            for line in re.findall(r"^facefuse (.*)", code, re.MULTILINE):
                cli(*shlex.split(line, comments=True), *SHORTER)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link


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
        for name in ("report/page.html", "report/page.css", "configs/tables/voice.csv")
    )
    code = "from facefuse.config.loading import *; print(PRESETS, load_config('quick').ratios)"
    run = subprocess.run([sys.executable, "-c", code], cwd="site", capture_output=True, text=True, check=True)
    assert run.stdout.split(maxsplit=1) == [str(Path("site/facefuse/configs").resolve()), "[100.0, 25.0]\n"]
