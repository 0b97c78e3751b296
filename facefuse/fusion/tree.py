"""The paper's decision tree: the best node of each level by a filter, then a forward wrapper."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import held_out_scatter, mean_present
from facefuse.fusion.columns import ColumnMethod, Columns
from facefuse.fusion.nearest_mean import NearestMean
from facefuse.fusion.trials import Development

# A level has 2^(n+1) - n - 2 nodes, so with more sets than this the tree tries only some of them.
_MOST_SETS_SEARCHED = 10
_PARTS = 3
_MOST_VALUES = 300_000
_ALMOST_ONE = 1 - 1e-6


class Node(NamedTuple):
    """The winner of a level: which feature sets it fuses and how, and its value by the paper's criterion, MCC."""

    level: int
    kind: str  # original, parallel or serial
    members: Bools  # (sets,)
    weights: Floats  # (sets,): a parallel node's shares, and 1 for each member of the others
    mcc: float


class _Candidates(NamedTuple):
    """Every node of every level, with what the filter needs to know of it."""

    levels: Ints
    kinds: np.ndarray
    members: Bools
    weights: Floats
    accuracy: Floats
    mcc: Floats  # as published
    level_weights: Floats  # (levels, sets): Eq. 4


class Tree(ColumnMethod):
    """Fuse each level by its best node, and keep the levels that help. `literal` is the method as published.

    Otherwise Eq. 8 gains the accuracy factor that Eq. 7 has, and the wrapper goes by margin instead of accuracy.
    """

    adapts = True

    def __init__(self, literal: bool = False) -> None:
        self.literal = literal

    def fit(self, development: Development) -> Self:
        nodes = development.shared(_candidates)
        mcc = nodes.mcc
        if not self.literal:
            mcc = np.where(nodes.kinds == "serial", mcc * nodes.accuracy, mcc)
        by_mcc = np.argsort(-mcc, kind="stable")
        _, first_of_each_level = np.unique(nodes.levels[by_mcc], return_index=True)
        winners = by_mcc[np.sort(first_of_each_level)]
        levels, kinds, weights = nodes.levels[winners], nodes.kinds[winners], nodes.weights[winners]
        self.nodes_ = [
            Node(int(nodes.levels[i]), str(nodes.kinds[i]), nodes.members[i], nodes.weights[i], float(mcc[i]))
            for i in winners
        ]

        columns, starts = _columns(levels, kinds, weights, nodes.level_weights)
        self.results_, self.kept_ = development.shared(NearestMean).wrap(columns, starts, by_margin=not self.literal)
        self.columns_ = Columns(*(part[np.repeat(self.kept_, np.diff(starts))] for part in columns))
        return self

    def levels(self, sets: Sequence[str]) -> list[dict[str, Any]]:
        """For each level: its best node, that node's place in the order of MCC, and whether the wrapper kept it."""
        rows: list[dict[str, Any]] = []
        for rank, (node, result, kept) in enumerate(zip(self.nodes_, self.results_, self.kept_, strict=True), 1):
            members = "+".join(name for name, member in zip(sets, node.members, strict=True) if member)
            weights = " ".join(f"{weight:.4g}" for weight in node.weights[node.members])
            row = {
                "level": node.level + 1,
                "node": f"{node.kind}({members})",
                "weights": weights,
                "mcc": node.mcc,
                "rank": rank,
                "kept": bool(kept),
            }
            by_set = {f"weight_{name}": weight for name, weight in zip(sets, node.weights, strict=True)}
            rows.append(row | {"kind": node.kind, "yardstick": result} | by_set)
        return sorted(rows, key=lambda row: row["level"])

    def development_scores(self, development: Development) -> Floats:
        """Nodes flatter the probes that they were chosen on, so each part of the probes gets the other parts' tree.

        That tree may keep more or fewer nodes, and a cosine of fewer values strays farther from zero by chance. Its
        scores are therefore carried to this tree's scale.
        """
        scores = np.empty(development.genuine.shape, np.float32)
        own_spread, self.refits_ = self._chance_spread(development), []
        for part in development.shared(_parts):
            tree = Tree(self.literal).fit(part.others)
            cosines = np.clip(part.own.scores(tree.score), -_ALMOST_ONE, _ALMOST_ONE)
            scores[part.probes] = np.tanh(np.arctanh(cosines) * own_spread / tree._chance_spread(development))
            self.refits_.append(tree)
        return scores

    def fits_by_fold(self, development: Development) -> Iterator["Tree"]:
        trees = [Tree(self.literal).fit(development.without_fold(number)) for number in range(len(development.folds))]
        self.refits_ = trees[:_PARTS]
        return iter(trees)

    def _chance_spread(self, development: Development) -> float:
        """The standard deviation of the cosine between unrelated scans, if the fused columns are independent."""
        of_probes, of_means = (
            mean_present(np.square(self.transform(features))).astype(np.float64) + 1e-30
            for features in (development.mated_probes, development.own_means)
        )
        return float(np.sqrt((of_probes / of_probes.sum()) @ (of_means / of_means.sum()))) or 1.0


class _Part(NamedTuple):
    probes: Bools
    own: Development
    others: Development  # or all, where the others have no genuine comparison to learn from


def _parts(development: Development) -> list[_Part]:
    numbers, parts = development.scan_parts[development.scans] % _PARTS, []
    for number in np.unique(numbers):
        probes = numbers == number
        can_learn = (development.truth[~probes] >= 0).any()
        parts.append(_Part(probes, development.among(probes), development.among(~probes) if can_learn else development))
    return parts


def _candidates(development: Development) -> _Candidates:
    judge, present = development.shared(NearestMean), development.present
    subsets = _subsets(development)
    # A shorter set takes part in the levels that it has, and a subset that this makes equal to another counts once.
    level, members = _members_by_level(subsets, present)
    single = members.sum(axis=1) == 1
    order = np.r_[np.flatnonzero(single), np.flatnonzero(~single), np.flatnonzero(~single)]
    levels, members = level[order], members[order]
    kinds = np.repeat(["original", "parallel", "serial"], [single.sum(), (~single).sum(), (~single).sum()])
    original, parallel, serial = (kinds == kind for kind in ("original", "parallel", "serial"))
    weights, accuracy = members.astype(np.float64), np.zeros(len(levels))

    def columns_of(nodes: Bools) -> tuple[Columns, Ints]:
        return _columns(levels[nodes], kinds[nodes], weights[nodes], np.zeros(present.shape))

    accuracy[original] = judge.accuracies(*columns_of(original))
    own_accuracy = np.zeros(present.shape)
    own_accuracy[levels[original], members[original].argmax(axis=1)] = accuracy[original]
    largest = development.traces.max(axis=1) + 1e-30
    n_trace = development.traces / largest[:, None]  # Eq. 5
    level_weights = (n_trace + own_accuracy) / 2  # Eq. 4
    shares = (level_weights[levels[parallel]] + 1e-12) * members[parallel]
    weights[parallel] = shares / shares.sum(axis=1, keepdims=True)  # Eq. 6
    accuracy[~original] = judge.accuracies(*columns_of(~original))

    mcc = ((n_trace * own_accuracy)[levels] * members).sum(axis=1)  # Eq. 7 for originals, and the top of Eq. 8
    mcc[serial] /= (own_accuracy[levels] * members).sum(axis=1)[serial] + 1e-30
    mcc[parallel] = _traces(columns_of(parallel)[0], development) / largest[levels[parallel]] * accuracy[parallel]
    return _Candidates(levels, kinds, members, weights, accuracy, mcc, level_weights)


def _traces(columns: Columns, development: Development) -> Floats:
    """Each column's between-class over within-class scatter. There may be very many, so they go a few at a time."""
    sides = development.mated_probes, development.own_means
    traces, step = np.empty(len(columns.levels)), max(_MOST_VALUES // max(len(sides[0]), 1), 2)
    for start in range(0, len(traces), step):
        some = Columns._make(part[start : start + step] for part in columns)
        traces[start : start + step] = held_out_scatter(*map(some.values, sides)).traces
    return traces


def _members_by_level(subsets: Bools, present: Bools) -> tuple[Ints, Bools]:
    """The level and the members of each subset that a level can fill."""
    if present.shape[1] > _MOST_SETS_SEARCHED:
        levels = np.repeat(np.arange(len(present)), len(subsets))
        members = (subsets & present[:, None]).reshape(len(levels), -1)
        rows: Ints = np.unique(np.column_stack([levels, members]), axis=0).astype(np.int64)
        rows = rows[rows[:, 1:].any(axis=1)]
        return rows[:, 0], rows[:, 1:] > 0
    levels, subset = np.nonzero((subsets <= present[:, None]).all(axis=2))
    return levels, subsets[subset]


def _subsets(development: Development) -> Bools:
    """(subsets, sets): all of them; or of many sets, each alone and the strongest two, three, and so on."""
    sets = range(development.sets)
    if len(sets) <= _MOST_SETS_SEARCHED:
        subsets = chain.from_iterable(combinations(sets, size) for size in range(1, len(sets) + 1))
        return np.array([[index in subset for index in sets] for subset in subsets])
    place = np.argsort(np.argsort(-development.traces.sum(axis=0), kind="stable"))
    return np.vstack([np.eye(len(sets), dtype=bool), place <= np.arange(1, len(sets))[:, None]])


def _columns(levels: Ints, kinds: np.ndarray, weights: Floats, fallback: Floats) -> tuple[Columns, Ints]:
    """One column for an original or parallel node, one a member for a serial node, and where each node starts."""
    serial = kinds == "serial"
    counts = np.where(serial, (weights > 0).sum(axis=1), 1)
    node = np.repeat(np.arange(len(levels)), counts)
    column_weights = weights[node]
    column_weights[serial[node]] = np.eye(weights.shape[1])[np.nonzero(weights[serial])[1]]
    level = levels[node]
    columns = Columns(level, column_weights, np.where(serial[node, None], 0, fallback[level]))
    return columns, np.r_[0, counts.cumsum()]
