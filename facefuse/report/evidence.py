"""The results of a run with their uncertainty, as the claims, tables and figures ask for them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from facefuse.arrays import Floats
from facefuse.evaluation.bootstrap import Bootstrap, Estimate, rate_interval
from facefuse.evaluation.missing import INTACT, Condition
from facefuse.evaluation.subject_counts import SubjectCounts
from facefuse.experiment.planning import Selection
from facefuse.experiment.repeats import Evaluation
from facefuse.experiment.stages.evaluate import evaluations_of
from facefuse.experiment.study import Study
from facefuse.metrics.calibration import Policy
from facefuse.report.palette import looks_of
from facefuse.report.phrases import at_ratio
from facefuse.report.settings import PAPER_METHODS, judges_claims
from facefuse.report.stress import stress_plan

_MOST_LINES = 10


class Results:
    """The rates of every method at one ratio, with their intervals."""

    def __init__(self, evaluation: Evaluation, bootstrap: Bootstrap, policy: Policy) -> None:
        self.policy = policy
        self.evaluation, self.ratio, self._bootstrap = evaluation, evaluation.ratio, bootstrap
        self.index = {test: index for index, test in enumerate(evaluation.tests)}
        self._estimates: dict[tuple[str, str, Condition], Estimate] = {}

    @property
    def conditions(self) -> list[Condition]:
        """The conditions that were tested, with the intact one first."""
        return list(dict.fromkeys(condition for condition, _ in self.index))

    def methods(self, condition: Condition = INTACT) -> list[str]:
        """The methods that were tested under a condition."""
        return [method for each, method in self.index if each == condition]

    def mean(self, name: str, method: str, condition: Condition = INTACT) -> float:
        """A column of results.csv: the mean over the repeats."""
        return float(self._by_repeat(name, method, condition).mean())

    def counts(self, method: str, condition: Condition = INTACT) -> SubjectCounts:
        """A method's comparisons and errors by subject, summed over the repeats."""
        return self.evaluation.counts[self.index[condition, method]]

    def count(self, name: str, method: str) -> float:
        """One of the fields of `SubjectCounts`, summed over the people in a repeat."""
        return float(getattr(self.counts(method), name).sum() / len(self.evaluation.rates))

    def estimate(self, name: str, method: str, condition: Condition = INTACT) -> Estimate:
        """A rate with its bootstrap draws."""
        key = name, method, condition
        if key not in self._estimates:
            by_repeat = self._by_repeat(name, method, condition)
            counts, policy = self.counts(method, condition), self.policy
            self._estimates[key] = self._bootstrap.rate(name, counts, by_repeat, policy.far, policy.costs)
        return self._estimates[key]

    def interval(self, name: str, method: str) -> tuple[float, float]:
        """The 95 % interval of a rate on intact scans."""
        return rate_interval(name, self.estimate(name, method), self.counts(method), len(self.evaluation.rates))

    def with_interval(self, name: str, method: str) -> dict[str, float]:
        """A rate on intact scans and the ends of its interval, as columns of a CSV file."""
        value = self.mean(name, method)
        low, high = (np.nan, np.nan) if np.isnan(value) else self.interval(name, method)
        return {name: value, f"{name}_low": low, f"{name}_high": high}

    def _by_repeat(self, name: str, method: str, condition: Condition) -> Floats:
        return np.array([rates[self.index[condition, method]].get(name, np.nan) for rates in self.evaluation.rates])

    def trace(self, index: int) -> Estimate:
        """How well the feature set at `index` separates the subjects, as the paper's trace, with bootstrap draws."""
        terms = self.evaluation.traces[:, index]
        with np.errstate(invalid="ignore"):
            return self._bootstrap.mean(np.nansum(terms, axis=0) / (~np.isnan(terms)).sum(axis=0))


class Evidence:
    """All that the report is made from.

    `by_ratio` has the results at each ratio, and `top` those at the largest. `stress` is the largest ratio again, under
    the further conditions of missing features that only the report needs. Of all the `methods`, the report's rows and
    curves are those that are `shown`.
    """

    def __init__(self, study: Study, selection: Selection) -> None:
        self.study, self.config, self.judges_claims = study, study.config, judges_claims(study, selection)
        evaluations = list(evaluations_of(study, selection))
        plan = study.plan(selection)
        bootstrap = Bootstrap(len(evaluations[0].counts[0].probes), len(study.design.splits), plan.seed)
        results = partial(Results, bootstrap=bootstrap, policy=plan.policy)
        self.by_ratio = [results(each) for each in sorted(evaluations, key=lambda each: -(each.ratio or 0))]
        self.top, self.stress = self.by_ratio[0], None
        if stress := stress_plan(study, selection):
            (evaluation,) = study.evaluate([self.top.ratio], stress, "Missing features", with_scores=False)
            self.stress = results(evaluation)
        self.methods = self.top.methods()
        self.shown = [name for name in self.methods if name in self.config.report.methods] or self.methods
        self.sets = [name for name in study.config.sets if name in self.methods]  # without training, not all
        self.fusions = [
            name for name in self.methods if name not in self.sets and name.rpartition("-")[0] not in self.sets
        ]
        self.reference = self.config.report.reference if self.config.report.reference in self.methods else self.sets[0]
        self.non_mated = self.top.mean("strangers", self.reference)  # probes in a repeat; NaN in a closed set
        self.looks, self.at_top = looks_of(self.methods, self.sets), at_ratio(self.top.ratio)

    def under(self, condition: Condition) -> Results:
        """The results at the largest ratio that have this condition."""
        return self.stress if self.stress and condition in self.stress.conditions else self.top

    def among_shown(self, methods: Iterable[str]) -> list[str]:
        """Those of these methods that the report shows."""
        return [name for name in methods if name in self.shown]

    @cached_property
    def ranking(self) -> list[str]:
        """The methods that are shown, best first: by accuracy at the largest ratio, and then by EER."""
        rates = {
            name: np.nan_to_num([-round(self.top.mean("accuracy", name), 9), self.top.mean("eer", name)], nan=1)
            for name in self.shown
        }
        return sorted(self.shown, key=lambda name: (*rates[name], name != "best"))

    @cached_property
    def scored(self) -> list[str]:
        """The ranking without the methods that give only decisions."""
        return [name for name in self.ranking if not np.isnan(self.top.mean("eer", name))]

    def leading(self, methods: Sequence[str]) -> tuple[list[str], str]:
        """Those not so far behind as to squeeze the rest into one line, and a sentence on the others."""
        if self.config.report.methods:
            return list(methods), ""
        least = 2 * self.top.mean("accuracy", self.ranking[0]) - 1.15
        kept = [
            name
            for name in methods
            if name in (*self.fusions, self.reference) or self.top.mean("accuracy", name) > least
        ]
        behind = [name for name in methods if name not in kept]
        if not behind:
            return kept, ""
        if len(behind) > _MOST_LINES:
            return kept, f" {len(behind)} methods are too far behind to draw."
        return kept, f" Too far behind to draw: {', '.join(behind)}."

    @cached_property
    def drawn(self) -> list[str]:
        """Unless they are chosen, as many as a line plot holds: the best, the reference, the paper's, the best sets."""
        sets = [name for name in self.ranking if name in self.sets]
        wanted = [
            self.ranking[0],
            self.reference,
            "best",
            *reversed(PAPER_METHODS),
            *sets[:3],
            *(name for name in self.ranking if name in self.fusions),
            *sets[3:],
        ]
        scored = [name for name in dict.fromkeys(wanted) if name in self.scored]
        chosen = self.scored if self.config.report.methods else scored[:_MOST_LINES]
        return [name for name in self.methods if name in chosen]
