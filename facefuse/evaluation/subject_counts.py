"""Errors counted by subject, which is what the intervals and the pooled curves are made from."""

from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.ground_truth import GroundTruth
from facefuse.kernel import kernel

RANKS = 20
# The curves are counted at the thresholds that give these false match rates, and these false positive
# identification rates.
FMR_STEPS = np.r_[1.0, np.geomspace(0.8, 1e-5, 44), 0.0]
FPIR_STEPS = np.r_[0.0, np.geomspace(0.001, 1, 31)]


class SubjectCounts(NamedTuple):
    """Sums that add up over repeats. An impostor comparison counts half for each of its two people."""

    # Each (people,), at the system's threshold, with a failed comparison as a reject:
    probes: Floats
    correct: Floats
    genuine: Floats
    false_rejects: Floats
    impostor: Floats
    false_accepts: Floats
    # Among valid scores. The first of `FMR_STEPS` accepts them all, and a further, last step rejects them all.
    false_matches: Floats  # (people, steps)
    false_non_matches: Floats  # (people, steps + 1)
    # The same at the same thresholds, for the development scores on which the system's threshold was set.
    development_false_matches: Floats
    development_false_non_matches: Floats
    ranked: Floats  # (RANKS,): probes found within each rank
    detected: Floats  # (FPIR_STEPS,): probes named rightly, in an open set
    refit_variance: Floats  # (2,): of the accuracy and of the EER among fits to other training scans, where measured


class ErrorCounts(NamedTuple):
    """One list of scores, counted as in `SubjectCounts`."""

    genuine: Floats
    false_rejects: Floats
    impostor: Floats
    false_accepts: Floats
    false_matches: Floats
    false_non_matches: Floats


def count_errors(scores: Floats, truth: GroundTruth, people: int, threshold: float, steps: Floats) -> ErrorCounts:
    """The errors at `threshold`, and along the curve at the rising thresholds `steps`."""
    sides = truth.probe_people.astype(np.int64), truth.candidate_people.astype(np.int64), truth.rows, truth.columns
    passed, (impostor, genuine) = _count(np.ascontiguousarray(scores), *sides, steps, float(threshold), people)
    impostors_below, genuine_below = passed.cumsum(axis=2)
    return ErrorCounts(
        genuine=genuine.sum(axis=1),
        false_rejects=genuine[:, 0],
        impostor=impostor.sum(axis=1),
        false_accepts=impostor[:, 1],
        false_matches=impostors_below[:, -1:] - impostors_below[:, :-1],
        false_non_matches=genuine_below,
    )


@kernel
def _count(
    scores: Floats,
    probe_people: Ints,
    candidate_people: Ints,
    rows: Ints,
    columns: Ints,
    steps: Floats,
    threshold: float,
    people: int,
) -> tuple[Floats, Floats]:
    """By (impostor or genuine, person): the valid scores by how many steps they pass, and all by reject or accept."""
    passed, decided = np.zeros((2, people, len(steps) + 1)), np.zeros((2, people, 2))
    for index in range(len(scores)):
        score, sides = np.float64(scores[index]), (probe_people[rows[index]], candidate_people[columns[index]])
        kind, step = int(sides[0] == sides[1]), 0
        for k in range(len(steps)):
            step += score > steps[k]
        for person in sides:
            passed[kind, person, step] += 0.5 * (score == score)
            decided[kind, person, int(score > threshold)] += 0.5
    return passed, decided
