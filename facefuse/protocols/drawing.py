"""What the protocols that draw their splits at random share."""

from collections.abc import Callable

import numpy as np

from facefuse.arrays import Ints
from facefuse.config.schema import ProtocolSettings
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError, some
from facefuse.features.folds import scans_by_person
from facefuse.protocols.split import Protocol, Roles, join


class Draw:
    """A random order of the people and of their sessions.

    It does not depend on the sizes asked for, so a larger training set holds a smaller one.
    """

    def __init__(self, settings: ProtocolSettings, dataset: Dataset, sessions: Ints, repeat: int) -> None:
        self._settings, self._dataset, self._sessions = settings, dataset, sessions
        rng = np.random.default_rng([settings.seed, repeat])
        self.people = rng.permutation(len(dataset.people))
        self._rank = rng.permutation(len(sessions))
        self.scans_of = scans_by_person(dataset.labels)

    def enrol(self, people: Ints, wanted: int, key: str, from_first: bool = False) -> tuple[Ints, Ints]:
        """The gallery and the probes, with `wanted` scans of each person enrolled, as the setting `key` asks.

        The last `protocol.strangers` people only probe.
        """
        settings, gallery, probes, short = self._settings, [], [], []
        if len(people) - settings.strangers < 2:
            raise self._too_few_people(len(people))
        for person in people[: len(people) - settings.strangers]:
            scans = self.scans_of[person]
            own = self._sessions_in_order(scans, self._rank)
            if from_first:
                enrolled = _take(self._sessions_in_order(scans, np.arange(len(self._rank))), wanted)
                own = [session for session in own if session[0] not in enrolled]
                tested = _take(own, settings.probes or len(scans))
            else:
                tested = _take(own, settings.probes or 0)
                enrolled = _take(own, wanted)
                tested = tested if settings.probes else join(own)
            if len(enrolled) < wanted or len(tested) < (settings.probes or 1):
                short.append(person)
                enrolled, tested = scans, scans[:0]
            gallery.append(enrolled)
            probes.append(tested)
            self._keep_sides(enrolled, tested)
        for person in people[len(people) - settings.strangers :]:
            scans = self.scans_of[person]
            probes.append(_take(self._sessions_in_order(scans, self._rank), settings.probes or len(scans)))
        if short and settings.short_subjects == "refuse":
            raise self._too_few_scans(sorted(short), wanted, key)
        return join(gallery), join(probes)

    def _sessions_in_order(self, scans: Ints, rank: Ints) -> list[Ints]:
        ordered = scans[np.lexsort([self._sessions[scans], rank[self._sessions[scans]]])]
        return np.split(ordered, np.flatnonzero(np.diff(self._sessions[ordered])) + 1)

    def _keep_sides(self, enrolled: Ints, tested: Ints) -> None:
        """A row that a table repeats under another label must fall on the same side for that person."""
        front, back = (tested, enrolled) if self._settings.probes else (enrolled, tested)
        self._rank[self._sessions[front]], self._rank[self._sessions[back]] = -1, len(self._rank)

    def _too_few_people(self, tested: int) -> FacefuseError:
        set_aside = self._settings.strangers or tested < len(self.people)
        remedy = "Lower protocol.train_subjects or protocol.strangers." if set_aside else "Add subjects."
        return FacefuseError(
            f"{self._dataset.origin} has {len(self.people)} subject(s), which leaves fewer than 2 to enrol. {remedy}"
        )

    def _too_few_scans(self, people: list[int], wanted: int, key: str) -> FacefuseError:
        settings, dataset = self._settings, self._dataset
        counts = np.bincount(dataset.labels)
        who = some([f"{dataset.people[person]} has {counts[person]}" for person in people], 5)
        left = f"fewer than protocol.probes = {settings.probes}" if settings.probes else "none"
        fits, least = counts[people].min() - (settings.probes or 1), 2 if key == "train" else 1
        whole, remedy = "", ""
        if settings.group:
            whole = f", with each {settings.group} kept whole,"
        elif len(np.unique(self._sessions)) < len(self._sessions):
            whole = ", with rows that are copies of each other kept together,"
        if fits >= least and not whole:
            remedy = f", or --set protocol.{key}={fits}"
        elif wanted > least:
            remedy = f", or lower protocol.{key}"
        return FacefuseError(
            f"In {dataset.origin}, {who} scan(s), but protocol.{key} = {wanted}{whole} leaves {left} to test. "
            f"Add scans{remedy}. With protocol.short_subjects=enrol they are enrolled and never probe."
        )


def random_protocol(
    settings: ProtocolSettings, dataset: Dataset, sessions: Ints, assign: Callable[[Draw], Roles]
) -> Protocol:
    """`protocol.repeats` different splits, or as many as there are."""
    distinct: dict[bytes, Roles] = {}
    for repeat in range(10 * settings.repeats):
        roles = assign(Draw(settings, dataset, sessions, repeat))
        distinct.setdefault(np.r_[roles.train, -1, roles.gallery, -1, roles.probes].tobytes(), roles)
        if len(distinct) == settings.repeats:
            break
    repeats, open_set = list(distinct.values()), settings.strangers > 0
    if len(repeats) == 1 < settings.repeats:
        return Protocol("The only possible split", repeats, allows_non_mated=open_set)
    name = "1 random split" if len(repeats) == 1 else f"{len(repeats)} random splits"
    if len(repeats) < settings.repeats:
        name += f" (the data allow no more, though protocol.repeats is {settings.repeats})"
    return Protocol(name, repeats, random=True, allows_non_mated=open_set)


def _take(sessions: list[Ints], count: int) -> Ints:
    """Remove whole sessions from the front of the list until they hold at least `count` scans."""
    taken: list[Ints] = []
    while sessions and sum(map(len, taken)) < count:
        taken.append(sessions.pop(0))
    return join(taken)
