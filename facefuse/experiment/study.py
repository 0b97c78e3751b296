"""One config on one dataset: its splits, its features and its evaluation. A sweep is a study for each point."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from xxhash import xxh3_128_hexdigest

from facefuse.arrays import Floats
from facefuse.config.schema import Config
from facefuse.datasets.dataset import Dataset, ScanFile
from facefuse.evaluation.repeat import Plan
from facefuse.evaluation.split_run import Samples
from facefuse.experiment.datasets import data_hash
from facefuse.experiment.model_use import AppliedModel
from facefuse.experiment.planning import Selection, fitted_to, plan_of, without_sets
from facefuse.experiment.repeat_task import RepeatResult, ScoreFiles, repeat_task, score_file_key
from facefuse.experiment.repeats import Evaluation, FinishedRepeats, Ratio
from facefuse.faces.store import ScanStore
from facefuse.fusion.specification import FACE_MODEL
from facefuse.protocols.design import Design, Learning, design_of, protocol_files
from facefuse.protocols.split import Split
from facefuse.recognition.scans import has_values
from facefuse.runtime.cache import Cache, Record, code_version, fingerprint, key_of
from facefuse.runtime.workers import Workers

# A larger repeat takes half a gigabyte or more. One for each core could fill the memory, so that takes -j.
_MOST_COMPARISONS_IN_PARALLEL = 5_000_000
WriteScores = Callable[[Ratio, str, memoryview], None]  # takes a score file's ratio, name and contents


class Study:
    """Computes, or finds in the cache, what the stages need of one config."""

    def __init__(self, config: Config, dataset: Dataset, digests: list[str], cache: Cache, workers: Workers) -> None:
        self.config, self.dataset, self._cache, self._workers = config, dataset, cache, workers
        self._scan_digests = digests
        self.data_hash = data_hash(dataset, digests)
        self.scans = ScanStore(
            dataset, digests, config.load_options, config.render_options, cache, workers, config.dataset.skip_unreadable
        )

    @cached_property
    def design(self) -> Design:
        """The splits. A protocol that the data cannot fill is refused here."""
        config = self.config
        overlap = self.model.overlap if self.model else None
        learning = Learning(config.extract.folds, overlap, optional=FACE_MODEL in config.sets)
        return design_of(config.protocol, self.dataset, learning, config.dataset.encoding)

    @cached_property
    def model(self) -> AppliedModel | None:
        """The model that the config names, if it names one."""
        return AppliedModel(self.config, self.dataset, self.digests) if self.config.model else None

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each scan's contents; or, with tables alone, of its rows."""
        if self._scan_digests:
            return self._scan_digests
        return [xxh3_128_hexdigest(row.tobytes()) for row in np.hstack(list(self.dataset.tables.values()))]

    @cached_property
    def features_key(self) -> str:
        """Of all that decides the first split's features, but for the ratio."""
        protocol = self.config.protocol.model_dump(exclude={"repeats", "attempt", "by"})
        for name in "pairs", "assignments":
            protocol[name] = bool(protocol[name])
        protocol["files"] = [ScanFile(path).digest() for path in protocol_files(self.config.protocol, self.dataset)]
        extract, model = self.config.extract.model_dump(), self.config.model and ScanFile(self.config.model).digest()
        return key_of(code_version("experiment.study"), self.data_hash, self.scans.render_key, extract, protocol, model)

    def ratios(self, selection: Selection) -> list[Ratio]:
        """The ratios to compute."""
        return [*(selection.ratios or self.config.ratios)] if self.dataset.sources else [None]

    def plan(self, selection: Selection) -> Plan:
        """What each repeat computes."""
        plan = fitted_to(self.design, plan_of(self.config, selection), self.config)
        return without_sets(plan, self.absent_sets(selection)) if self.config.appearance_sets else plan

    def absent_sets(self, selection: Selection) -> list[str]:
        """The appearance sets for which no scan has a picture. Finding that out takes the geometry."""
        if not self.scans.pictures.lacking:
            self.prepare(self.ratios(selection))
        return self.scans.pictures.absent_sets

    def key(self, plan: Plan) -> str:
        """Of all that decides a plan's results, but for the ratio."""
        systems = [(spec.name, spec.sets, spec.entry.summary, fingerprint(spec.entry.make)) for spec in plan.systems]
        protocol = self.config.protocol
        outputs = protocol.by, self.config.scores
        return key_of(self.features_key, protocol.repeats, outputs, plan._replace(systems=()), systems)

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

    def for_split(self, samples: Samples, ratio: Ratio, split: Split) -> Samples:
        """The samples, with the model's training for this split if a model is applied."""
        return samples._replace(pretrained=self.model.pretrained(ratio, split)) if self.model else samples

    def feature_sets(self, ratio: Ratio, occlusion: str = "") -> dict[str, Floats]:
        """Each set as (scans, columns). A scan with no face lacks its rows of the tables too."""
        if ratio is None:
            return dict(self.dataset.tables)
        of_scans = self.scans.feature_sets(ratio, occlusion)
        failed = ~has_values(of_scans)[:, None]
        return of_scans | {name: np.where(failed, np.nan, table) for name, table in self.dataset.tables.items()}

    def evaluate(
        self,
        ratios: Sequence[Ratio],
        plan: Plan,
        label: str = "Splits",
        with_scores: bool = True,
        ahead: Plan | None = None,
        write: WriteScores | None = None,
    ) -> Iterator[Evaluation]:
        """Each ratio's evaluation, from the cache or else as soon as it is done, in no fixed order.

        `ahead` is a plan that will be asked for later, at the largest ratio and without scores. If that ratio has to be
        computed, the two plans share their training, and the results of `ahead` wait in the cache.
        `write` first gets its score files, one at a time. If the cache has lost one, the ratio is computed again.
        """
        plan_key = self.key(plan)
        keys = {ratio: key_of(plan_key, ratio, with_scores) for ratio in ratios}
        todo = {ratio: {key: plan} for ratio, key in keys.items()}
        if ahead:
            largest = max(ratios, key=lambda ratio: ratio or 0)
            todo[largest][key_of(self.key(ahead), largest, False)] = ahead

        def completed(records: Iterable[tuple[Ratio, Record | None]]) -> Iterator[Evaluation]:
            for ratio, record in records:
                evaluation = record and Evaluation(ratio, plan, record)
                if evaluation and (not write or self._hand_over(evaluation, keys[ratio], write)):
                    del todo[ratio]
                    yield evaluation

        yield from completed((ratio, self._cache.get(key)) for ratio, key in keys.items())
        if todo:
            yield from completed(self._compute(dict(todo), label, with_scores))
        if todo:  # the cache is being pruned, so this time the score files do not pass through it
            for ratio, record in self._compute(todo, label, with_scores, write):
                yield Evaluation(ratio, plan, record)

    def _hand_over(self, evaluation: Evaluation, key: str, write: WriteScores) -> bool:
        """Whether the cache still had all the score files."""
        for name in evaluation.score_files:
            if (data := self._cache.get_bytes(score_file_key(key, name))) is None:
                return False
            write(evaluation.ratio, name, data)
            del data  # before the next is read
        return True

    def _compute(
        self, plans: Mapping[Ratio, Mapping[str, Plan]], label: str, with_scores: bool, write: WriteScores | None = None
    ) -> Iterator[tuple[Ratio, Record]]:
        """Run each ratio's plans, cache each one's record under its key, and give that of the first.

        The score files go to the cache, or else straight to `write`.
        """
        splits, ratios = self.design.splits, list(plans)
        first_keys = {ratio: next(iter(plans[ratio])) for ratio in ratios}
        conditions = plans[ratios[0]][first_keys[ratios[0]]].conditions
        regions = [condition.occlusion for condition in conditions if condition.occlusion]
        ids, subjects, _ = self.model.model.trained_on if self.model else ((), (), ())
        names = np.array([*self.dataset.ids, *ids]), np.array([*self.dataset.subjects, *subjects])

        def tasks() -> Iterator[partial[RepeatResult]]:
            for ratio in ratios:
                samples, breakdown = self.samples(ratio, regions), self.design.breakdown
                files = ScoreFiles(*names, first_keys[ratio], None if self._workers.remote or write else self._cache)
                for repeat, split in enumerate(splits):
                    is_saved = with_scores and (repeat == 0 or self.config.scores == "all")
                    given = self.for_split(samples, ratio, split), split, list(plans[ratio].values()), repeat, breakdown
                    yield partial(repeat_task, *given, files if is_saved else None)

        self.prepare(ratios, regions)
        finished = {key: FinishedRepeats() for ratio in ratios for key in plans[ratio]}
        total = len(ratios) * len(splits)
        one_at_a_time = self._is_very_large(splits[0]) and not self._workers.jobs_were_chosen
        worth_spreading = total + 1 if one_at_a_time else 2
        for index, (outcomes, files) in self._workers.map(label, tasks(), total, worth_spreading):
            ratio, repeat = ratios[index // len(splits)], index % len(splits)
            finished[first_keys[ratio]].score_files += files
            self._keep_sent_files(files, first_keys[ratio], write and partial(write, ratio))
            for key in reversed(list(plans[ratio])):
                finished[key].add(repeat, outcomes.pop())
                if len(finished[key].outcomes) == len(splits):
                    record = finished.pop(key).record(self.scans.seconds.get(ratio, {}))
                    self._cache.put(key, record)
                    if key == first_keys[ratio]:
                        yield ratio, record

    def _keep_sent_files(
        self, files: dict[str, bytes | None], key: str, write: Callable[[str, memoryview], None] | None
    ) -> None:
        """Move the score files that a worker sent into the cache, or hand them to `write`."""
        while files:
            name, data = files.popitem()
            if data is not None and write:
                write(name, memoryview(data))
            elif data is not None:
                self._cache.put_bytes(score_file_key(key, name), data)

    def _is_very_large(self, split: Split) -> bool:
        candidates = len(np.unique(self.dataset.labels[split.gallery]))
        return not split.pairs and len(split.probes) * candidates > _MOST_COMPARISONS_IN_PARALLEL
