"""A method's colour and marker, the same in every figure. The colours are Okabe and Ito's and Paul Tol's."""

from collections.abc import Sequence
from typing import NamedTuple


class Look(NamedTuple):
    """How a method's line is drawn."""

    colour: str
    marker: str
    dashes: str = "-"


GENUINE, IMPOSTOR = "#0072B2", "#E69F00"
_FIXED = {
    "dt": Look("#D55E00", "o"),
    "dt-literal": Look("#E69F00", "s"),
    "concat": Look("#0072B2", "^"),
    "rrw": Look("#56B4E9", "v"),
    "mrrw": Look("#009E73", "D"),
    "flda": Look("#CC79A7", "P"),
    "best": Look("#882255", "*"),
    "shape": Look("#6699CC", "d"),
    "appearance": Look("#E69F00", "h"),
    "ri": Look("#000000", "o", "--"),
    "mpci": Look("#999933", "s", "--"),
    "aei": Look("#AA4499", "^", "--"),
}
_SPARE = ("#332288", "#44AA99", "#777777", "#117733", "#CC6677", "#6699CC", "#661100")
_MARKERS = "X<>hpd"


def looks_of(methods: Sequence[str], sets: Sequence[str]) -> dict[str, Look]:
    """A look for each method. A single feature set is dashed, and its variants share its colour."""
    looks: dict[str, Look] = {}
    spare = 0
    for name in methods:
        parent = name.rpartition("-")[0]
        if parent in sets and name not in sets and parent in looks:
            looks[name] = Look(
                looks[parent].colour, "x" if name.endswith("-pca") else _MARKERS[len(looks) % len(_MARKERS)], "-."
            )
        elif name in _FIXED:
            looks[name] = _FIXED[name]
        else:
            looks[name] = Look(
                _SPARE[spare % len(_SPARE)], _MARKERS[spare % len(_MARKERS)], "--" if name in sets else "-"
            )
            spare += 1
    return looks
