"""Tell which score file is of which of the systems that a fuser was trained on, and notice a file of another.

Score files do not name their system. The evidence is in their own names, and in how their scores are distributed.
"""

import logging
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError, some, suggest
from facefuse.experiment.aligned_scores import AlignedScores
from facefuse.io.comparisons import Comparisons
from facefuse.metrics.rates import Scores

log = logging.getLogger(__name__)
_LEVELS = np.linspace(0, 1, 41)
# The largest gap between two distribution functions that passes, for a file that is named after its system and for
# one that is not. A normal distribution reaches them when it moves by 1.2 and by 0.5 standard deviations.
_MOST_GAP_IF_NAMED, _MOST_GAP = 0.45, 0.2
_CLEAR_GAIN = 0.1


class FusedSystem(NamedTuple):
    """What a fuser remembers of one system. Its scores are held as similarities."""

    name: str
    words: list[list[str]]  # for its training file and its test file: the words of the path that tell it from the rest
    distance: bool
    failed: float | None  # the mark of a failed comparison
    steps: Floats  # rising scores
    shares: Floats  # (2, steps): the share of the genuine, and of the impostor scores, at or below each step

    def gap(self, scores: Floats) -> float:
        """How far the distribution of these sorted scores is from any mixture of the two kinds, beyond chance."""
        if not len(scores):
            return 0.0
        genuine_share = np.linspace(0, 1, 101)[:, None]
        mixtures = genuine_share * self.shares[0] + (1 - genuine_share) * self.shares[1]
        gap = np.abs(mixtures - _shares_below(scores, self.steps)).max(axis=1).min()
        return float(gap - 1.5 / np.sqrt(len(scores)))


class Match(NamedTuple):
    """The position of each system's file, and how that is known.

    The user `told` it, or the files have their systems' `names`, or they are `numbered`, or have only their `order`.
    """

    positions: list[int]
    evidence: str


def describe_systems(
    names: Sequence[str],
    paths: Sequence[Sequence[Path]],
    distances: Sequence[bool],
    failed: float | None,
    train: AlignedScores,
) -> list[FusedSystem]:
    """The systems of a training call. `paths` holds their training files and, if there are any, their test files."""
    words, systems = [_telling_words(files) for files in paths if files], []
    for index, name in enumerate(names):
        scores = Scores.of_labelled(train.scores[:, index], train.genuine)
        kinds = scores.genuine, scores.impostor
        steps = np.unique([kind[(_LEVELS * (len(kind) - 1)).astype(int)] for kind in kinds])
        shares = np.array([_shares_below(kind, steps) for kind in kinds])
        own_words = [sorted(each[index]) for each in words]
        systems.append(FusedSystem(name, own_words, distances[index], failed, steps, shares))
    return systems


def match_files(systems: Sequence[FusedSystem], paths: Sequence[Path], told: str | None, origin: Path) -> Match:
    """Find each system's file: from the list of names that the user `told`, from the files' names, or by order."""
    names = [system.name for system in systems]
    trained = f"{origin} was trained on {len(names)} system(s): {some(names, 60)}"
    if len(paths) != len(names):
        raise FacefuseError(f"{trained}. Give one file for each of them, and not {len(paths)}.")
    if told is not None:
        listed = [name.strip() for name in told.split(",")]
        if unknown := [name for name in listed if name not in names and not name.isdigit()]:
            raise FacefuseError(f"--systems: {origin} has no system '{unknown[0]}'. {suggest(unknown[0], names)}")
        numbers = [names.index(name) if name in names else int(name) - 1 for name in listed]
        if sorted(numbers) != list(range(len(names))):
            raise FacefuseError(f"--systems: {trained}. Name each of them once, in the order of the files.")
        return Match(np.argsort(numbers).tolist(), "told")
    for path in paths:
        if sum(path.samefile(other) for other in paths if other.exists() and path.exists()) > 1:
            raise FacefuseError(f"{path} is given twice. {trained}. Give one file for each of them.")
    words = _telling_words(paths)
    owners = [_named_system(each, systems) for each in words]
    if set(owners) == {None}:
        return Match(list(range(len(names))), "numbered" if _count_up(words) else "order")
    if absent := [name for index, name in enumerate(names) if index not in owners]:
        raise FacefuseError(
            f"{trained}. Some of the files are named after those, but none after {absent[0]}. Give that system's "
            f"file, or {_how_to_tell(systems)}."
        )
    return Match([owners.index(index) for index in range(len(names))], "names")


def check_scores(systems: Sequence[FusedSystem], files: Sequence[Comparisons], evidence: str, origin: Path) -> None:
    """Refuse files, one for each system in order, that seem to be of other systems or to run the other way."""
    ordered = [np.sort(file.scores[~np.isnan(file.scores)]) for file in files]
    is_named = evidence in ("told", "names")
    for system, file, scores in zip(systems, files, ordered, strict=True):
        kind = "distances" if system.distance else "similarities"
        if file.distance and not system.distance:
            raise FacefuseError(
                f"{file.name} is given as distances, but {origin} was trained on similarities from {system.name}. "
                "Give that system's similarities, without --distance or --distance-in."
            )
        if system.gap(scores) > (_MOST_GAP_IF_NAMED if is_named else _MOST_GAP):
            doubt = f"its scores are distributed unlike those, {_usual_range(system, scores)}"
        elif _is_inverted(system, file):
            doubt = "its genuine scores lie on the other side of its impostors'"
        else:
            continue
        message = (
            f"{origin} was trained on {kind} from {system.name}, and {file.name} does not look like them: {doubt}."
        )
        if evidence != "told":
            raise FacefuseError(
                f"{message} Check the files and their order, or train a fuser on these systems. If they are the "
                f"right ones, {_how_to_tell(systems)}."
            )
        log.warning("%s The thresholds may not hold.", message)
    if not is_named:
        as_written = [-scores[::-1] if file.distance else scores for file, scores in zip(files, ordered, strict=True)]
        _check_order(systems, [file.name for file in files], as_written, evidence == "numbered", origin)


def _check_order(
    systems: Sequence[FusedSystem], files: Sequence[str], scores: Sequence[Floats], numbered: bool, origin: Path
) -> None:
    """No two files may fit clearly better the other way round. Unless they are numbered, they must fit clearly worse.

    `scores` are sorted, and as the files have them.
    """
    gaps = np.maximum(
        [[system.gap(-each[::-1] if system.distance else each) for each in scores] for system in systems], 0
    )
    for first, second in combinations(range(len(systems)), 2):
        gain = gaps[first, first] + gaps[second, second] - gaps[first, second] - gaps[second, first]
        if gain > (_CLEAR_GAIN if numbered else -_CLEAR_GAIN):
            raise FacefuseError(
                f"Neither the names nor the scores of {files[first]} and {files[second]} show that they are of "
                f"{systems[first].name} and {systems[second].name}, on which {origin} was trained. If they are, "
                f"{_how_to_tell(systems)}."
            )
    pairs = [f"{file} for {system.name}" for system, file in zip(systems, files, strict=True)]
    log.warning("The files are not named after the fuser's systems, so they go by order: %s.", some(pairs, 60))


def _is_inverted(system: FusedSystem, file: Comparisons) -> bool:
    """Whether a labelled file's genuine scores are clearly the lower ones, while in training they were the higher."""
    scores = Scores.of_labelled(file.scores, file.genuine)
    if not scores.complete or (system.shares[1] - system.shares[0]).max() < 0.2:
        return False
    return bool(scores.eer > 0.5 + 1 / np.sqrt(min(len(scores.genuine), len(scores.impostor))))


def _usual_range(system: FusedSystem, scores: Floats) -> str:
    sign = -1 if system.distance else 1
    now, before = (np.sort(sign * each[[0, -1]]) for each in (scores, system.steps))
    return f"from {now[0]:.4g} to {now[1]:.4g} instead of {before[0]:.4g} to {before[1]:.4g}"


def _how_to_tell(systems: Sequence[FusedSystem]) -> str:
    return f"say which file is which, as in --systems {','.join(system.name for system in systems)}"


def _shares_below(scores: Floats, steps: Floats) -> Floats:
    return scores.searchsorted(steps, "right") / len(scores)


def _telling_words(paths: Sequence[Path]) -> list[set[str]]:
    """For each path, its words and numbers that not all the others have. Folders count only where names are alike."""
    names = [path.name.removesuffix(".gz").rsplit(".", 1)[0] for path in paths]
    if len(set(names)) < len(names):
        names = [f"{path.absolute().parent}/{name}" for path, name in zip(paths, names, strict=True)]
    words = [set(re.findall(r"[^\W\d_]+|\d+", name.casefold())) for name in names]
    common = set.intersection(*words)
    return [each - common for each in words]


def _count_up(words: Sequence[set[str]]) -> bool:
    """Whether files differ only in a count from 0, from 1 or from a."""
    counts = [[str(first + index) for index in range(len(words))] for first in (0, 1)]
    counts.append([*ascii_lowercase[: len(words)]])
    return ["".join(each).lstrip("0") or "0" for each in words] in counts


def _named_system(words: set[str], systems: Sequence[FusedSystem]) -> int | None:
    """The one system whose files' telling words are most like these."""

    def likeness(known: list[str]) -> float:
        # `ri` beside `ri-pca` is told by having no word of its own.
        return len(words & set(known)) / len(words | set(known)) if words or known else 1.0

    likenesses = [max(map(likeness, system.words)) for system in systems]
    best = max(likenesses)
    return likenesses.index(best) if best > 0 and likenesses.count(best) == 1 else None
