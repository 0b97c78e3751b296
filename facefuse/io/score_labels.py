"""The labels that say whether a comparison is genuine, in their usual spellings."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from facefuse.arrays import Ints
from facefuse.io.tables import Table, number_in

IMPOSTOR, GENUINE, ATTACK, UNKNOWN = range(4)
_SPELLINGS = {
    GENUINE: "true t yes y target tgt tar genuine gen g same match matched mate mated client positive pos intra",
    IMPOSTOR: "false f no n nontarget non impostor imposter imp i different diff notsame nonmatch nomatch mismatch "
    "mismatched unmatched nonmate nonmated negative neg inter",
    ATTACK: "attack spoof",
}
_KINDS = {word: kind for kind, words in _SPELLINGS.items() for word in words.split()}


def label_kind(cell: str) -> int:
    """Which of GENUINE, IMPOSTOR, ATTACK and UNKNOWN a cell stands for."""
    number = number_in(cell)
    if number is not None:
        return {1.0: GENUINE, 0.0: IMPOSTOR, -1.0: IMPOSTOR}.get(number, UNKNOWN)
    return _KINDS.get(re.sub(r"[\s_-]", "", cell.casefold()), UNKNOWN)


def are_labels(cells: Iterable[str]) -> bool:
    """Whether every cell is a usual label."""
    return all(label_kind(cell) != UNKNOWN for cell in cells)


def read_labels(table: Table, column: pd.Series, genuine_label: str | None = None) -> Ints:
    """The kind of each row. `column` is from `Table.read`, as text or as numbers."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    cells = [str(value) for value in values]
    if genuine_label is None:
        kinds = [label_kind(cell) for cell in cells]
        numbers = [number_in(cell) for cell in cells]
        if -1 in numbers:  # beside 1 and -1, a 0 may mean that the answer is not known
            kinds = [UNKNOWN if number == 0 else kind for number, kind in zip(numbers, kinds, strict=True)]
    else:
        kinds = [GENUINE if cell.casefold() == genuine_label.casefold() else IMPOSTOR for cell in cells]
        kinds = [kind if cell else UNKNOWN for cell, kind in zip(cells, kinds, strict=True)]
    if UNKNOWN in kinds:
        wrong = kinds.index(UNKNOWN)
        raise table.error(
            column.index[np.argmax(codes == wrong)],
            f"the label '{cells[wrong]}' is not known. Use 1 for a genuine score and either 0 or -1 for an impostor's, "
            "or words such as target and nontarget; or name the genuine label, as in --columns label=same,score.",
        )
    return np.array(kinds, np.int8)[codes]
