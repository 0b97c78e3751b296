"""Intervals for the figures of a list of scores, and for the differences between two lists of the same comparisons."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from facefuse.arrays import Bools, Floats, Ints
from facefuse.evaluation.bootstrap import Bootstrap, Estimate, rate_interval
from facefuse.evaluation.subject_counts import SubjectCounts, thresholds_of_steps
from facefuse.io.comparisons import Comparisons, Identities
from facefuse.metrics.cost import EQUAL_COSTS, Costs
from facefuse.metrics.identification import Ranking
from facefuse.metrics.rates import FMR_TARGETS, Scores
from facefuse.metrics.summary import curve_figures

TARS = tuple(f"tar_at_{target:g}" for target in FMR_TARGETS)
WITH_INTERVALS = ("eer", *TARS, "dcf", "min_dcf")
FEWEST_PEOPLE = 3
# More people than this are pooled into so many groups, which are drawn in their place. The variance stays the same.
_GROUPS = 200
# Of more impostor scores than twice this, the highest so many are counted, and a sample of this size for the rest.
_IMPOSTORS_COUNTED = 200_000


class Difference(NamedTuple):
    """A figure of two systems on the same comparisons, and the first minus the second."""

    value: float
    reference: float
    estimate: Estimate


class _Sample(NamedTuple):
    """The comparisons that are counted: every genuine one, in order, and all or some of the impostors'."""

    scores: Floats
    genuine: Bools
    weights: Floats  # how many comparisons each stands for
    sides: list[Ints]  # the groups among which each is shared, with the probe's first


def intervals(
    comparisons: Comparisons, scores: Scores, figures: dict[str, float], threshold: float, costs: Costs
) -> dict[str, float]:
    """`NAME_low` and `NAME_high` for each of `WITH_INTERVALS` in `figures`. The threshold is taken as given."""
    sample = _sample(comparisons, scores, {}) if comparisons.identities else _sorted_sample(scores)
    counts = _count(sample, scores, threshold)
    (counts,) = _without_empty_groups([counts])
    bounds: dict[str, float] = {}
    for name in WITH_INTERVALS:
        low = high = np.nan
        if np.count_nonzero(counts.genuine) >= FEWEST_PEOPLE and not np.isnan(figures[name]):
            estimate = _bootstrap(len(counts.genuine), 1).rate(name, counts, np.array([figures[name]]), None, costs)
            low, high = rate_interval(name, estimate, counts, 1)
        bounds |= {f"{name}_low": low, f"{name}_high": high}
    return bounds


def differences(
    repeats: Iterable[tuple[Comparisons, Comparisons]], names: Sequence[str], costs: Costs = EQUAL_COSTS
) -> dict[str, Difference]:
    """A system's figures minus a reference's. Each repeat has the scores of both, row for row.

    `names` may be `accuracy`, `eer`, `min_dcf` and `TARS`. A figure is left out if either side lacks it, and all are if
    too few people have genuine comparisons.
    """
    groups: dict[object, int] = {}
    counts: list[list[SubjectCounts]] = [[], []]
    figures: list[list[dict[str, float]]] = [[], []]
    for pair in repeats:
        for side, comparisons in enumerate(pair):
            scores = Scores.of_labelled(comparisons.scores, comparisons.genuine)
            sample = _sample(comparisons, scores, groups)
            counted = _count(sample, scores, np.inf)
            if "accuracy" in names:
                counted = _with_ranks(counted, comparisons, sample)
            accuracy = counted.correct.sum() / counted.probes.sum() if counted.probes.any() else np.nan
            counts[side].append(counted)
            figures[side].append({"accuracy": accuracy, **curve_figures(scores, costs)})
    totals = _without_empty_groups([reduce(SubjectCounts.plus, each) for each in counts])
    if np.count_nonzero(totals[0].genuine) < FEWEST_PEOPLE:
        return {}
    bootstrap, found = _bootstrap(len(totals[0].genuine), len(figures[0])), {}
    for name in names:
        by_repeat = np.array([[rates[name] for rates in side] for side in figures])
        if not np.isnan(by_repeat).any():
            own, reference = (bootstrap.rate(name, totals[side], by_repeat[side], None, costs) for side in (0, 1))
            found[name] = Difference(own.value, reference.value, own.minus(reference))
    return found


@lru_cache(maxsize=4)
def _bootstrap(groups: int, repeats: int) -> Bootstrap:
    return Bootstrap(groups, repeats, seed=0)


def _without_empty_groups(systems: Sequence[SubjectCounts]) -> list[SubjectCounts]:
    used = np.any([counts.genuine + counts.impostor for counts in systems], axis=0)
    return [SubjectCounts(*(field[used] if len(field) == _GROUPS else field for field in counts)) for counts in systems]


def _count(sample: _Sample, scores: Scores, threshold: float) -> SubjectCounts:
    """The errors by group, at the threshold and along the curve."""
    values, genuine, weights, sides = sample
    steps = thresholds_of_steps(scores)

    def tally(classes: Ints | Bools, count: int, counted: Floats) -> Floats:
        """(impostor or genuine, groups, classes), with a comparison shared among its sides."""
        shape = 2, _GROUPS, count
        cells = ((genuine * _GROUPS + side) * count + classes for side in sides)
        return np.mean([np.bincount(each, counted, np.prod(shape)) for each in cells], axis=0).reshape(shape)

    by_step = tally(steps.searchsorted(values), len(steps) + 1, weights * ~np.isnan(values))
    impostors_below, genuine_below = by_step.cumsum(axis=2)
    impostor, mated = tally(values > threshold, 2, weights)
    false_matches = impostors_below[:, -1:] - impostors_below[:, :-1]
    return SubjectCounts(
        probes=np.zeros(_GROUPS),
        correct=np.zeros(_GROUPS),
        genuine=mated.sum(axis=1),
        false_rejects=mated[:, 0],
        impostor=impostor.sum(axis=1),
        false_accepts=impostor[:, 1],
        false_matches=false_matches,
        false_non_matches=genuine_below,
        development_false_matches=np.zeros_like(false_matches),
        development_false_non_matches=np.zeros_like(genuine_below),
        ranked=np.zeros(0),
        detected=np.zeros(0),
        refit_variance=np.zeros(2),
    )


def _with_ranks(counts: SubjectCounts, comparisons: Comparisons, sample: _Sample) -> SubjectCounts:
    """With each group's mated probes, and how many of them rank their own person first."""
    assert comparisons.identities
    numbers = comparisons.identities.probe_numbers
    ranking = Ranking(comparisons.scores, comparisons.genuine, numbers)
    group_of = np.zeros(len(ranking.mated), int)
    group_of[numbers[comparisons.genuine]] = sample.sides[0][sample.genuine]
    probes, correct = (np.bincount(group_of, each, _GROUPS) for each in (ranking.mated, ranking.credit(1)[:, 0]))
    return counts._replace(probes=probes.astype(float), correct=correct.astype(float))


def _sample(comparisons: Comparisons, scores: Scores, groups: dict[object, int]) -> _Sample:
    """`groups` has the group of each person seen so far, and gains the new ones."""
    rows, weights = _counted_rows(comparisons.scores, comparisons.genuine, scores)
    values, genuine = comparisons.scores[rows], comparisons.genuine[rows]
    if comparisons.identities is None:
        return _Sample(values, genuine, weights, _groups_by_chance(rows, genuine))
    ids = Identities(*map(_by_name, comparisons.identities.among(rows)))
    if ids.real is None or ids.claimed is None:
        return _Sample(values, genuine, weights, [people % _GROUPS for people in ids.linked_people(genuine)])
    sides = []
    for people in ids.real, ids.claimed:
        group_of = np.array([groups.setdefault(name, len(groups) % _GROUPS) for name in people.categories])
        sides.append(group_of[people.codes])
    return _Sample(values, genuine, weights, sides)


def _sorted_sample(scores: Scores) -> _Sample:
    """For a list with no ids, so that the order of its lines does not move the intervals."""
    rows, weights = _counted_rows(scores.impostor, np.zeros(len(scores.impostor), bool), scores)
    failed = np.full(scores.failed_genuine, np.nan), np.full(scores.failed_impostor, np.nan)
    values = np.r_[scores.genuine, *failed, scores.impostor[rows]]
    rows = np.arange(len(values))
    genuine = rows < scores.genuine_comparisons
    return _Sample(
        values, genuine, np.r_[np.ones(len(values) - len(weights)), weights], _groups_by_chance(rows, genuine)
    )


def _counted_rows(values: Floats, genuine: Bools, scores: Scores) -> tuple[Ints, Floats]:
    """The comparisons to count, and how many each stands for. Those drawn are the same for every system."""
    size = len(values)
    if len(scores.impostor) <= 2 * _IMPOSTORS_COUNTED:
        return np.arange(size), np.ones(size)
    is_kept = values > scores.impostor[-_IMPOSTORS_COUNTED]
    is_kept |= genuine
    kept, drawn = np.flatnonzero(is_kept), np.random.default_rng(0).integers(size, size=_IMPOSTORS_COUNTED)
    drawn = drawn[~is_kept[drawn]]
    return np.r_[kept, drawn], np.r_[np.ones(len(kept)), np.full(len(drawn), size / _IMPOSTORS_COUNTED)]


def _groups_by_chance(rows: Ints, genuine: Bools) -> list[Ints]:
    """Sides for comparisons whose people are not known, so that each is drawn by itself.

    The bootstrap doubles an impostor's weight, for its two people. Sharing it among four groups takes that back.
    """
    shares = pd.util.hash_array(rows).view(np.uint16).reshape(-1, 4).astype(np.int64)
    shares[genuine] = np.random.default_rng(0).permutation(genuine.sum())[:, None]
    return list(shares.T % _GROUPS)


def _by_name(ids: pd.Categorical | None) -> pd.Categorical | None:
    """Numbered in the order of their names, whatever the order of the file."""
    return None if ids is None else ids.reorder_categories(ids.categories.sort_values())
