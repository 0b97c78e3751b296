"""Passes over all the scores of a test, which need no memory that grows with their number."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.evaluation.subject_counts import thresholds_of_steps
from facefuse.kernel import kernel
from facefuse.metrics.rates import Scores

_MOST_SAMPLED = 2_000_000
_SEARCH_HALVES = (32, 16, 8, 4, 2, 1)  # a binary search among up to 63 steps


class ErrorCounts(NamedTuple):
    """One list of scores, counted as in `SubjectCounts`."""

    genuine: Floats
    false_rejects: Floats
    impostor: Floats
    false_accepts: Floats
    false_matches: Floats
    false_non_matches: Floats


class Rivals(NamedTuple):
    """For each probe: the impostors who beat and who tie its genuine score, and the best of them."""

    ahead: Ints
    tied: Ints
    best_scores: Floats  # NaN if there is none
    best_candidates: Ints


def curve_steps(scores: Floats, truth: GroundTruth) -> Floats:
    """The thresholds that give the false match rates `FMR_STEPS`; of very many scores, in a sample."""
    stride, genuine = len(scores) // _MOST_SAMPLED + 1, truth.genuine.places
    sample = Scores([], np.delete(scores[::stride], genuine[genuine % stride == 0] // stride))
    return thresholds_of_steps(sample)


def count_errors(scores: Floats, truth: GroundTruth, people: int, threshold: float, steps: Floats) -> ErrorCounts:
    """The errors at `threshold`, and along the curve at the rising thresholds `steps`."""
    padded = np.r_[steps, np.full(sum(_SEARCH_HALVES) - len(steps), np.inf)]
    passed = np.zeros((2, people, len(steps) + 1), np.int32)
    decided = np.zeros((2, people, 2), np.int64)
    _count(scores, *layout_of(truth), padded, float(threshold), passed, decided)
    impostors_below, genuine_below = (each.cumsum(axis=1, dtype=np.float32) / 2 for each in passed)
    impostor, genuine = decided / 2
    return ErrorCounts(
        genuine=genuine.sum(axis=1),
        false_rejects=genuine[:, 0],
        impostor=impostor.sum(axis=1),
        false_accepts=impostor[:, 1],
        false_matches=impostors_below[:, -1:] - impostors_below[:, :-1],
        false_non_matches=genuine_below,
    )


def rivals_of(impostor_scores: Floats, truth: GroundTruth, own_scores: Floats) -> Rivals:
    """From scores in which the genuine ones are NaN, and each probe's best genuine score."""
    ahead, tied, best_places = np.zeros((3, len(own_scores)), np.int64)
    _find_rivals(impostor_scores, truth.starts, own_scores, ahead, tied, best_places)
    candidates = best_places - truth.starts[:-1] if truth.is_full else truth.columns[best_places]
    return Rivals(ahead, tied, impostor_scores[best_places], candidates)


def layout_of(truth: GroundTruth) -> tuple[Ints, Ints, Ints, Ints]:
    """The ground truth as a kernel takes it."""
    return truth.probe_people.astype(np.int64), truth.candidate_people.astype(np.int64), truth.starts, truth.columns


@kernel
def _count(
    scores: Floats,
    probe_people: Ints,
    candidate_people: Ints,
    starts: Ints,
    columns: Ints,
    steps: Floats,
    threshold: float,
    passed: Ints,
    decided: Ints,
) -> None:
    """By (impostor or genuine, person): the valid scores by how many steps they pass, and all by reject or accept."""
    for row in range(len(probe_people)):
        first, person = np.uint64(starts[row]), np.uint64(probe_people[row])
        for index in range(first, np.uint64(starts[row + 1])):
            other = np.uint64(candidate_people[np.uint64(columns[index]) if len(columns) else index - first])
            score, kind, step = np.float64(scores[index]), np.uint64(person == other), np.uint64(0)
            for half in _SEARCH_HALVES:
                step += np.uint64(half) * np.uint64(score > steps[step + np.uint64(half - 1)])
            accepted, is_valid = np.uint64(score > threshold), np.int32(score == score)
            passed[kind, person, step] += is_valid
            passed[kind, other, step] += is_valid
            decided[kind, person, accepted] += 1
            decided[kind, other, accepted] += 1


@kernel
def _find_rivals(scores: Floats, starts: Ints, own: Floats, ahead: Ints, tied: Ints, best_places: Ints) -> None:
    for row in range(len(own)):
        of_probe, to_beat, higher, equal, place = scores[starts[row] : starts[row + 1]], own[row], 0, 0, 0
        for index in range(len(of_probe)):
            higher += of_probe[index] > to_beat
            equal += of_probe[index] == to_beat
        while np.isnan(of_probe[place]) and place < len(of_probe) - 1:
            place += 1
        best = of_probe[place]
        for index in range(len(of_probe)):
            if of_probe[index] > best:
                best, place = of_probe[index], index
        ahead[row], tied[row], best_places[row] = higher, equal, starts[row] + place
