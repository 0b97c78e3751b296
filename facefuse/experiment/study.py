"""One config on one dataset: its splits, its features and its evaluation. A sweep is a study for each point."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats
from facefuse.config.schema import Config
from facefuse.config.systems import fusion_rows, single_rows
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.evaluation.fitted import Recipe, Samples
from facefuse.evaluation.missing import Condition
from facefuse.evaluation.model import Extraction
from facefuse.evaluation.repeat import Plan
from facefuse.experiment.datasets import data_hash
from facefuse.experiment.evaluated import Evaluation, Ratio, Repeat, repeat_task, to_record
from facefuse.faces.store import ScanStore, as_columns
from facefuse.metrics.calibration import Policy
from facefuse.protocols.design import Design, design_of
from facefuse.runtime.cache import Cache, code_version, fingerprint, key_of
from facefuse.runtime.workers import Workers


class Selection(NamedTuple):
    """What one call computes, in place of the config's own lists."""

    ratios: tuple[float, ...] = ()
    methods: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()
    missing_samples: float | None = None


class Study:
    def __init__(self, config: Config, dataset: Dataset, digests: list[str], cache: Cache, workers: Workers) -> None:
        self.config, self.dataset, self._cache, self._workers = config, dataset, cache, workers
        self.data_hash = data_hash(dataset, digests)
        self.scans = ScanStore(
            dataset, digests, config.load_options, config.render_options, cache, workers, config.dataset.skip_unreadable
        )

    @cached_property
    def design(self) -> Design:
        return design_of(self.config, self.dataset)

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_of(self.config)

    @cached_property
    def features_key(self) -> str:
        """Of all that decides the first split's features, but for the ratio."""
        protocol = self.config.protocol.model_dump(exclude={"repeats", "attempt", "by"})
        for name in "pairs", "assignments":
            protocol[name] = protocol[name] and ScanFile(protocol[name]).digest()
        extract = self.config.extract.model_dump()
        return key_of(code_version(), self.data_hash, self.scans.render_key, extract, protocol)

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
        protocol = self.config.protocol
        return key_of(self.features_key, protocol.repeats, protocol.by, plan._replace(rows=()), rows)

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
            failed = np.isnan(next(iter(images.values()))[:, :1])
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
        plan_key = self.key(plan)
        keys = {ratio: key_of(plan_key, ratio, with_scores) for ratio in ratios}
        todo = []
        for ratio in ratios:
            if record := self._cache.get(keys[ratio]):
                yield Evaluation(ratio, plan, record)
            else:
                todo.append(ratio)
        splits, regions = self.design.splits, [condition.hidden for condition in plan.conditions if condition.hidden]
        names = (np.array(self.dataset.ids), np.array(self.dataset.subjects)) if with_scores else None

        def tasks() -> Iterator[partial[Repeat]]:
            for ratio in todo:
                samples, breakdown = self.samples(ratio, regions), self.design.breakdown
                for repeat, split in enumerate(splits):
                    yield partial(repeat_task, samples, split, plan, repeat, breakdown, None if repeat else names)

        if todo:
            self.prepare(todo, regions)
        done: dict[Ratio, dict[int, Repeat]] = {ratio: {} for ratio in todo}
        for index, result in self._workers.map(label, tasks(), len(todo) * len(splits)):
            ratio = todo[index // len(splits)]
            done[ratio][index % len(splits)] = result
            if len(done[ratio]) == len(splits):
                # Popped, so that each repeat's score files are freed once the record has them.
                record = to_record([*map(done.pop(ratio).pop, range(len(splits)))], self.scans.seconds.get(ratio, {}))
                self._cache.put(keys[ratio], record)
                yield Evaluation(ratio, plan, record)


def recipe_of(config: Config) -> Recipe:
    extract, fusion = config.extract, config.fusion
    extraction = Extraction(extract.components, extract.shrinkage, tuple(extract.skip))
    return Recipe(
        extraction, extract.folds, tuple(fusion.matchers), fusion.normalization, config.target, config.protocol.seed
    )
