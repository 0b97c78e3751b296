"""The results of a run with their uncertainty, as the claims, tables and figures ask for them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from facefuse.evaluation.measure import COUNTS, Tally
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.statistics import Bootstrap, Estimate, error_bound
from facefuse.experiment.evaluated import Evaluation
from facefuse.experiment.study import Study
from facefuse.report.palette import looks_of
from facefuse.report.phrases import at_ratio

INTACT = Condition()
PAPER_METHODS = ("concat", "rrw", "mrrw", "flda", "dt-literal", "dt")
_MOST_LINES = 10


class Results:
    """One evaluation."""

    def __init__(self, evaluation: Evaluation, bootstrap: Bootstrap) -> None:
        self.evaluation, self.ratio, self._bootstrap = evaluation, evaluation.ratio, bootstrap
        self.index = {test: index for index, test in enumerate(evaluation.tests)}
        self._estimates: dict[tuple[str, str, Condition], Estimate] = {}

    @property
    def conditions(self) -> list[Condition]:
        return list(dict.fromkeys(condition for condition, _ in self.index))

    def methods(self, condition: Condition = INTACT) -> list[str]:
        return [method for each, method in self.index if each == condition]

    def mean(self, name: str, method: str, condition: Condition = INTACT) -> float:
        return float(
            np.mean([rates[self.index[condition, method]].get(name, np.nan) for rates in self.evaluation.rates])
        )

    def tally(self, method: str, condition: Condition = INTACT) -> Tally:
        return self.evaluation.tallies[self.index[condition, method]]

    def count(self, name: str, method: str) -> float:
        """One of `COUNTS`, in a repeat."""
        return float(self.tally(method).counts[:, COUNTS.index(name)].sum() / len(self.evaluation.rates))

    def estimate(self, name: str, method: str, condition: Condition = INTACT) -> Estimate:
        key = name, method, condition
        if key not in self._estimates:
            self._estimates[key] = self._bootstrap.rate(
                name, self.tally(method, condition), self.mean(name, method, condition)
            )
        return self._estimates[key]

    def interval(self, name: str, method: str) -> tuple[float, float]:
        """It reaches at least as far as the bound for no errors, which a bootstrap of few errors does not."""
        low, high = self.estimate(name, method).interval()
        bound = error_bound(self.count({"accuracy": "probes", "far": "impostor"}.get(name, "genuine"), method))
        return (min(low, 1 - bound), high) if name == "accuracy" else (low, max(high, bound))

    def trace(self, index: int) -> Estimate:
        terms = self.evaluation.traces[:, index]
        with np.errstate(invalid="ignore"):
            return self._bootstrap.mean(np.nansum(terms, axis=0) / (~np.isnan(terms)).sum(axis=0))


class Evidence:
    """`stress` is the largest ratio again, with more missing, and under both rules for the baselines."""

    def __init__(self, study: Study, evaluations: Sequence[Evaluation], stress: Evaluation | None) -> None:
        self.study, self.config, self.sets = study, study.config, study.config.sets
        bootstrap = Bootstrap(len(study.dataset.people), study.config.protocol.seed)
        self.by_ratio = [Results(each, bootstrap) for each in sorted(evaluations, key=lambda each: -(each.ratio or 0))]
        self.top, self.stress = self.by_ratio[0], Results(stress, bootstrap) if stress else None
        self.methods = self.top.methods()
        self.fusions = [
            name for name in self.methods if name not in self.sets and name.rpartition("-")[0] not in self.sets
        ]
        self.reference = self.config.report.reference if self.config.report.reference in self.methods else self.sets[0]
        self.strangers = self.top.mean("strangers", self.reference)  # probes in a repeat; NaN in a closed set
        self.looks, self.at_top = looks_of(self.methods, self.sets), at_ratio(self.top.ratio)

    @cached_property
    def ranking(self) -> list[str]:
        """By accuracy at the largest ratio, and then by EER."""
        rates = {
            name: np.nan_to_num([-round(self.top.mean("accuracy", name), 9), self.top.mean("eer", name)], nan=1)
            for name in self.methods
        }
        return sorted(self.methods, key=lambda name: tuple(rates[name]))

    def leading(self, methods: Sequence[str]) -> tuple[list[str], str]:
        """Those not so far behind as to squeeze the rest into one line, and a sentence on the others."""
        least = 2 * self.top.mean("accuracy", self.ranking[0]) - 1.15
        kept = [
            name
            for name in methods
            if name in (*self.fusions, self.reference) or self.top.mean("accuracy", name) > least
        ]
        behind = [name for name in methods if name not in kept]
        return kept, f" Too far behind to draw: {', '.join(behind)}." * bool(behind)

    @cached_property
    def drawn(self) -> list[str]:
        """What a line plot can hold: the best, the reference, the paper's, the single sets, the next best."""
        wanted = [
            self.ranking[0],
            self.reference,
            "best",
            *reversed(PAPER_METHODS),
            *self.sets,
            *(name for name in self.ranking if name in self.fusions),
        ]
        scored = [
            name for name in dict.fromkeys(wanted) if name in self.methods and not np.isnan(self.top.mean("eer", name))
        ]
        return [name for name in self.methods if name in scored[:_MOST_LINES]]
