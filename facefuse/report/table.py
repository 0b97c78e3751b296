"""A table, and its forms on disk."""

import re
from typing import NamedTuple

import pandas as pd

from facefuse.io.tables import csv_bytes

_LATEX = {
    **{letter: "\\" + letter for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"−": "$-$", "–": "--", "†": r"\dag{}", "\n": " "},
}


class Table(NamedTuple):
    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    data: pd.DataFrame | None = None  # the numbers behind the rows, for the CSV file
    text_columns: int = 1

    def files(self, synthetic: bool) -> dict[str, bytes]:
        data = pd.DataFrame(self.rows, columns=self.header) if self.data is None else self.data
        caption = f"{self.title}. {self.caption}" + " Synthetic faces: a demonstration." * synthetic
        return {
            f"{self.name}.csv": csv_bytes(data.assign(synthetic=True) if synthetic else data),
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
