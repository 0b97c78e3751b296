"""Work out what each column of a list of scores holds: from `--columns`, from the header, or from the cells."""

import math
import re
from typing import NamedTuple

import pandas as pd

from facefuse.errors import FacefuseError, suggest
from facefuse.io.comparisons import ScoreOptions, same_id
from facefuse.io.score_labels import are_labels
from facefuse.io.tables import Table, column_key, is_number, number_in

# The headers that name each role, the most trusted first.
HEADERS = {
    "score": "score scores similarity sim llr distance dist",
    "claimed": "bio_ref_subject_id bio_ref_subject claimed claimed_id gallery_subject reference_subject model_subject",
    "real": "probe_subject_id probe_subject real real_id true_id query_subject",
    "probe": "probe_template_id probe_key probe_reference_id probe probe_id query query_id test test_id",
    "model": "bio_ref_template_id model model_id gallery gallery_id reference reference_id enrol enroll enrol_id "
    "enroll_id",
    "attack": "probe_attack_type attack_type",
    "label": "label labels y_true truth ground_truth is_genuine genuine is_same issame same is_match is_target mated",
}
# In a column with one of these names, a 1 would mean the opposite of what it usually does.
_NEGATED_HEADERS = ("impostor", "imposter", "is_impostor", "is_imposter", "different", "is_different", "nontarget")
# A column with such a name holds what the system said, not what is true.
_DECISION_HEADER = re.compile("pred|decision|accept|result|output|verified")
_BOB_LAYOUTS = {4: ("claimed", "real", "probe", "score"), 5: ("claimed", "model", "real", "probe", "score")}
_OTHER = "other"
_MOST_SPELLINGS = 12  # in one column of labels, with any mistyped ones


class ScoreRows(NamedTuple):
    """The rows of a list of scores, and the position of the column that has each role in `HEADERS`."""

    frame: pd.DataFrame
    roles: dict[str, int]
    genuine_label: str | None = None

    def ids(self, role: str) -> pd.Categorical | None:
        """The column with this role, if there is one."""
        return self.frame[self.roles[role]].array if role in self.roles else None


def read_rows(table: Table, options: ScoreOptions) -> ScoreRows:
    """Read a list of scores. Where its columns could be read in two ways, the error names `--columns`."""
    if options.columns:
        return _as_told(table, options.columns)
    named = named_roles(table) if has_header(table) else {}
    if {"claimed", "real", "score"} <= named.keys():
        named.pop("label", None)
        return ScoreRows(_read(table, named["score"], set(named.values())), named)
    if not options.needs_labels and "score" in named and len(named) == table.filled_width:
        return ScoreRows(_read(table, named["score"], set(named.values())), named)
    return _from_cells(table, named, keyed=options.key is not None)


def has_header(table: Table) -> bool:
    """Every row of scores has a number, so a first row with none is a header. So is pandas' 0, 1, 2, …."""
    first = table.header[: table.filled_width]
    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return True
    return not any(map(is_number, first))


def named_roles(table: Table) -> dict[str, int]:
    """The columns that the first row names in a usual way."""
    found = {role: table.column(*names.split()) for role, names in HEADERS.items()}
    return {role: column for role, column in found.items() if column is not None}


def with_pair(frame: pd.DataFrame, roles: dict[str, int], others: list[int]) -> dict[str, int]:
    """Add the probe and the model to `roles`, if the `others` are just enough columns to hold them."""
    missing = [role for role in ("model", "probe") if role not in roles]
    if len(others) != len(missing):
        return roles
    # A gallery is seldom larger than its set of probes. Of equals, the model comes first, as in Kaldi.
    fewest_first = sorted(others, key=lambda column: len(frame[column].cat.categories))
    return roles | dict(zip(missing, fewest_first, strict=True))


def _read(table: Table, score: int | None, text: set[int]) -> pd.DataFrame:
    return table.read(text - {score}, has_header(table), gaps=False)


def _as_told(table: Table, columns: str) -> ScoreRows:
    entries = [entry.strip().partition("=") for entry in columns.split(",")]
    if len(entries) != table.filled_width:
        raise FacefuseError(
            f"--columns names {len(entries)} columns, but {table.path} has {table.filled_width}. "
            f"Name each of them, with '{_OTHER}' for one that does not matter."
        )
    roles, genuine_label = {}, None
    for column, (role, _, value) in enumerate(entries):
        if role not in (*HEADERS, _OTHER) or (value and role != "label"):
            raise FacefuseError(f"--columns: '{role}' is not a kind of column. {suggest(role, [*HEADERS, _OTHER])}")
        if role in roles:
            raise FacefuseError(f"--columns names '{role}' twice. Use '{_OTHER}' for a column that does not matter.")
        if role != _OTHER:
            roles[role] = column
        genuine_label = value or genuine_label
    if "score" not in roles:
        raise FacefuseError("--columns must say which column is the score, as in model,probe,label,score.")
    return ScoreRows(_read(table, roles["score"], set(roles.values())), roles, genuine_label)


def _from_cells(table: Table, named: dict[str, int], keyed: bool) -> ScoreRows:
    """The first rows show which columns could be the score or the label, and the whole file decides."""
    width, body = table.filled_width, table.head[has_header(table) :]
    samples = [[row[column] for row in body if column < len(row) and row[column]] for column in range(width)]
    numeric = [column for column in range(width) if any(map(is_number, samples[column]))]
    if "label" in named:
        labels = [named["label"]]
    else:
        labels = [column for column in range(width) if column not in named.values() and _mostly_labels(samples[column])]
    if has_header(table):
        labels = [column for column in labels if not _DECISION_HEADER.search(table.header[column].casefold())]
    if keyed and width <= 3:
        labels = [column for column in labels if column not in numeric or "label" in named]
    score = named.get("score")
    unnamed = [column for column in numeric if column not in named.values()]
    if score is None:
        score = _evident_score(table, samples, unnamed, labels)
    labels = [column for column in labels if column != score]
    if width == 2 and score is not None and not keyed:
        label = 1 - score
        _check_not_negated(table, label)
        # Numbers are read faster than text.
        return ScoreRows(_read(table, score, {label} - set(numeric)), {"label": label, "score": score})

    frame = _read(table, score, set(range(width)))
    if "label" not in named:
        labels = [column for column in labels if _is_label(frame, width, column, score)]
    if score is None:
        score, labels = _whole_score(table, frame, unnamed, labels)
        frame = _read(table, score, set(range(width)))
    roles = named | {"score": score}
    if not labels and width in _BOB_LAYOUTS and score == width - 1:
        rows = ScoreRows(frame, {role: column for column, role in enumerate(_BOB_LAYOUTS[width])})
        if "attack" not in named and named.get("real", width - 3) == width - 3 and _fits_bob(frame, rows.roles):
            return rows
        raise _doubt(table, "it is not clear that the columns are bob's")
    if len(labels) > 1:
        raise _doubt(table, f"columns {labels[0] + 1} and {labels[1] + 1} could each be the label")
    if labels:
        _check_not_negated(table, labels[0])
        roles["label"] = labels[0]
    others = [column for column in range(width) if column not in roles.values() and table.header[column]]
    roles = with_pair(frame, roles, others)
    if labels and len(others) > 1 and not {"probe", "model"} <= roles.keys():
        raise _doubt(table, "it is not clear which columns name the two samples")
    return ScoreRows(frame, roles)


def _mostly_labels(cells: list[str]) -> bool:
    """A mistyped label must be reported, and not make its column pass for ids."""
    return sum(are_labels([cell]) for cell in cells) > 0.9 * len(cells)


def _evident_score(table: Table, samples: list[list[str]], numeric: list[int], labels: list[int]) -> int | None:
    """The score's column, or None if the scores are whole numbers that the first rows cannot tell from labels."""

    def has_fractions(cells: list[str]) -> bool:
        numbers = (number_in(cell) for cell in cells)
        return any(number is not None and not math.isnan(number) and not number.is_integer() for number in numbers)

    fractional = [column for column in numeric if has_fractions(samples[column])]
    if len(fractional) > 1:
        raise _doubt(table, f"columns {fractional[-2] + 1} and {fractional[-1] + 1} could each be the score")
    if fractional:
        return fractional[0]
    if not numeric and len(table.head) > 1:
        raise FacefuseError(f"{table.path} has no column of scores. If it is a key, give it with --key.")
    if len(numeric) > 1 and labels:
        return None
    return max(numeric, default=len(samples) - 1)


def _whole_score(table: Table, frame: pd.DataFrame, numeric: list[int], labels: list[int]) -> tuple[int, list[int]]:
    """The column of scores that are whole numbers, and the columns that can still be labels."""
    if table.filled_width == 2 and len(labels) != 1:
        if not labels or "-1" in frame[0].cat.categories:  # bob.measure's
            return 1, [0]
        raise _doubt(table, "either column could be the label")
    candidates = [column for column in numeric if column not in labels]
    if not labels:
        return numeric[-1], labels
    if len(candidates) != 1:
        raise _doubt(table, "it is not clear which column of whole numbers is the score")
    return candidates[0], labels


def _is_label(frame: pd.DataFrame, width: int, column: int, score: int | None) -> bool:
    """Whether a column that starts like labels is one. People, and each person's probes, may be numbered 0 and 1."""
    if len(frame[column].cat.categories) > _MOST_SPELLINGS:
        return False
    counts = frame[column].value_counts()
    labels = [cell for cell, count in counts.items() if count and are_labels([cell])]
    if counts[labels].sum() <= 0.9 * len(frame):
        return False
    others = [other for other in range(width) if other not in (column, score)]
    if len(others) < 2 or not all(map(is_number, labels)):
        return True
    if len(labels) == 1 or (width in _BOB_LAYOUTS and _are_two_people(frame[0], frame[width - 3])):
        return False
    # A pair has one label. It has both values, though, if they number the probes or the models.
    return bool((frame.groupby(others, observed=True)[column].nunique() > 1).mean() < 0.02)


def _are_two_people(claimed: pd.Series, real: pd.Series) -> bool:
    return claimed.nunique() == 2 and set(claimed.unique()) == set(real.unique())


def _fits_bob(frame: pd.DataFrame, roles: dict[str, int]) -> bool:
    """False if the probe's column behaves like a fact about a pair of samples, such as a label or a fold."""
    claimed, real, probe = (frame[roles[role]] for role in ("claimed", "real", "probe"))
    if len(probe.cat.categories) >= len(real.cat.categories):
        return True
    genuine = same_id(claimed.array, real.array)
    if probe[genuine].nunique() > 1 and real[genuine].duplicated().any():
        return True
    varies_for_a_person = probe.groupby(real, observed=True).nunique().max() > 1
    return not varies_for_a_person or probe.groupby([claimed, real], observed=True).nunique().max() > 1


def _check_not_negated(table: Table, label: int) -> None:
    if has_header(table) and column_key(table.header[label]) in _NEGATED_HEADERS:
        raise _doubt(table, f"it is not clear which value of '{table.header[label]}' marks a genuine score")


def _doubt(table: Table, doubt: str) -> FacefuseError:
    examples = {
        2: "label,score or score,label=1",
        3: "model,probe,score or other,label,score",
        4: "model,probe,label,score or claimed,real,probe,score",
    }
    example = examples.get(table.filled_width, "claimed,model,real,probe,score or other,model,probe,label,score")
    return FacefuseError(
        f"{table.path}: {doubt}. Say what each column holds with --columns, as in {example}. "
        "Write label=WORD to name the label of genuine scores."
    )
