"""Label scores from a key: a list of trials, as Kaldi and VoxCeleb have, or a table of each sample's person."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError, some
from facefuse.io.comparisons import Comparisons, Identities, same_id
from facefuse.io.packed import read_packed
from facefuse.io.score_columns import named_roles, with_pair
from facefuse.io.score_labels import ATTACK, GENUINE, are_labels, read_labels
from facefuse.io.tables import Table

log = logging.getLogger(__name__)
_SAMPLE_HEADERS = ("scan", "sample", "path", "file", "filename")
_PERSON_HEADERS = ("subject", "subject_id", "person", "identity")


def label_from_key(name: str, scores: Floats, ids: Identities | None, key: Path, encoding: str | None) -> Comparisons:
    """The comparisons that the key lists. Scores with no `ids` follow the key line by line."""
    table = Table(key, encoding, header_with=_PERSON_HEADERS, data=read_packed(key))
    sample, person = table.column(*_SAMPLE_HEADERS), table.column(*_PERSON_HEADERS)
    if ids is not None and sample is not None and person is not None:
        return _by_person(name, scores, ids, table, sample, person)
    if ids is not None and table.filled_width == 2:
        return _by_person(name, scores, ids, table, *((1, 0) if person == 0 else (0, 1)))
    kinds, trials = _read_trials(table)
    if ids is not None and trials is not None:
        scores, trials = _scores_of_trials(name, scores, ids, trials, key)
    elif len(kinds) == len(scores):
        trials = trials or ids
    else:
        raise FacefuseError(
            f"{name} has {len(scores):,} scores and {key} has {len(kinds):,} labels. Give both files two ids on each "
            "line, or the same lines in the same order."
        )
    return Comparisons(name, scores, kinds == GENUINE, trials).without(kinds == ATTACK, "presentation attacks")


def _by_person(name: str, scores: Floats, ids: Identities, table: Table, sample: int, person: int) -> Comparisons:
    frame = table.read([sample, person], header=False)[[sample, person]].astype(str).drop_duplicates()
    frame = frame[frame[person] != ""]
    twice = frame[sample][frame[sample].duplicated()]
    if len(twice):
        raise table.error(twice.index[0], f"'{twice.iloc[0]}' already has another person. List each sample once.")
    codes, people = pd.factorize(frame[person])

    def people_of(samples: pd.Categorical) -> pd.Categorical:
        rows = pd.Index(frame[sample]).get_indexer(samples.categories)[samples.codes]
        if (rows < 0).any():
            unknown = some(list(samples[rows < 0].unique()))
            raise FacefuseError(
                f"{table.path} gives no person for these ids of {name}: {unknown}. Add a line for each."
            )
        return pd.Categorical.from_codes(codes[rows], people)

    claimed, real = people_of(ids.model), people_of(ids.probe)
    return Comparisons(name, scores, same_id(claimed, real), Identities(ids.probe, ids.model, claimed, real))


def _read_trials(table: Table) -> tuple[Ints, Identities | None]:
    """The kind of each trial, and its two ids if it has them."""
    columns, named = range(table.filled_width), named_roles(table)
    header = len(named) > 1 or not any(are_labels([cell]) for cell in table.header)
    frame = table.read(columns, header)
    roles = named if header else {}
    if "label" not in roles:
        # The column that has the most labels, so that a mistyped one is reported with its line.
        counts = [frame[column].value_counts().head(4) for column in columns]
        labelled = [sum(count for cell, count in each.items() if are_labels([cell])) for each in counts]
        if max(labelled) < len(frame) / 2 or labelled.count(max(labelled)) > 1:
            raise FacefuseError(
                f"{table.path} is not a key. Each line needs two ids and one label, such as target or nontarget; "
                "or a sample's id and its person."
            )
        roles["label"] = labelled.index(max(labelled))
    roles = with_pair(frame, roles, [column for column in columns if column not in roles.values()])
    kinds = read_labels(table, frame[roles["label"]])
    if {"probe", "model"} <= roles.keys():
        return kinds, Identities(frame[roles["probe"]].array, frame[roles["model"]].array)
    if len(columns) > 1:
        raise FacefuseError(
            f"{table.path}: it is not clear which columns name the two samples. Give it a header with 'model', "
            "'probe' and 'label'."
        )
    return kinds, None


def _scores_of_trials(
    name: str, scores: Floats, ids: Identities, trials: Identities, key: Path
) -> tuple[Floats, Identities]:
    """Each trial's score, or NaN; and the trials, with their two ids in the order that the scores have them."""
    scored = pd.DataFrame({"probe": ids.probe, "model": ids.model, "score": scores}).drop_duplicates()
    pairs = pd.MultiIndex.from_frame(scored[["probe", "model"]])
    if pairs.has_duplicates:
        probe, model = pairs[pairs.duplicated()][0]
        raise FacefuseError(f"{name} has two different scores for '{probe}' and '{model}'. Keep one.")
    rows = pairs.get_indexer(pd.MultiIndex.from_arrays([trials.probe, trials.model]))
    if (rows < 0).any():
        swapped = pairs.get_indexer(pd.MultiIndex.from_arrays([trials.model, trials.probe]))
        if (swapped >= 0).sum() > (rows >= 0).sum():
            rows, trials = swapped, Identities(trials.model, trials.probe)
    found = rows >= 0
    if not found.any():
        raise FacefuseError(f"{name} and {key} have no comparison in common. They must use the same ids.")
    if not found.all():
        log.warning("%s has no score for %d trials of %s; they count as failed.", name, (~found).sum(), key)
    if unlisted := len(pairs) - len(np.unique(rows[found])):
        log.warning("%s: left out %d scores that %s does not list.", name, unlisted, key)
    return np.where(found, scored["score"].to_numpy()[rows], np.nan), trials
