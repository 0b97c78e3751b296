"""How well nodes of the tree classify the out-of-fold scans, by the nearest class mean."""

import math

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.fusion.columns import Columns, presence_patterns
from facefuse.fusion.trials import Development
from facefuse.kernel import LANES, inline, kernel

# By margin, a node stays unless it lowers the mean by more than this many standard errors.
_DOUBT = 2.0
_SQUASH = 3.0  # a margin of this many standard deviations is nearly as good as any
_FAR = np.float32(1e30)


class NearestMean:
    """Judges nodes on the development probes.

    The nodes come as `columns` and `starts`: node i is the columns from `starts[i]` to `starts[i + 1]`.
    """

    def __init__(self, development: Development) -> None:
        folds, known = development.folds, development.truth >= 0
        probes, fold_of = development.mated_probes, development.fold_of[known]
        self._patterns, which = presence_patterns(probes)
        # Classes that are never near pad the rest to a multiple of the vector lanes.
        classes, levels, sets = folds[0].means.shape
        padded = LANES * math.ceil(classes / LANES)
        means = np.zeros((len(folds), levels, sets, padded), np.float32)
        start = np.full((len(folds), padded), _FAR)
        for number, fold in enumerate(folds):
            means[number, ..., :classes] = fold.means.transpose(1, 2, 0)
            start[number, :classes][fold.enrolled] = 0
        self._start, self._fold_of = start, fold_of
        self._data = (
            np.ascontiguousarray(np.nan_to_num(probes) if np.isnan(probes).any() else probes, np.float32),
            which,
            fold_of,
            development.truth[known].astype(np.int64),
            means,
        )

    def accuracies(self, columns: Columns, starts: Ints) -> Floats:
        """The accuracy of each node alone."""
        return self._run(columns, starts, wrap=False, by_margin=False)[0]

    def wrap(self, columns: Columns, starts: Ints, by_margin: bool) -> tuple[Floats, Bools]:
        """Add the nodes in order. Return the result with each one added, and whether it was kept."""
        return self._run(columns, starts, wrap=True, by_margin=by_margin)

    def _run(self, columns: Columns, starts: Ints, wrap: bool, by_margin: bool) -> tuple[Floats, Bools]:
        nodes = (
            np.ascontiguousarray(columns.among(self._patterns)),
            columns.levels.astype(np.int64),
            starts.astype(np.int64),
        )
        # A node alone starts from the same distances for a whole fold, and needs room for one probe at a time.
        start = self._start[self._fold_of] if wrap else self._start
        return _try_nodes(*self._data, *nodes, start, wrap, by_margin)


@kernel
def _try_nodes(
    probes: Floats,
    which: Ints,
    fold: Ints,
    truth: Ints,
    means: Floats,
    weights: Floats,
    levels: Ints,
    starts: Ints,
    kept_so_far: Floats,
    wrap: bool,
    by_margin: bool,
) -> tuple[Floats, Bools]:
    """`kept_so_far` holds each probe's squared distance to each class over the nodes kept, so a node costs one pass."""
    classes = np.uint64(means.shape[3])
    results, kept = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1, np.bool_)
    tried, centres = np.empty_like(kept_so_far), np.empty((probes.shape[2], classes), np.float32)
    merits, best = np.empty(len(probes)), np.full(len(probes), -2.0)
    for node in range(len(results)):
        first, level = np.uint64(starts[node]), np.uint64(levels[starts[node]])
        count, case = np.uint64(starts[node + 1]) - first, (-1, -1)
        for i in range(np.uint64(len(probes))):
            pattern = np.uint64(which[i, level])
            if (fold[i], which[i, level]) != case:
                case = fold[i], which[i, level]
                _fuse_means(means[fold[i], level], weights[pattern, first : first + count], centres)
            row, base = i if wrap else np.uint64(0), i if wrap else np.uint64(fold[i])
            for k in range(count):
                value = np.float32(0)
                for s in range(probes.shape[2]):
                    value += weights[pattern, first + k, s] * probes[i, level, s]
                if k == 0:
                    for c in range(classes):
                        tried[row, c] = kept_so_far[base, c] + (value - centres[k, c]) ** 2
                else:
                    for c in range(classes):
                        tried[row, c] += (value - centres[k, c]) ** 2
            merits[i] = _merit(tried, row, np.uint64(truth[i]), by_margin)
        gain = squares = 0.0
        for i in range(len(probes)):
            results[node] += merits[i] / len(probes)
            gain += merits[i] - best[i]
            squares += (merits[i] - best[i]) ** 2
        allowed_loss = _DOUBT * np.sqrt(squares) if by_margin else 0.0
        if wrap and gain > 1e-9 - allowed_loss:
            kept[node], best, merits = True, merits, best
            kept_so_far, tried = tried, kept_so_far
    return results, kept


@inline
def _fuse_means(means: Floats, weights: Floats, centres: Floats) -> None:
    """`centres = weights @ means`, for (columns, sets) weights and (sets, classes) means."""
    for k in range(len(weights)):
        for c in range(means.shape[1]):
            centres[k, c] = 0
        for s in range(len(means)):
            weight = weights[k, s]
            for c in range(means.shape[1] if weight else 0):
                centres[k, c] += weight * means[s, c]


@inline
def _merit(squares: Floats, row: int, truth: int, by_margin: bool) -> float:
    """Whether the probe's own class is nearest, with a tie shared out; or its margin, squashed.

    The margin is how much nearer its own class is than the others, in their standard deviations. A margin in plain
    distance would sink with each node added, however good, for as long as most probes are still wrong.
    """
    own = squares[row, truth]
    if by_margin:
        count = total = total_of_squares = np.float32(0)
        for c in range(np.uint64(squares.shape[1])):
            is_rival = (c != truth) & (squares[row, c] < _FAR)
            gap = np.sqrt(squares[row, c]) - np.sqrt(own) if is_rival else np.float32(0)
            count += np.float32(is_rival)
            total += gap
            total_of_squares += gap * gap
        count = np.maximum(count, np.float32(1))
        mean = total / count
        # Few rivals say little of their spread, so one more is imagined at the spread of a person's own scans.
        variance = (total_of_squares - mean * total + 1) / count
        return np.tanh(mean / np.sqrt(variance) / _SQUASH)
    nearer = tied = np.int32(0)
    for c in range(np.uint64(squares.shape[1])):
        nearer = np.int32(nearer + (squares[row, c] < own))
        tied = np.int32(tied + (squares[row, c] == own))
    return 0.0 if nearer else 1 / tied
