"""One config on one dataset: its splits, its features and its evaluation. A sweep is a study for each point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.evaluation.fitted import Recipe, Samples
from facefuse.evaluation.measure import Tally
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.model import Extraction
from facefuse.evaluation.repeat import Outcome, Plan, run_repeat
from facefuse.experiment.cache import Cache, Record, code_version, fingerprint, key_of
from facefuse.experiment.config import Config
from facefuse.experiment.datasets import data_hash
from facefuse.experiment.protocols import Design, design_of
from facefuse.experiment.rows import fusion_rows, single_rows
from facefuse.experiment.scan_store import ScanStore, as_columns
from facefuse.experiment.workers import Workers
from facefuse.io.dataset import Dataset
from facefuse.io.scores import score_file
from facefuse.metrics.calibration import Policy

Ratio = float | None  # None where there are no meshes


class Selection(NamedTuple):
    """What one call computes, in place of the config's own lists."""

    ratios: tuple[float, ...] = ()
    methods: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    missing_samples: float | None = None


@dataclass
class Evaluation:
    """All the repeats at one ratio. `tests` are (condition, method), and index the other fields."""

    ratio: Ratio
    tests: list[tuple[Condition, str]]
    rates: list[list[dict[str, float]]]  # by repeat, then test
    breakdowns: list[list[list[dict[str, Any]]]]
    tallies: list[Tally]  # summed over the repeats
    confusions: Ints  # (repeats, tests, scans)
    traces: Floats  # (repeats, sets, people)
    seconds: dict[str, float]
    # Of the first repeat:
    score_files: dict[str, memoryview]
    histograms: list[list[Floats]]
    trees: dict[str, list[dict[str, Any]]]


class Study:
    def __init__(self, config: Config, dataset: Dataset, digests: list[str], cache: Cache, workers: Workers) -> None:
        self.config, self.dataset, self._cache, self._workers = config, dataset, cache, workers
        self.data_hash = data_hash(dataset, digests)
        self.scans = ScanStore(dataset, digests, config, cache, workers)

    @cached_property
    def design(self) -> Design:
        return design_of(self.config, self.dataset)

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.config)

    @cached_property
    def features_key(self) -> str:
        """Of all that decides the features, but for the ratio."""
        config = self.config
        protocol = config.protocol.model_dump()
        files = {
            name: key_of(path.read_bytes().hex())
            for name in ("pairs", "assignments")
            if (path := protocol[name]) and path.is_file()
        }
        return key_of(
            code_version(), self.data_hash, self.scans.drawing_key, config.extract.model_dump(), protocol | files
        )

    def ratios(self, selection: Selection) -> list[Ratio]:
        return [*(selection.ratios or self.config.ratios)] if self.dataset.sources else [None]

    def plan(self, selection: Selection) -> Plan:
        config, missing = self.config, self.config.missing
        samples = selection.missing_samples or missing.samples
        conditions = [Condition()]
        conditions += (
            Condition(fraction, samples, missing.baselines)
            for fraction in dict.fromkeys(selection.missing or missing.fractions)
            if fraction
        )
        conditions += (Condition(hidden=region) for region in missing.regions)
        rows = (*single_rows(config), *fusion_rows(config, selection.methods))
        return Plan(
            self.recipe, rows, tuple(conditions), Policy(**config.decision.model_dump()), config.protocol.attempt
        )

    def key(self, plan: Plan) -> str:
        rows = [(row.name, row.sets, row.entry.summary, fingerprint(row.entry.make)) for row in plan.rows]
        return key_of(self.features_key, plan._replace(rows=()), rows)

    def prepare(self, ratios: Sequence[Ratio], regions: Sequence[str] = ()) -> None:
        if not self.dataset.sources:
            return
        wanted, probe_ratio = [ratio for ratio in ratios if ratio], self.config.protocol.probe_ratio
        self.scans.prepare(sorted({ratio for ratio in (*wanted, probe_ratio) if ratio}, reverse=True))
        for region in regions:
            self.scans.prepare([probe_ratio] if probe_ratio else wanted, region)

    def samples(self, ratio: Ratio, regions: Sequence[str] = ()) -> Samples:
        def sets(ratio: Ratio, hidden: str = "") -> dict[str, Floats]:
            if ratio is None:
                return dict(self.dataset.tables)
            images = {kind: as_columns(stack) for kind, stack in self.scans.images(ratio, hidden).items()}
            failed = np.all([np.isnan(data[:, 0]) for data in images.values()], axis=0)[:, None] if images else False
            return images | {name: np.where(failed, np.nan, table) for name, table in self.dataset.tables.items()}

        probe_ratio = self.config.protocol.probe_ratio
        variants = [*regions, *[""] * bool(probe_ratio)]
        return Samples(
            sets(ratio),
            self.dataset.labels,
            self.design.groups,
            {each: sets(probe_ratio or ratio, each) for each in variants},
        )

    def evaluate(
        self, ratios: Sequence[Ratio], plan: Plan, label: str = "Splits", with_scores: bool = True
    ) -> Iterator[Evaluation]:
        """Each ratio's evaluation, from the cache or else as soon as it is done, in no fixed order."""
        keys = {ratio: key_of(self.key(plan), ratio, with_scores) for ratio in ratios}
        tests = [(condition, row.name) for condition, row in plan.tests()]
        todo = []
        for ratio in ratios:
            if record := self._cache.get(keys[ratio]):
                yield _from_record(ratio, tests, record)
            else:
                todo.append(ratio)
        splits, regions = self.design.splits, [condition.hidden for condition in plan.conditions if condition.hidden]
        names = (np.array(self.dataset.ids), np.array(self.dataset.subjects)) if with_scores else None

        def tasks() -> Iterator[partial[tuple[Outcome, dict[str, bytes]]]]:
            for ratio in todo:
                samples = self.samples(ratio, regions)
                for repeat, split in enumerate(splits):
                    yield partial(
                        _repeat_task, samples, split, plan, repeat, self.design.breakdown, None if repeat else names
                    )

        if todo:
            self.prepare(todo, regions)
        done: dict[Ratio, dict[int, tuple[Outcome, dict[str, bytes]]]] = {ratio: {} for ratio in todo}
        for index, result in self._workers.map(label, tasks(), len(todo) * len(splits)):
            ratio = todo[index // len(splits)]
            done[ratio][index % len(splits)] = result
            if len(done[ratio]) == len(splits):
                results = done.pop(ratio)
                record = _to_record([results[repeat][0] for repeat in range(len(splits))], results[0][1])
                record.facts["seconds"] |= self.scans.seconds.get((ratio, ""), {})
                self._cache.put(keys[ratio], record)
                yield _from_record(ratio, tests, record)


def recipe_of(config: Config) -> Recipe:
    extract, fusion = config.extract, config.fusion
    extraction = Extraction(extract.components, extract.shrinkage, tuple(extract.skip))
    return Recipe(
        extraction, extract.folds, tuple(fusion.matchers), fusion.normalization, config.target, config.protocol.seed
    )


def _repeat_task(
    samples: Samples, split: Any, plan: Plan, repeat: int, breakdown: Any, names: Any
) -> tuple[Outcome, dict[str, bytes]]:
    """With `names`, the scans' ids and subjects, the scores come back as files."""
    outcome, files = run_repeat(samples, split, plan, repeat, breakdown, keep_scores=names is not None), {}
    while outcome.matrices:
        name, (scores, compared, probes, candidates) = outcome.matrices.popitem()
        ids, subjects = names
        models = ids if split.pairs is not None and name.endswith("-probe") else subjects
        suffix, data = score_file(
            scores, compared, ids[probes], subjects[probes], models[candidates], subjects[candidates]
        )
        files[name + suffix] = data
    return outcome, files


def _to_record(outcomes: list[Outcome], files: dict[str, bytes]) -> Record:
    facts = {
        "rates": [outcome.rates for outcome in outcomes],
        "breakdowns": [outcome.breakdowns for outcome in outcomes],
        "histograms": outcomes[0].histograms,
        "trees": outcomes[0].trees,
        "seconds": {stage: sum(outcome.seconds[stage] for outcome in outcomes) for stage in outcomes[0].seconds},
    }
    arrays: dict[str, Any] = {
        name: sum(np.array([tally[part] for tally in outcome.tallies], np.float64) for outcome in outcomes)
        for part, name in enumerate(Tally._fields)
    }
    arrays |= {
        "confusions": np.array([outcome.confusions for outcome in outcomes]),
        "traces": np.array([outcome.traces for outcome in outcomes]),
    }
    return Record(facts, arrays | {f"/{name}": np.frombuffer(data, np.uint8) for name, data in files.items()})


def _from_record(ratio: Ratio, tests: list[tuple[Condition, str]], record: Record) -> Evaluation:
    facts, arrays = record
    tallies = [Tally(*(arrays[name][index].copy() for name in Tally._fields)) for index in range(len(tests))]
    histograms = [[np.array(part) for part in histogram] for histogram in facts["histograms"]]
    files = {name[1:]: array.data for name, array in arrays.items() if name[0] == "/"}
    return Evaluation(
        ratio,
        tests,
        facts["rates"],
        facts["breakdowns"],
        tallies,
        arrays["confusions"].copy(),
        arrays["traces"].copy(),
        facts["seconds"],
        files,
        histograms,
        facts["trees"],
    )
