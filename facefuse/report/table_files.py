"""A table, and its forms on disk."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import pandas as pd

from facefuse.io.tables import csv_bytes
from facefuse.report.latex import FOREIGN_LETTER, to_latex
from facefuse.report.phrases import at_point


class Table(NamedTuple):
    """A table of the report. A line break in a cell starts its small print."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    data: pd.DataFrame | None = None  # the numbers behind the rows, for the CSV file
    text_columns: int = 1
    wide: bool = False  # on the page, it has nothing beside it

    def files(self, synthetic: bool, point: Mapping[str, object]) -> dict[str, bytes]:
        """As CSV, Markdown and LaTeX, each of which says which `point` of a sweep it shows."""
        data = pd.DataFrame(self.rows, columns=self.header) if self.data is None else self.data
        data, caption = data.assign(**point), f"{self.title}. {self.caption}"
        if point:
            caption += f" {at_point(point)}"
        if synthetic:
            data, caption = data.assign(synthetic=True), f"{caption} Synthetic faces: a demonstration."
        return {
            f"{self.name}.csv": csv_bytes(data),
            f"{self.name}.md": self._markdown(caption).encode(errors="backslashreplace"),
            f"{self.name}.tex": self._latex(caption).encode(),
        }

    def _markdown(self, caption: str) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

        rule = [":--" if index < self.text_columns else "--:" for index in range(len(self.header))]
        lines = [[*map(escape, self.header)], rule, *([*map(escape, row)] for row in self.rows)]
        return "\n".join([escape(caption), "", *(f"| {' | '.join(cells)} |" for cells in lines), ""])

    def _latex(self, caption: str) -> str:
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        lines = [
            r"\centering\small",
            rf"\caption{{{to_latex(caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *_latex_lines(self.header),
            r"\midrule",
            *(line for row in self.rows for line in _latex_lines(row)),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        if any(r"\foreignletter" in line for line in lines):
            lines.insert(0, FOREIGN_LETTER)
        return "\n".join([r"\begin{table}", *lines, r"\end{table}", ""])


def _latex_lines(row: Sequence[str]) -> Iterator[str]:
    """A row, and under it a row for each line of its small print, so that the table fits on a page."""
    for number, cells in enumerate(zip_longest(*(cell.split("\n") for cell in row), fillvalue="")):
        size = r"\scriptsize " if number else ""
        yield " & ".join(size + to_latex(cell) if cell else "" for cell in cells) + r" \\"
