import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from facefuse.evaluation.bootstrap import Estimate
from facefuse.report.canvas import Line, draw_files, plot_lines
from facefuse.report.claims import CLOSE, FAILS, HOLDS, UNTESTED, judge
from facefuse.report.numbers import rate_of
from facefuse.report.palette import Look
from tests.support import SMALL, classes, cli, write_tables

ODD = "<b>=1+1_&%"


def opened(path, width):
    """The page's text, after the checks that every page must pass."""
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    problems = []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(
            viewport={"width": width, "height": 800}
        )
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith(("data:", path.resolve().as_uri())) or problems.append(request.url),
        )
        page.goto(path.resolve().as_uri())
        assert not problems
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        assert page.locator("td b, th b, li b, h3 b").count() == 0
        return page.inner_text("body")


@pytest.fixture(scope="module")
def run(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    manifest = pd.read_csv(faces / "scans.csv")
    manifest["path"] = [faces / path for path in manifest["path"]]
    manifest.replace({"synthetic000": ODD, "synthetic001": r"=$\nothing{$"}).to_csv(folder / "scans.csv", index=False)
    shutil.copy(faces / "SYNTHETIC.txt", folder)
    cli(
        "report",
        "-i",
        folder / "scans.csv",
        "-o",
        folder / "out",
        *SMALL,
        "--set",
        "ratios=[100, 25]",
        "--set",
        "protocol.by=subject",
    )
    return folder / "out"


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_in_a_browser(run, width):
    text = opened(run / "report.html", width)
    assert all(
        part in text
        for part in (
            ODD,
            "A demonstration",
            "people also trained",
            "do not compare with published",
            "Table 3",
            "Data hash",
        )
    )


def test_report_computes_the_experiment_and_saves_every_form(run):
    names = {path.relative_to(run).as_posix() for path in run.rglob("*")}
    figures = "figure4 figure6 figure7 ratios det cmc histograms missing tree-dt faces accuracy-by-ratio eer-by-ratio"
    assert {f"figures/{name}.{kind}" for name in figures.split() for kind in ("png", "pdf")} <= names
    assert {f"tables/table{number}.{kind}" for number in (1, 2, 3) for kind in ("csv", "md", "tex")} | {
        "results.csv"
    } <= names
    curves = "figure6 figure7 det cmc histograms missing accuracy-by-ratio eer-by-ratio discard"
    assert {f"figures/{name}.csv" for name in curves.split()} <= names
    claims = pd.read_csv(run / "tables/claims.csv")
    assert len(claims) == 17 and UNTESTED not in set(claims["verdict"])


def test_the_curves_files_have_the_results(run):
    results = pd.read_csv(run / "results.csv").query("missing == 0").set_index(["ratio", "method"])
    for row in pd.read_csv(run / "figures/eer-by-ratio.csv").itertuples():
        assert row.eer == pytest.approx(results["eer"][row.ratio, row.method])
    for name, first in ("cmc", "rank == 1"), ("missing", "missing == 0"):
        starts = pd.read_csv(run / f"figures/{name}.csv").query(first)
        assert list(starts.iloc[:, 2]) == pytest.approx(list(results["accuracy"][100][starts["method"]]))


def test_a_figure_embeds_its_font_whatever_the_letters():
    def pdf(label):
        return draw_files(lambda: plot_lines([Line(label, Look("black", "o"), [0], [0])], "", "")[0], False, "")[1]

    assert pdf("Жé").count(b"/FontFile2") == 2 * pdf("flda").count(b"/FontFile2") > 0


def test_names_stay_text(run):
    assert r"\textless{}b\textgreater{}=1+1\_\&\%" in (run / "tables/breakdown-1.tex").read_text()
    assert r"\<b\>=1+1\_\&%" in (run / "tables/breakdown-1.md").read_text()
    for path in run.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str).stack().dropna()
        assert not cells.str.match("[=@]").any(), path


def test_comparisons_are_paired_differences(run):
    accuracy = pd.read_csv(run / "results.csv").query("missing == 0").set_index(["ratio", "method"])["accuracy"]
    for row in pd.read_csv(run / "comparisons.csv").query("missing == 0 and metric == 'accuracy'").itertuples():
        assert row.difference == pytest.approx(accuracy[row.ratio, row.method] - accuracy[row.ratio, "ri"], abs=1e-9)
        assert row.low <= row.difference <= row.high and row.comparisons == 11


def test_thirty_methods_on_tables_with_no_errors():
    write_tables(*classes(spread=(9, 9, 9)), "methods: all\nreport.claims: true")
    cli("run", "--set", "protocol.repeats=1")
    assert "score-anfis" in opened(Path("runs/paper/report.html"), 390)
    best = pd.read_csv("runs/paper/tables/methods.csv").iloc[0]
    assert (best["accuracy"], best["accuracy_low"]) == pytest.approx((1, 0.05 ** (1 / 20)))
    assert pd.read_csv("runs/paper/tables/claims.csv")["verdict"][1] == UNTESTED


def test_verdicts():
    def lead(value):
        return Estimate(value, value + np.linspace(-0.01, 0.01, 999))

    cases = [
        {"a": lead(0.1), "b": lead(0.02)},
        {"a": lead(0.1), "b": lead(0.005)},
        {"a": lead(0.005), "b": lead(-0.02)},
        {},
    ]
    assert [judge(case)[0] for case in cases] == [HOLDS, CLOSE, FAILS, UNTESTED]


def test_a_rate_is_no_finer_than_its_count():
    assert [rate_of(0.012345, 90), rate_of(0.012345, 5000), rate_of(0.00002, 5000), rate_of(0, 5000)] == [
        "1",
        "1.23",
        "<0.02",
        "0.00",
    ]
