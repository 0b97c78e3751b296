import shutil
import subprocess
from pathlib import Path

import pytest

from facefuse.report.latex import to_latex
from facefuse.report.table_files import Table


def latex(header, rows, title="Title"):
    return Table("t", title, "5 %.", header, rows).files(synthetic=False, point={})["t.tex"].decode()


def test_a_table_is_booktabs_with_its_small_print_in_a_row_below():
    rows = "{[}x{]} & 1 \\\\\n & \\scriptsize (0--2) \\\\\n"
    assert f"\\toprule\na & b \\\\\n\\midrule\n{rows}\\bottomrule" in latex(["a", "b"], [["[x]", "1\n(0–2)"]])


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("a_b & 5 % #1 $", r"a\_b \& 5 \% \#1 \$"),
        ("Jose\u0301 Dvořák", "José Dvořák"),
        ("Nguyễn", r"Nguy\~{\^{e}}n"),
        ("a--b\tc", "a-{}-b c"),
        ("张", r"\foreignletter{张}{5F20}"),
    ],
)
def test_text_stays_text(text, source):
    assert to_latex(text) == source


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
def test_any_name_compiles():
    letters = "".join(map(chr, [*range(1, 0x250), *range(0x1E00, 0x1F00)])) + "†‡−–—…€“”≤λЖ张😀"
    names = [letters[start : start + 40] for start in range(0, len(letters), 40)]
    odd = "_%&#${}~^\\ é ą ș 张"
    Path("t.tex").write_text(latex([odd, odd], [[name, "*"] for name in names], odd), encoding="utf-8")
    Path("paper.tex").write_text(r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, done.stdout[-1000:]
    assert "Missing character" not in Path("paper.log").read_text(errors="replace")
