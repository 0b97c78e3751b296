"""Cross-validation folds that imitate, among the training scans, the use that a system will be put to."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Bools, Ints

# Folds of a few people each give few comparisons, so the people are dealt again until there are enough.
_ENOUGH_PAIRS_OF_PEOPLE = 300
_ENOUGH_GENUINE = 200
_MOST_ROUNDS = 8
# Every held-out scan is compared with every class. Beyond both of these numbers, only some people's scans are.
_MOST_COMPARISONS, _ENOUGH_PROBES = 4_000_000, 2_000


class Enrolment(NamedTuple):
    """How many sessions of one tested person play each role. Where nothing groups the scans, each is a session."""

    gallery: int = 1
    gallery_in_training: int = 0
    other_training: int = 0


class Scenario(NamedTuple):
    """The use that a system is trained for. The default is to enrol people who did not train, from one scan each."""

    gallery_trains: bool = False  # the gallery is the training scans themselves, as in the paper
    new_people: bool = True  # some of the enrolled did not train
    enrolments: tuple[Enrolment, ...] = (Enrolment(),)
    enrols_first_scans: bool = True  # first scans are often neutral and frontal, and so make a better gallery
    non_mated_share: float = 0.0  # of the probes, those of people who are not enrolled


class Fold(NamedTuple):
    """A small experiment on the training scans. `fit`, `gallery` and `probes` are positions among them."""

    fit: Ints  # the extractor learns from these
    gallery: Ints
    probes: Ints
    sessions: Ints  # (people,): in each person's gallery here
    planned_sessions: Ints  # (people,): in their gallery in real use, which holding scans out can only exceed
    round: int = 0  # within a round, a scan probes at most once


def deal_sessions(labels: Ints, sessions: Ints, count: int, rng: np.random.Generator) -> Ints:
    """A fold number for each scan. Each person's sessions are dealt round the folds."""
    scans_of = scans_by_person(labels)
    dealt: dict[int, int] = {}
    for person in rng.permutation(len(scans_of)):
        for session in rng.permutation(np.unique(sessions[scans_of[person]])):
            dealt.setdefault(session, len(dealt) % count)
    return np.array([dealt[session] for session in sessions])


def deal_people(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """A fold number for each scan. Whole people are dealt round the folds, at least three to a fold if possible."""
    people, person = np.unique(labels, return_inverse=True)
    return np.argsort(rng.permutation(len(people)))[person] % min(count, max(len(people) // 3, 2))


def make_folds(labels: Ints, sessions: Ints, numbers: Ints, scenario: Scenario) -> list[Fold]:
    """The folds for a scenario, from each training scan's person (counted from 0), session and fold number."""
    if not scenario.gallery_trains:
        return list(_held_out_people(labels, sessions, numbers, scenario))
    planned = session_counts(labels, sessions, np.arange(len(labels)))

    def folds_by(part: Ints, round_number: int) -> Iterator[Fold]:
        for number in np.unique(part):
            rest, held_out = np.flatnonzero(part != number), np.flatnonzero(part == number)
            yield Fold(rest, rest, held_out, session_counts(labels, sessions, rest), planned, round_number)

    folds = list(folds_by(numbers, 0))
    if scenario.non_mated_share:
        folds += folds_by(labels % max(len(folds), 6), 1)
    return folds


def people_by_class(folds: Sequence[Fold], scenario: Scenario) -> Ints:
    """(folds, classes): whom each column of a fold's scores stands for, or -1.

    Folds that hold people out enrol only those, and so have far fewer classes than there are people.
    """
    if scenario.gallery_trains:
        return np.array([np.arange(len(fold.sessions)) for fold in folds])
    enrolled = [np.flatnonzero(fold.sessions) for fold in folds]
    classes = max(map(len, enrolled), default=0)
    return np.array([np.pad(people, (0, classes - len(people)), constant_values=-1) for people in enrolled])


def with_fewer_probes(folds: list[Fold], labels: Ints, classes: int) -> list[Fold]:
    """The folds whose scores are needed. With very many people, only a random share of them keep their probes.

    Every gallery stays whole, because some methods' scores depend on the number of candidates.
    """
    probes = sum(len(fold.probes) for fold in folds)
    if probes <= _ENOUGH_PROBES:
        return folds
    people = labels.max() + 1
    share = max(_MOST_COMPARISONS / classes, _ENOUGH_PROBES) / probes
    is_kept = np.random.default_rng(0).permutation(people) < share * people
    return [fold._replace(probes=fold.probes[is_kept[labels[fold.probes]]]) for fold in folds]


def _held_out_people(labels: Ints, sessions: Ints, numbers: Ints, scenario: Scenario) -> Iterator[Fold]:
    """Each held-out person imitates a tested one: as many of their sessions are enrolled, and as many still train."""
    # The deals have a generator of their own, so that a model's fits suit any gallery of new people.
    rng, dealer = np.random.default_rng(0), np.random.default_rng(1)
    scans_of = scans_by_person(labels)
    pairs_of_people = genuine = 0
    for round_number in range(_MOST_ROUNDS):
        # Spread evenly, so that the imitators have the tested people's mix of enrolments.
        imitated = (rng.permutation(len(scans_of)) + 0.5) * len(scenario.enrolments) // len(scans_of)
        enrolments = [scenario.enrolments[int(index)] for index in imitated]
        planned = np.array([enrolment.gallery for enrolment in enrolments])
        enrolled, trains = np.empty((2, len(labels)), bool)
        for scans, enrolment in zip(scans_of, enrolments, strict=True):
            enrolled[scans], trains[scans] = _roles(sessions[scans], enrolment, scenario.enrols_first_scans, rng)
        for number in np.unique(numbers):
            held_out = numbers == number
            gallery, probes = np.flatnonzero(held_out & enrolled), np.flatnonzero(held_out & ~enrolled & ~trains)
            counts = session_counts(labels, sessions, gallery)
            yield Fold(np.flatnonzero(~held_out | trains), gallery, probes, counts, planned, round_number)
            pairs_of_people += math.perm(np.count_nonzero(counts), 2)
            genuine += len(probes)
        if pairs_of_people >= _ENOUGH_PAIRS_OF_PEOPLE and genuine >= min(_ENOUGH_GENUINE, (~enrolled).sum()):
            return
        numbers = deal_people(labels, len(np.unique(numbers)), dealer)


def _roles(sessions: Ints, enrolment: Enrolment, first: bool, rng: np.random.Generator) -> tuple[Bools, Bools]:
    """Whether each scan of a held-out person is enrolled, and whether it trains. One session at least probes."""
    _, first_scan, session = np.unique(sessions, return_index=True, return_inverse=True)
    count = len(first_scan)
    enrolled = max(min(enrolment.gallery, count - 1), 1)
    order = np.argsort(first_scan)
    rng.shuffle(order[enrolled:] if first else order)
    place = np.argsort(order)[session]
    trains_too = min(enrolment.other_training, max(count - enrolled - 1, 0))
    return place < enrolled, (place < min(enrolment.gallery_in_training, enrolled)) | (place >= count - trains_too)


def scans_by_person(labels: Ints) -> Sequence[Ints]:
    """The positions of each person's scans, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def session_counts(labels: Ints, sessions: Ints, scans: Ints) -> Ints:
    """(people,): how many sessions each has among these scans."""
    span = sessions.max() + 1
    return np.bincount(np.unique(labels[scans] * span + sessions[scans]) // span, minlength=labels.max() + 1)
