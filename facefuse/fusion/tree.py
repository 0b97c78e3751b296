"""The paper's decision tree: the best node of each level by a filter, then a forward wrapper."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from facefuse.arrays import Bools, Floats, Ints
from facefuse.features.lda import traces
from facefuse.fusion.columns import ColumnMethod, Columns
from facefuse.fusion.nearest_mean import NearestMean
from facefuse.fusion.trials import Development

# A level has 2^(n+1) - n - 2 nodes.
MOST_SETS = 10


class Node(NamedTuple):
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
    """`literal` is the method as published.

    Otherwise Eq. 8 gains the accuracy factor that Eq. 7 has, and the wrapper goes by margin instead of accuracy.
    """

    adapts = True

    def __init__(self, literal: bool = False) -> None:
        self.literal = literal

    def fit(self, development: Development) -> Self:
        levels, kinds, members, weights, accuracy, mcc, level_weights = development.shared(_candidates)
        if not self.literal:
            mcc = np.where(kinds == "serial", mcc * accuracy, mcc)
        by_mcc = np.argsort(-mcc, kind="stable")
        winners = by_mcc[np.sort(np.unique(levels[by_mcc], return_index=True)[1])]
        self.nodes_ = [Node(int(levels[i]), str(kinds[i]), members[i], weights[i], float(mcc[i])) for i in winners]

        columns, starts = _columns(levels[winners], kinds[winners], weights[winners], development.signs, level_weights)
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

    def rehearse(self, development: Development) -> Floats:
        """Nodes flatter the probes that they were chosen on, so each half of the folds gets the other half's tree."""
        trees = [Tree(self.literal).fit(half) for half in reversed(development.halves)]
        return np.concatenate(
            [fold.only_enrolled(trees[number % 2].score(fold)) for number, fold in enumerate(development.folds)]
        )


def _candidates(development: Development) -> _Candidates:
    judge, present, signs = development.shared(NearestMean), development.present, development.signs
    sets = range(development.sets)
    subsets = np.array([[s in subset for s in sets] for size in sets for subset in combinations(sets, size + 1)])
    level, subset = np.nonzero((subsets <= present[:, None]).all(axis=2))
    single = subsets[subset].sum(axis=1) == 1
    order = np.r_[np.flatnonzero(single), np.flatnonzero(~single), np.flatnonzero(~single)]
    levels, members = level[order], subsets[subset[order]]
    kinds = np.repeat(["original", "parallel", "serial"], [single.sum(), (~single).sum(), (~single).sum()])
    original, parallel, serial = (kinds == kind for kind in ("original", "parallel", "serial"))
    weights, accuracy = members.astype(np.float64), np.zeros(len(levels))

    def columns_of(nodes: Bools) -> tuple[Columns, Ints]:
        return _columns(levels[nodes], kinds[nodes], weights[nodes], signs, np.zeros(present.shape))

    accuracy[original] = judge.accuracies(*columns_of(original))
    axis_accuracy = np.zeros(present.shape)
    axis_accuracy[levels[original], members[original].argmax(axis=1)] = accuracy[original]
    largest = development.traces.max(axis=1) + 1e-30
    n_trace = development.traces / largest[:, None]  # Eq. 5
    level_weights = (n_trace + axis_accuracy) / 2  # Eq. 4
    shares = (level_weights[levels[parallel]] + 1e-12) * members[parallel]
    weights[parallel] = shares / shares.sum(axis=1, keepdims=True)  # Eq. 6
    accuracy[~original] = judge.accuracies(*columns_of(~original))

    mcc = ((n_trace * axis_accuracy)[levels] * members).sum(axis=1)  # Eq. 7 for originals, and the top of Eq. 8
    mcc[serial] /= (axis_accuracy[levels] * members).sum(axis=1)[serial] + 1e-30
    parallel_traces = traces(columns_of(parallel)[0].values(development.features), development.labels)
    mcc[parallel] = parallel_traces / largest[levels[parallel]] * accuracy[parallel]
    return _Candidates(levels, kinds, members, weights, accuracy, mcc, level_weights)


def _columns(levels: Ints, kinds: np.ndarray, weights: Floats, signs: Floats, fallback: Floats) -> tuple[Columns, Ints]:
    """One column for an original or parallel node, one a member for a serial node, and where each node starts."""
    serial = kinds == "serial"
    counts = np.where(serial, (weights > 0).sum(axis=1), 1)
    node = np.repeat(np.arange(len(levels)), counts)
    column_weights = weights[node]
    column_weights[serial[node]] = np.eye(weights.shape[1])[np.nonzero(weights[serial])[1]]
    level = levels[node]
    columns = Columns(level, column_weights * signs[level], (fallback * signs)[level] * ~serial[node, None])
    return columns, np.r_[0, counts.cumsum()]
