"""Scores with a line for each comparison: in one file, or in PyEER's two."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats
from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.comparisons import Comparisons, Identities, ScoreOptions, check_spelling, same_id
from facefuse.io.packed import read_packed
from facefuse.io.score_columns import ScoreRows, read_rows
from facefuse.io.score_keys import label_from_key
from facefuse.io.score_labels import ATTACK, GENUINE, read_labels
from facefuse.io.self_comparisons import same_sample, without_self
from facefuse.io.tables import Table, is_number

log = logging.getLogger(__name__)
_NO_ATTACK = r"|0|-|none|nan?|n/a|null|false|no|bona[ _-]?fide|licit|real|live|genuine"
_ATTACKER = r"(attack|spoof)(/.*)?"
# As many scores as the largest table could list.
_MOST_COUNTED = limits.TABLE_BYTES // 20


def read_list(table: Table, options: ScoreOptions) -> Comparisons:
    """A file with a line for each comparison, without its presentation attacks and self comparisons."""
    name, rows = str(table.path), read_rows(table, options)
    scores = table.numbers(rows.frame[[rows.roles["score"]]])[:, 0]
    probe, model, claimed, real = map(rows.ids, Identities._fields)
    if not options.needs_labels and real is not None and (real == "").all():
        real = None
    pair = None if probe is None or model is None else Identities(probe, model)
    attacks = _marked_attacks(rows)
    if "label" in rows.roles:
        kinds = read_labels(table, rows.frame[rows.roles["label"]], rows.genuine_label)
        if pair and _name_people(pair, kinds == GENUINE):
            pair = None
        comparisons = Comparisons(name, scores, kinds == GENUINE, pair)
        attacks |= kinds == ATTACK
    elif claimed is not None and real is not None:
        empty = rows.frame.index[((claimed == "") | (real == "")) & ~attacks]
        if len(empty):
            raise table.error(empty[0], "a subject's id is empty.")
        check_spelling(table.path, real, claimed)
        ids = None if probe is None else Identities(probe, claimed if model is None else model, claimed, real)
        comparisons = Comparisons(name, scores, same_id(claimed, real), ids)
        attacks |= _matches(real, _ATTACKER) & ~comparisons.genuine
    elif options.key and (pair or table.filled_width == 1):
        comparisons = label_from_key(name, scores, pair, options.key, options.encoding)
    elif not options.needs_labels:
        if pair is None and probe is not None and claimed is not None:
            pair = Identities(probe, claimed)
        if pair and len(empty := rows.frame.index[(pair.probe == "") | (pair.model == "")]):
            raise table.error(empty[0], "an id is empty. Give it, or remove the row.")
        return Comparisons.unlabelled(name, scores, pair)
    else:
        raise FacefuseError(
            f"{name} has {table.filled_width} column(s), and none says which scores are genuine. Give the labels with "
            "--key; or say what each column holds with --columns, as in claimed,real,score where the ids name "
            "people; or give separate lists of scores with --genuine and --impostor."
        )
    if "label" in rows.roles or (claimed is not None and real is not None):
        comparisons = comparisons.without(attacks, "presentation attacks, which are neither genuine nor impostors")
        if options.key:
            log.warning("%s says itself which scores are genuine, so %s is not used for it.", name, options.key)
    return comparisons if options.keep_self else without_self(comparisons, same_sample(comparisons))


def read_two_lists(genuine: Path, impostor: Path, options: ScoreOptions) -> Comparisons:
    """A file of genuine scores and one of impostors', each with the score last on its line."""
    genuine_table, impostor_table = (
        Table(path, options.encoding, data=read_packed(path)) for path in (genuine, impostor)
    )
    genuine_scores, same = _last_column(genuine_table, find_self=not options.keep_self)
    impostor_scores, _ = _last_column(impostor_table, find_self=False)
    if options.histogram:
        impostor_scores = _counted_scores(impostor, impostor_scores)
    elif (
        options.histogram is None
        and impostor_table.filled_width == 1
        and _may_be_counts(impostor_scores, genuine_scores, options.distance)
    ):
        raise FacefuseError(
            f"{impostor} looks like PyEER's histogram layout, in which line n counts the impostors with the score "
            "n, from 0. If it is, add --histogram. If each line is one score, add --no-histogram."
        )
    scores = np.concatenate([genuine_scores, impostor_scores])
    comparisons = Comparisons(f"{genuine} and {impostor}", scores, np.arange(len(scores)) < len(genuine_scores))
    return without_self(comparisons, np.pad(same, (0, len(impostor_scores))))


def _name_people(pair: Identities, genuine: Bools) -> bool:
    """Whether two ids only repeat the label, and do not tell a person's comparisons apart."""
    return (
        np.array_equal(same_id(pair.probe, pair.model), genuine) and len(pair.probe[genuine].unique()) < genuine.sum()
    )


def _matches(ids: pd.Categorical, pattern: str) -> Bools:
    return np.asarray(ids.categories.str.fullmatch(f"(?:{pattern})", case=False), bool)[ids.codes]


def _marked_attacks(rows: ScoreRows) -> Bools:
    kinds = rows.ids("attack")
    return np.zeros(len(rows.frame), bool) if kinds is None else ~_matches(kinds, _NO_ATTACK)


def _last_column(table: Table, find_self: bool) -> tuple[Floats, Bools]:
    """The scores, and which of them follow the same sample's id twice."""
    cells = [cell.lstrip("-") for row in table.head[1:] for cell in row]
    if table.delimiter == "," and table.width == 2 and all(cell.isdigit() for cell in cells):
        raise table.error(
            0, "a comma could be a decimal mark or a delimiter here. Save the scores with decimal points."
        )
    last = table.filled_width - 1
    pair = [0, 1] if find_self and last >= 2 else []
    frame = table.read(pair, header=not is_number(table.header[last]), gaps=False)
    same = same_id(frame[0].array, frame[1].array) if pair else np.zeros(len(frame), bool)
    # If the two ids always agree, they name the person. Numbers may count probes and models apart.
    if same.all() or (same.any() and not _name_one_set(frame[0], frame[1], same)):
        same[:] = False
    return table.numbers(frame[[last]])[:, 0], same


def _name_one_set(first: pd.Series, second: pd.Series, same: Bools) -> bool:
    """Whether most ids of each column meet themselves, as when a set of samples is compared with itself."""
    return bool(first[same].nunique() > max(first.nunique(), second.nunique()) / 2)


def _are_counts(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (values >= 0).all() and (values == np.round(values)).all())


def _counted_scores(path: Path, counts: Floats) -> Floats:
    if not _are_counts(counts):
        raise FacefuseError(f"With --histogram, each line of {path} must be a count: a whole number, 0 or more.")
    if counts.sum() > _MOST_COUNTED:
        raise FacefuseError(f"{path} counts more scores than the limit of {_MOST_COUNTED:,}.")
    return np.repeat(np.arange(len(counts), dtype=np.float64), counts.astype(np.int64))


def _may_be_counts(values: Floats, genuine: Floats, distance: bool) -> bool:
    """Whether the impostors' file could be a histogram over about the range of the genuine scores."""
    genuine = genuine[np.isfinite(genuine)]
    if not len(genuine) or not _are_counts(genuine) or not _are_counts(values):
        return False
    only_rises = (np.diff(values) >= 0).all()  # as sorted scores do, and no histogram
    if only_rises or len(np.trim_zeros(values)) > 4 * (genuine.max() + 1):
        return False
    # Neighbouring counts are alike, while neighbouring scores are not.
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    smooth = ranks[1:] @ ranks[:-1] / (ranks @ ranks) > min(0.3, 4 / np.sqrt(len(values)))
    too_high = not distance and values.max() > 2 * genuine.max()
    return bool(smooth or too_high or (values == 0).mean() > 0.5)
