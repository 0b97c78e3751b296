"""One config on one dataset: its splits, its features and its evaluation. A sweep is a study for each point."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from facefuse.arrays import Floats
from facefuse.config.schema import Config
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.evaluation.repeat import Plan
from facefuse.evaluation.split_run import Samples
from facefuse.experiment.datasets import data_hash
from facefuse.experiment.planning import Selection, fitted_to, plan_of
from facefuse.experiment.repeats import Evaluation, Ratio, Repeat, repeat_task, to_record
from facefuse.faces.store import ScanStore
from facefuse.protocols.design import Design, design_of
from facefuse.runtime.cache import Cache, code_version, fingerprint, key_of
from facefuse.runtime.workers import Workers


class Study:
    """Computes, or finds in the cache, what the stages need of one config."""

    def __init__(self, config: Config, dataset: Dataset, digests: list[str], cache: Cache, workers: Workers) -> None:
        self.config, self.dataset, self._cache, self._workers = config, dataset, cache, workers
        self.data_hash = data_hash(dataset, digests)
        self.scans = ScanStore(
            dataset, digests, config.load_options, config.render_options, cache, workers, config.dataset.skip_unreadable
        )

    @cached_property
    def design(self) -> Design:
        """The splits. A protocol that the data cannot fill is refused here."""
        config = self.config
        return design_of(config.protocol, self.dataset, config.extract.folds, config.dataset.encoding)

    @cached_property
    def features_key(self) -> str:
        """Of all that decides the first split's features, but for the ratio."""
        protocol = self.config.protocol.model_dump(exclude={"repeats", "attempt", "by"})
        for name in "pairs", "assignments":
            protocol[name] = protocol[name] and ScanFile(protocol[name]).digest()
        extract = self.config.extract.model_dump()
        return key_of(code_version("experiment.study"), self.data_hash, self.scans.render_key, extract, protocol)

    def ratios(self, selection: Selection) -> list[Ratio]:
        """The ratios to compute."""
        return [*(selection.ratios or self.config.ratios)] if self.dataset.sources else [None]

    def plan(self, selection: Selection) -> Plan:
        """What each repeat computes."""
        return fitted_to(self.design, plan_of(self.config, selection))

    def key(self, plan: Plan) -> str:
        """Of all that decides a plan's results, but for the ratio."""
        systems = [(spec.name, spec.sets, spec.entry.summary, fingerprint(spec.entry.make)) for spec in plan.systems]
        protocol = self.config.protocol
        return key_of(self.features_key, protocol.repeats, protocol.by, plan._replace(systems=()), systems)

    def prepare(self, ratios: Sequence[Ratio], regions: Sequence[str] = ()) -> None:
        """Do all the geometry that these ratios and occlusions need."""
        if not self.dataset.sources:
            return
        wanted, probe_ratio = [ratio for ratio in ratios if ratio], self.config.protocol.probe_ratio
        self.scans.prepare(sorted({ratio for ratio in (*wanted, probe_ratio) if ratio}, reverse=True))
        for region in regions:
            self.scans.prepare([probe_ratio] if probe_ratio else wanted, region)

    def samples(self, ratio: Ratio, regions: Sequence[str] = ()) -> Samples:
        """The feature sets at a ratio, and those of the probes behind each of these occlusions."""
        probe_ratio = self.config.protocol.probe_ratio
        occlusions = [*regions, ""] if probe_ratio else regions
        probe_sets = {occlusion: self.feature_sets(probe_ratio or ratio, occlusion) for occlusion in occlusions}
        return Samples(self.feature_sets(ratio), self.dataset.labels, self.design.sessions, probe_sets)

    def feature_sets(self, ratio: Ratio, occlusion: str = "") -> dict[str, Floats]:
        """Each set as (scans, columns). A scan with no face lacks its rows of the tables too."""
        if ratio is None:
            return dict(self.dataset.tables)
        of_scans = self.scans.feature_sets(ratio, occlusion)
        failed = np.isnan(next(iter(of_scans.values()))[:, :1])
        return of_scans | {name: np.where(failed, np.nan, table) for name, table in self.dataset.tables.items()}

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
        splits, regions = (
            self.design.splits,
            [condition.occlusion for condition in plan.conditions if condition.occlusion],
        )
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
