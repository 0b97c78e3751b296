"""Paired differences between finished runs, from the scores that they kept."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from facefuse.errors import some
from facefuse.evaluation.score_intervals import FEWEST_PEOPLE, Difference, differences
from facefuse.evaluation.shared_comparisons import NotSharedError, shared_comparisons
from facefuse.experiment.finished_runs import Point, Run
from facefuse.experiment.repeats import Ratio
from facefuse.experiment.same_scans import are_other_scans
from facefuse.io.comparisons import Comparisons

_METRICS = ("accuracy", "eer")
_COLUMNS = ["run", "ratio", "method", "missing", "reference", "reference_ratio", "reference_method", "metric"]
_COLUMNS += ["value", "reference_value", "difference", "low", "high", "p_adjusted", "comparisons", "significant"]
_COLUMNS += ["repeats"]


class Row(NamedTuple):
    """A method of a run at one ratio."""

    point: Point
    ratio: Ratio
    method: str

    @property
    def rates(self) -> pd.Series:
        """Its row of results.csv."""
        return self.point.at(self.ratio).loc[self.method]

    @property
    def score_files(self) -> list[str]:
        """Its scores in each repeat that was kept."""
        return self.point.score_files(self.ratio, self.method)


class _Paired(NamedTuple):
    row: Row
    reference: Row
    metric: str
    difference: Difference
    repeats: int


def run_differences(runs: Sequence[Run]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of comparisons.csv, and sentences on what was paired and what could not be.

    Each run is set against the first one before it with which it shares probes. A sweep alone is set against its first
    point.
    """
    paired, notes = [], []
    for point, references in _candidates(runs):
        unpaired = defaultdict(list)
        for reference in references:
            try:
                found, how = _pair_points(point, reference)
            except NotSharedError as reason:
                unpaired[str(reason)].append(reference.name)
            else:
                paired += found
                notes.append(f"{point.name} and {reference.name} {how}")
                break
        for cause, names in unpaired.items():
            others = names[0] if len(names) == 1 else f"each of {some(names)}"
            notes.append(f"{point.name} and {others} {cause}, so they get no paired interval.")
    families = Counter((each.row.ratio, each.metric) for each in paired)
    rows = [_columns(each, families[each.row.ratio, each.metric]) for each in paired]
    return pd.DataFrame(rows, columns=_COLUMNS), notes


def _candidates(runs: Sequence[Run]) -> Iterator[tuple[Point, list[Point]]]:
    """Each point, and the point of each earlier run that could be its reference: its like, or else the first."""
    if len(runs) == 1:
        first, *others = runs[0].points
        yield from ((point, [first]) for point in others)
    for index, run in enumerate(runs):
        for point in run.points:
            likes = (
                [each for each in earlier.points if each.swept == point.swept] or earlier.points
                for earlier in runs[:index]
            )
            yield point, [points[0] for points in likes]


def _rows_to_pair(point: Point, reference: Point) -> Iterator[tuple[Row, Row]]:
    """At each ratio of both, or else at the largest of each: the methods of both, and the main method of each."""
    ratios = [(ratio, ratio) for ratio in point.ratios if ratio in reference.ratios]
    for ratio, other_ratio in ratios or [(point.ratios[0], reference.ratios[0])]:
        own, others = point.at(ratio).index, reference.at(other_ratio).index
        methods = [(point.main_method, reference.main_method), *((name, name) for name in own if name in others)]
        for method, other_method in dict.fromkeys(methods):
            rows = Row(point, ratio, method), Row(reference, other_ratio, other_method)
            if all(row.score_files for row in rows):
                yield rows


def _pair_points(point: Point, reference: Point) -> tuple[list[_Paired], str]:
    """The differences, and what to say of them after the names of both points."""
    if are_other_scans(point, reference):
        raise NotSharedError("have different scans under the same names")
    paired: list[_Paired] = []
    shares: list[float] = []
    for row, other in _rows_to_pair(point, reference):
        metrics = [name for name in _METRICS if not np.isnan(row.rates[name] + other.rates[name])]
        shares = []
        found = differences(_shared_repeats(row, other, shares), metrics)
        paired += (_Paired(row, other, name, each, int(np.count_nonzero(shares))) for name, each in found.items())
    if not paired:
        raise NotSharedError(f"have no figure in common on {FEWEST_PEOPLE} people or more")
    return paired, _describe(point, reference, shares)


def _shared_repeats(row: Row, other: Row, shares: list[float]) -> Iterator[tuple[Comparisons, Comparisons]]:
    """The comparisons of both in each repeat that has any. `shares` gains how much of each repeat that is."""
    reason = None
    for name, other_name in zip(row.score_files, other.score_files, strict=False):
        both = row.point.read_scores(name), other.point.read_scores(other_name)
        if not shares:
            _check_people(*both)
        try:
            shared = shared_comparisons(*both)
        except NotSharedError as error:
            reason = error
            shares.append(0)
        else:
            shares.append(len(shared[0].scores) / max(len(each.scores) for each in both))
            yield shared
    if reason and not any(shares):
        raise reason


def _check_people(*both: Comparisons) -> None:
    """Two datasets may number their samples alike. They then put some of them under different people."""
    owners = []
    for comparisons in both:
        ids = comparisons.identities
        if ids is None or ids.real is None:
            return
        owners.append(pd.DataFrame({"probe": ids.probe, "real": ids.real}).drop_duplicates().astype(str))
    named = owners[0]["probe"].isin(owners[1]["probe"]).sum()
    if len(owners[0].merge(owners[1])) < named / 2:
        raise NotSharedError("have probes of different people under the same names")


def _describe(point: Point, reference: Point, shares: Sequence[float]) -> str:
    used, most = np.count_nonzero(shares), max(point.repeats, reference.repeats)
    if used == most:
        text = f"are paired on all {used} repeats." if used > 1 else "are paired on their one split."
    elif len(shares) < min(point.repeats, reference.repeats):
        text = "are paired on the first repeat only, as no other scores were kept ('scores: all' keeps them)."
    elif len(shares) == 1:
        text = "are paired on the first repeat only, as one of them has no more."
    else:
        text = f"are paired on the {used} of {most} repeats in which they share probes."
    if min(shares) < 1:
        share = np.mean([each for each in shares if each])
        text += f" They share only {int(100 * share)} % of the comparisons there, and only those count."
    return text


def _columns(paired: _Paired, family: int) -> dict[str, Any]:
    row, reference, metric, difference, repeats = paired
    return {
        "run": row.point.name,
        "ratio": row.ratio or np.nan,
        "method": row.method,
        "missing": 0,
        "reference": reference.point.name,
        "reference_ratio": reference.ratio or np.nan,
        "reference_method": reference.method,
        "metric": metric,
        "value": difference.value,
        "reference_value": difference.reference,
        **difference.estimate.as_difference(family),
        "repeats": repeats,
    }
