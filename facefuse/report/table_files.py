"""A table, and its forms on disk."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from facefuse.io.tables import csv_bytes
from facefuse.report.phrases import at_point

_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"−": "$-$", "–": "--", "†": r"\dag{}", "\n": " "},
}


class Table(NamedTuple):
    """A table of the report. A line break in a cell starts its small print."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    data: pd.DataFrame | None = None  # the numbers behind the rows, for the CSV file
    text_columns: int = 1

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
            f"{self.name}.md": self._markdown(caption).encode(),
            f"{self.name}.tex": self._latex(caption).encode(),
        }

    def _markdown(self, caption: str) -> str:
        def escape(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

        rule = [":--" if index < self.text_columns else "--:" for index in range(len(self.header))]
        lines = [[*map(escape, self.header)], rule, *([*map(escape, row)] for row in self.rows)]
        return "\n".join([escape(caption), "", *(f"| {' | '.join(cells)} |" for cells in lines), ""])

    def _latex(self, caption: str) -> str:
        def escape(text: str) -> str:
            return text.translate(str.maketrans(_LATEX))

        header, *rows = (" & ".join(map(escape, cells)) + r" \\" for cells in (self.header, *self.rows))
        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        start = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{escape(caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
        ]
        return "\n".join([*start, header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
