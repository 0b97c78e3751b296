"""From a config and a dataset to splits, with every check that can be made before the long work."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Ints, Strings
from facefuse.config.schema import Config, Protocol
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some, suggest
from facefuse.evaluation import splits
from facefuse.evaluation.splits import Split
from facefuse.io.tables import column_key
from facefuse.protocols.files import Roles, parse_roles, read_assignments, read_pairs


class Design(NamedTuple):
    splits: list[Split]
    groups: Ints
    breakdown: dict[str, Strings]
    random: bool
    description: str


def design_of(config: Config, dataset: Dataset) -> Design:
    protocol, labels = config.protocol, dataset.labels
    groups = np.arange(len(labels))
    if protocol.group:
        values = _column(dataset, protocol.group, "protocol.group")
        if (values == "").any():
            raise FacefuseError(
                f"protocol.group: {_scans(dataset, np.flatnonzero(values == ''))} have no {protocol.group}."
            )
        groups = np.unique(values, return_inverse=True)[1]
    breakdown = {name: _column(dataset, name, "protocol.by") for name in protocol.by}

    pairs, random = None, False
    if protocol.pairs:
        roles, pairs = _from_pairs(protocol.pairs, dataset, groups, config.dataset.encoding)
        repeats, source = [roles], f"The comparisons in {protocol.pairs.name}"
    elif protocol.assignments:
        repeats = read_assignments(protocol.assignments, dataset, config.dataset.encoding)
        source = f"The splits in {protocol.assignments.name}"
    elif "split" in dataset.columns:
        repeats = [parse_roles(dataset.columns["split"], np.arange(len(labels)), dataset, dataset.origin)]
        source = "The manifest's fixed split"
    else:
        repeats = [
            _draw(protocol, dataset, groups, np.random.default_rng([protocol.seed, n])) for n in range(protocol.repeats)
        ]
        random, source = True, f"{protocol.repeats} random split{'s' * (protocol.repeats > 1)}"

    made = []
    for repeat, (train, gallery, probes, fold) in enumerate(repeats):
        gallery = gallery if len(gallery) else train
        new_people = pairs is not None or splits.has_new_people(labels, train, gallery)
        _check(dataset, protocol, groups, Roles(train, gallery, probes), new_people)
        if fold is None:
            rng = np.random.default_rng([protocol.seed, repeat, 3])
            fold = splits.deal_folds(labels, groups, train, config.extract.folds, new_people, rng)
        made.append(Split(train, gallery, probes, fold, pairs))
    return Design(made, groups, breakdown, random, f"{source}: {_describe(made[0], dataset, protocol)}")


def _draw(protocol: Protocol, dataset: Dataset, groups: Ints, rng: np.random.Generator) -> Roles:
    """The draws do not depend on the sizes asked for, so a larger training set holds a smaller one."""
    people = rng.permutation(len(dataset.people))
    rank = rng.permutation(groups.max() + 1)
    trainers = protocol.train_subjects or 0
    if len(people) - trainers - protocol.strangers < 2:
        raise FacefuseError(
            f"{dataset.origin} has {len(people)} subject(s), which leaves fewer than 2 to enrol"
            + (
                ". Lower protocol.train_subjects or protocol.strangers."
                if trainers or protocol.strangers
                else ". Add subjects."
            )
        )
    first_seen = np.unique(groups, return_index=True)[1]
    train: list[Ints] = []
    gallery: list[Ints] = []
    probes: list[Ints] = []
    short = []
    for place, person in enumerate(people):
        scans = np.flatnonzero(dataset.labels == person)
        own = splits.in_drawn_order(scans, groups, rank)
        if place < trainers:
            train.append(scans)
        elif place >= len(people) - protocol.strangers:
            probes.append(splits.take(own, protocol.probes or len(scans)))
        else:
            wanted, enrolled = protocol.gallery if trainers else protocol.train, None
            if trainers and protocol.gallery_from == "first":
                enrolled = splits.take(splits.in_drawn_order(scans, groups, first_seen), wanted)
                own = [group for group in own if group[0] not in enrolled]
            fixed = splits.take(own, protocol.probes or 0)
            enrolled = splits.take(own, wanted) if enrolled is None else enrolled
            tested = fixed if protocol.probes else splits.join(own)
            if len(enrolled) < wanted or len(tested) < (protocol.probes or 1):
                short.append(person)
                enrolled, tested = scans, scans[:0]
            probes.append(tested)
            (gallery if trainers else train).append(enrolled)
    if short and protocol.short_subjects == "refuse":
        raise _too_few(protocol, dataset, sorted(short))
    return Roles(splits.join(train), splits.join(gallery), splits.join(probes))


def _too_few(protocol: Protocol, dataset: Dataset, people: list[int]) -> FacefuseError:
    counts = np.bincount(dataset.labels)
    key, wanted, least = ("gallery", protocol.gallery, 1) if protocol.train_subjects else ("train", protocol.train, 2)
    who = some([f"{dataset.people[person]} has {counts[person]}" for person in people], 5)
    left = f"fewer than protocol.probes = {protocol.probes}" if protocol.probes else "none"
    fits = counts[people].min() - (protocol.probes or 1)
    remedy = (
        f", or --set protocol.{key}={fits}"
        if fits >= least and not protocol.group
        else f", or lower protocol.{key}" * (wanted > least)
    )
    whole = f", with each {protocol.group} kept whole," if protocol.group else ""
    return FacefuseError(
        f"In {dataset.origin}, {who} scan(s), but protocol.{key} = {wanted}{whole} leaves {left} to test. "
        f"Add scans{remedy}. With protocol.short_subjects=enrol they are enrolled and never probe."
    )


def _from_pairs(path: Path, dataset: Dataset, groups: Ints, encoding: str | None) -> tuple[Roles, Bools]:
    """The manifest's `train` rows train, or else the scans that no pair names."""
    probes, gallery, pairs = read_pairs(path, dataset, encoding)
    pairs &= (groups[probes, None] != groups[gallery]) | (dataset.labels[probes, None] != dataset.labels[gallery])
    rows, columns = pairs.any(axis=1), pairs.any(axis=0)
    probes, gallery, pairs = probes[rows], gallery[columns], pairs[rows][:, columns]
    genuine = (dataset.labels[probes, None] == dataset.labels[gallery])[pairs]
    if genuine.all() or not genuine.any():
        raise FacefuseError(f"{path} needs both pairs of one person and pairs of two people.")
    everything = np.arange(len(dataset.ids))
    if "split" in dataset.columns:
        train = parse_roles(dataset.columns["split"], everything, dataset, dataset.origin).train
    else:
        train = np.setdiff1d(everything, np.r_[probes, gallery])
    return Roles(train, gallery, probes), pairs


def _check(dataset: Dataset, protocol: Protocol, groups: Ints, roles: Roles, new_people: bool) -> None:
    labels, (train, gallery, probes, _) = dataset.labels, roles
    known = train if protocol.pairs else np.r_[train, gallery]
    if not len(train) or not len(probes):
        raise FacefuseError(
            f"The protocol gives {dataset.origin} {len(train)} training scans and {len(probes)} probes, "
            "and needs some of both. Give more scans the 'train' or the 'probe' role."
        )
    if len(both := np.intersect1d(probes, known)):
        raise FacefuseError(
            f"A probe cannot also be a training or gallery scan, but these are: {_scans(dataset, both)}."
        )
    sessions = labels * (groups.max() + 1) + groups
    if len(both := probes[np.isin(sessions[probes], sessions[known])]):
        raise FacefuseError(
            f"These probes share their {protocol.group} with a training or gallery scan of the same subject, "
            f"which protocol.group forbids: {_scans(dataset, both)}."
        )
    strangers = probes[~np.isin(labels[probes], labels[gallery])]
    if len(strangers) and not (protocol.open_set or protocol.strangers or protocol.pairs):
        raise FacefuseError(
            f"These probes are of subjects with no gallery scan: {_scans(dataset, strangers)}. Give them one, "
            "or set protocol.open_set to true to test them as strangers."
        )
    if len(strangers) == len(probes) or len(np.unique(labels[gallery])) < 2:
        raise FacefuseError("The gallery needs at least two subjects, and some probes must be of people in it.")
    _, scans_each = np.unique(np.unique(sessions[train]) // (groups.max() + 1), return_counts=True)
    if (scans_each > 1).sum() < (least := 4 if new_people else 2):
        raise FacefuseError(
            f"LDA and the thresholds need at least {least} training subjects with two or more "
            f"{f'values of {protocol.group}' if protocol.group else 'scans'} each, and there are "
            f"{(scans_each > 1).sum()}. Raise protocol.train, or learn from other people with protocol.train_subjects."
        )


def _describe(split: Split, dataset: Dataset, protocol: Protocol) -> str:
    def count(scans: Ints) -> str:
        return f"{len(scans):,} scans of {len(np.unique(dataset.labels[scans])):,} people"

    if split.pairs is not None:
        return f"{count(split.train)} train, and {split.pairs.sum():,} pairs of scans are compared."
    same = np.array_equal(split.train, split.gallery)
    parts = [
        f"{count(split.train)} train and are the gallery"
        if same
        else f"{count(split.train)} train, {count(split.gallery)} are the gallery"
    ]
    parts.append(f"and {len(split.probes):,} probe")
    parts += [f"in attempts of {protocol.attempt}"] * (protocol.attempt > 1)
    parts += [f"at a ratio of {protocol.probe_ratio:g} %"] if protocol.probe_ratio else []
    parts += [f"with each {protocol.group} kept whole"] if protocol.group else []
    if not np.isin(dataset.labels[split.probes], dataset.labels[split.gallery]).all():
        kind = "Open set: some probes are strangers."
    elif splits.has_new_people(dataset.labels, split.train, split.gallery):
        kind = "The tested people are new to the axes."
    else:
        kind = "Closed set: the impostors are people whom the axes were learnt from."
    return f"{', '.join(parts)}. {kind}"


def _column(dataset: Dataset, name: str, key: str) -> Strings:
    columns = {"subject": np.array(dataset.subjects), **dataset.columns}
    if column_key(name) not in columns:
        raise FacefuseError(f"{key}: {dataset.origin} has no column '{name}'. {suggest(name, columns)}")
    return columns[column_key(name)]


def _scans(dataset: Dataset, scans: Ints) -> str:
    return some([dataset.ids[scan] for scan in scans])
