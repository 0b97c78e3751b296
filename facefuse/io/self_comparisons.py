"""Find the comparisons of a sample with itself. They say nothing of a system, and would flatter it as genuine ones."""

import numpy as np

from facefuse.arrays import Bools, Floats
from facefuse.errors import FacefuseError
from facefuse.io.comparisons import Comparisons, same_id

_FEWEST_PROBES = 4


def without_self(comparisons: Comparisons, rows: Bools) -> Comparisons:
    """Leave out these self comparisons. It is an error if no genuine comparison remains."""
    if rows.any() and not (comparisons.genuine & ~rows).any():
        raise FacefuseError(
            f"{comparisons.name} compares samples with themselves, and has no other genuine scores: its ids seem to "
            "name samples, not people. Give a key with --key: a file with each sample's id and its person, or with "
            "two ids and a label on each line. If those scores do come from two samples, add --keep-self."
        )
    return comparisons.without(rows, "comparisons of a sample with itself (--keep-self counts them as genuine)")


def same_sample(comparisons: Comparisons) -> Bools:
    """The self comparisons in a list: by their ids where those name samples, and otherwise by their scores."""
    ids, genuine = comparisons.identities, comparisons.genuine
    if ids is None:
        return np.zeros(len(genuine), bool)
    same = same_id(ids.probe, ids.model)
    # If an impostor has its model's id, then probes and models are numbered apart, or anew for each person.
    if same.any() and not (same & ~genuine).any():
        if ids.real is not None:
            same &= ~same_id(ids.probe, ids.real)  # a person's id does not say which sample it is
        if same.any() and (genuine & ~same).any():
            return same
    perfect = perfect_scores(comparisons)
    if ids.real is not None and not (genuine & ~perfect).any():
        return np.zeros(len(genuine), bool)  # a system that votes, or saturates, can do as well
    return perfect


def perfect_scores(comparisons: Comparisons) -> Bools:
    """The best score in the file, if it is finite and nearly every probe has it once, in a genuine comparison."""
    scores, ids = comparisons.scores, comparisons.identities
    lowest, highest = np.fmin.reduce(scores, initial=np.nan), np.fmax.reduce(scores, initial=np.nan)
    if ids is not None and np.isfinite(lowest) and np.isfinite(highest):
        rounding = 1e-4 * highest - 1e-4 * lowest
        for best in scores >= highest - rounding, scores <= lowest + rounding:  # similarities, or distances
            if best.sum() < _FEWEST_PROBES or not comparisons.genuine[best].all():
                continue
            probes = ids.probe_numbers
            once_each = (np.bincount(probes[best], minlength=probes.max() + 1) == 1).mean() > 0.9
            # If these are all the genuine scores, only a distance of 0 or a similarity of 1 shows what they are.
            telling = (comparisons.genuine & ~best).any() or np.isin(scores[best].round(3), (0, 1)).all()
            if once_each and telling and _varied(scores[~best]):
                return best
    return np.zeros(len(scores), bool)


def is_symmetric(matrix: Floats) -> bool:
    """Whether a square matrix mirrors itself to within rounding, as only a set compared with itself does."""
    above = np.triu_indices(len(matrix), 1)
    upper, lower = matrix[above], matrix.T[above]
    known = np.isfinite(upper) & np.isfinite(lower)
    upper, lower = upper[known], lower[known]
    if not _varied(upper):
        return False
    # Most scores may be one value, such as 0 or a mark of failure, so that only the others tell.
    usual = np.median(upper)
    telling = (upper != usual) | (lower != usual)
    upper, lower = upper[telling], lower[telling]
    rounding = 0.02 * np.median(np.abs(upper - np.median(upper)))
    return bool((np.abs(upper - lower) <= rounding).mean() > 0.95)


def _varied(scores: Floats) -> bool:
    return len(scores) > 0 and bool(np.fmin.reduce(scores) < np.fmax.reduce(scores))
