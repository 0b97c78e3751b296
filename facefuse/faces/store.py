"""The geometry of a whole dataset, computed once and kept in the cache."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple, NoReturn

import numpy as np

from facefuse.arrays import Floats
from facefuse.datasets.dataset import Dataset, ScanFile, Source
from facefuse.errors import FacefuseError
from facefuse.faces import copies
from facefuse.faces.compiling import compile_ahead
from facefuse.faces.detection import Detection, why_unreadable
from facefuse.faces.keys import IMAGES, ScanKeys, only
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.picture_census import PictureCensus
from facefuse.faces.processing import SCANS_WORTH_SPREADING, ScanResult, announce_compiling, process_scan
from facefuse.runtime.cache import Cache, MemoryCache, Record, key_of
from facefuse.runtime.workers import Workers


class _Work(NamedTuple):
    """What is to be made of one scan."""

    ratios: Sequence[float]
    parts: Sequence[str]  # `IMAGES`, and names of descriptors


def digest_scans(dataset: Dataset, jobs: int) -> list[str]:
    """A hash of the contents of each scan."""
    with ThreadPoolExecutor(jobs) as threads:
        return list(threads.map(lambda source: source.digest(), dataset.sources))


class ScanStore:
    """The detections, images and descriptors of a dataset's scans, each made when it is first needed.

    With no cache, everything is held in memory, and nothing is left on the disk.
    """

    def __init__(
        self,
        dataset: Dataset,
        digests: list[str],
        load_options: LoadOptions,
        render_options: RenderOptions,
        cache: Cache | None,
        workers: Workers,
        skip_unreadable: bool = False,
    ) -> None:
        self.dataset, self.load_options, self.render_options = dataset, load_options, render_options
        self._digests, self._cache, self._workers = digests, cache or MemoryCache(), workers
        self._skip_unreadable = skip_unreadable
        self._keys = ScanKeys(dataset, digests, load_options, render_options)
        # Of the code and settings behind the detections, and of those behind all the feature sets.
        self.load_key, self.render_key = self._keys.load, key_of(self._keys.load, self._keys.parts, self._keys.pictures)
        self._parts = [part for part in self._keys.parts if part != IMAGES or render_options.kinds]
        self._detections: dict[int, Detection] = {}
        self.pictures = PictureCensus(dataset, load_options, render_options, self._keys, self._cache)
        self._stamps = [*map(_stamp, dataset.sources)]
        self._first_vectors: dict[str, tuple[int, str]] = {}  # each descriptor's length, and where it was seen
        # What the features of each ratio cost to make, once they have been read.
        self.seconds: dict[float | None, Counter[str]] = {}

    @property
    def detections(self) -> list[Detection]:
        """Of each scan, once `prepare` has run."""
        return [self._detections[scan] for scan in range(len(self._digests))]

    def prepare(self, ratios: Sequence[float], occlusion: str = "") -> list[Detection]:
        """Make sure of each scan's detection and features. Unreadable and repeated scans stop the run here."""
        scans, counts = range(len(self._digests)), Counter(self._digests)
        # Files with equal bytes go first, so that their refusal comes before the long work.
        repeated = [scan for scan in scans if counts[self._digests[scan]] > 1]
        for batch in repeated, scans:
            self._make(batch, ratios, occlusion)
            if pair := next(copies.exact_copies(self._detections), None):
                self._refuse_copy(pair, "the same scan")
        self._refuse_unreadable()
        if ratios:
            self.pictures.check(self.detections, self._skip_unreadable)
        self._refuse_near_copies()
        return self.detections

    def survey(self, ratios: Sequence[float]) -> list[Detection]:
        """`prepare`, for a caller who wants to hear of unreadable and repeated scans, and go on."""
        self._make(range(len(self._digests)), ratios, "")
        return self.detections

    def copies_among(self, pairs: Sequence[copies.Pair]) -> list[copies.Pair]:
        """Those of these pairs of scans with a face that prove to be one capture, when compared point by point."""

        def task(pair: copies.Pair) -> partial[bool]:
            poses = [pose for scan in pair if (pose := self._detections[scan].pose)]
            return partial(copies.are_copies, [*map(self.source, pair)], poses, self.load_options)

        verdicts = dict(self._workers.map("Similar scans", map(task, pairs), len(pairs), SCANS_WORTH_SPREADING))
        return [pair for index, pair in enumerate(pairs) if verdicts[index]]

    def compute(self, ratios: dict[int, list[float]], with_meshes: bool = False) -> Iterator[tuple[int, ScanResult]]:
        """Process these scans at these ratios, whatever the cache holds, and store their images."""
        return self._process({scan: _Work(each, [IMAGES]) for scan, each in ratios.items()}, "", with_meshes)

    def feature_sets(self, ratio: float, occlusion: str = "") -> dict[str, Floats]:
        """A (scans, columns) matrix for each image and then each descriptor, with a row of NaN for a failed scan."""
        stacks = self._stacks(self._parts, ratio, occlusion)
        images = {kind: self.render_options.columns(kind, stacks.pop(kind)) for kind in self.render_options.kinds}
        return images | {name: stacks[name] for name in self.render_options.descriptors}

    def images(self, ratio: float, occlusion: str = "") -> dict[str, Floats]:
        """(scans, rows, columns) for each kind: NaN outside the mask, and all over for a scan that failed."""
        if not self.render_options.kinds:
            raise FacefuseError("images is empty, so there is nothing to draw. Name an image kind, such as ri.")
        return self._stacks([IMAGES], ratio, occlusion)

    def source(self, scan: int, pictures: Sequence[str] = ()) -> Source:
        """The scan as a task takes it. For a cluster, it carries its contents and its pictures of these kinds."""
        source = self.dataset.sources[scan]
        return source.portable(pictures) if self._workers.remote else source

    def _make(self, scans: Sequence[int], ratios: Sequence[float], occlusion: str) -> None:
        for scan in scans:
            if scan not in self._detections and (record := self._cache.get(self._keys.detection(scan))):
                self._detections[scan] = Detection.from_facts(record.facts)
        for _ in self._process({scan: self._lacking(scan, ratios, occlusion) for scan in scans}, occlusion):
            pass

    def _lacking(self, scan: int, ratios: Sequence[float], occlusion: str) -> _Work:
        absent = [
            (ratio, part)
            for ratio in ratios
            for part in self._parts
            if not self._cache.has(self._keys.part(scan, part, ratio, occlusion))
        ]
        return _Work(list(dict.fromkeys(ratio for ratio, _ in absent)), list(dict.fromkeys(part for _, part in absent)))

    def _process(
        self, work: Mapping[int, _Work], occlusion: str, with_meshes: bool = False
    ) -> Iterator[tuple[int, ScanResult]]:
        """Do the work, except on scans that are known to have no face, and store what it gives."""
        scans = [
            scan
            for scan, (ratios, _) in work.items()
            if scan not in self._detections or (ratios and self._detections[scan].pose)
        ]
        if not scans:
            return
        if not self._workers.remote:
            announce_compiling()
            compile_ahead(self._workers)

        def task(scan: int) -> partial[ScanResult]:
            ratios, parts = work[scan]
            options, known = only(self.render_options, parts), self._detections.get(scan)
            source = self.source(scan, options.pictures)
            return partial(process_scan, source, self.load_options, options, ratios, known, occlusion, with_meshes)

        label = f"Scans behind a {occlusion}" if occlusion else "Scans"
        worth_spreading = SCANS_WORTH_SPREADING if self._can_spread else len(scans) + 1
        for index, result in self._workers.map(label, map(task, scans), len(scans), worth_spreading):
            self._keep(scans[index], result, work[scans[index]].parts, occlusion)
            yield scans[index], result

    def _keep(self, scan: int, result: ScanResult, parts: Sequence[str], occlusion: str) -> None:
        if _stamp(self.dataset.sources[scan]) != self._stamps[scan]:
            raise FacefuseError(f"{self._name(scan)} changed while facefuse was reading it. Run again.")
        detection = result.detection
        is_new = scan not in self._detections or self._detections[scan].status != detection.status
        if is_new and not why_unreadable(detection.status):
            self._cache.put(self._keys.detection(scan), Record(detection))
        self._detections[scan] = detection
        self.pictures.keep(scan, result.pictures)
        shares = {step: seconds / len(result.images) for step, seconds in result.seconds.items()}
        for ratio, images in result.images.items():
            vectors = result.descriptors[ratio]
            self._check_lengths(scan, ratio, vectors)
            for part in parts:
                arrays = images if part == IMAGES else {name: each for name, each in vectors.items() if name == part}
                self._cache.put(self._keys.part(scan, part, ratio, occlusion), Record(shares, arrays))

    def _stacks(self, parts: Sequence[str], ratio: float, occlusion: str) -> dict[str, Floats]:
        """Each image or vector of these parts, for all the scans. Those that the cache has lost are made again."""
        stacks: dict[str, Floats] = {}

        def place(scan: int, arrays: Mapping[str, Floats]) -> None:
            self._check_lengths(scan, ratio, arrays)
            for name, array in arrays.items():
                if name not in stacks:
                    stacks[name] = np.full((len(self._digests), *array.shape), np.nan, array.dtype)
                stacks[name][scan] = array

        lost, seconds = {}, Counter[str]()
        for scan in range(len(self._digests)):
            records = {part: self._cache.get(self._keys.part(scan, part, ratio, occlusion)) for part in parts}
            found = [record for record in records.values() if record]
            for record in found:
                place(scan, record.arrays)
            if found:
                seconds.update(found[0].facts)
            if len(found) < len(parts):
                lost[scan] = _Work([ratio], [part for part in parts if not records[part]])
        self.seconds.setdefault(ratio, seconds)
        for scan, result in self._process(lost, occlusion):
            place(scan, result.images.get(ratio, {}) | result.descriptors.get(ratio, {}))
        if not stacks:
            reason = self._detections[0].reason
            raise FacefuseError(
                f"No scan of {self.dataset.origin} shows a face. "
                + (f"Take {self._name(0)}. {reason} " if reason else "")
                + "Look at one with 'facefuse inspect SCAN --png scan.png', and check dataset.units and dataset.depth."
            )
        return stacks

    def _check_lengths(self, scan: int, ratio: float, arrays: Mapping[str, Floats]) -> None:
        for name in arrays.keys() & self.render_options.descriptors.keys():
            length, where = len(arrays[name]), f"{self._name(scan)} at {ratio:g} %"
            first_length, first_where = self._first_vectors.setdefault(name, (length, where))
            if length != first_length:
                raise FacefuseError(
                    f"The descriptor '{name}' returned {length} values for {where}, but {first_length} for "
                    f"{first_where}. It must return the same length for every face, whatever its size."
                )

    @cached_property
    def _can_spread(self) -> bool:
        """A descriptor that holds something like a network's open session cannot be sent to another process."""
        for name, descriptor in self.render_options.descriptors.items():
            if self._workers.jobs == 1 and not self._workers.remote:
                break
            import cloudpickle

            try:
                cloudpickle.dumps(descriptor)
            except Exception as error:  # each object refuses in its own way
                problem = f"The descriptor '{name}' cannot be sent to a worker ({error})."
                if self._workers.remote:
                    raise FacefuseError(f"{problem} Open that inside its function, or drop --scheduler.") from error
                logging.getLogger(__name__).info("%s The scans are processed one at a time.", problem)
                return False
        return True

    def _refuse_unreadable(self) -> None:
        lines = [
            f"\n  {self._name(scan)}: {cause}"
            for scan, detection in enumerate(self.detections)
            if (cause := why_unreadable(detection.status))
        ]
        if lines and not self._skip_unreadable:
            raise FacefuseError(
                f"{len(lines)} of {len(self._digests)} scans cannot be read:{''.join(lines)}\nFix or remove them, "
                "or --set dataset.skip_unreadable=true to count them as failures. The finished work is kept."
            )

    def _refuse_near_copies(self) -> None:
        key = self._keys.no_copies()
        if self._cache.has(key):
            return
        if found := self.copies_among(copies.suspects(self.detections)):
            self._refuse_copy(found[0], "the same scan (the files differ, but hold the same scanner noise)")
        self._cache.put(key, Record(None))

    def _refuse_copy(self, pair: copies.Pair, relation: str) -> NoReturn:
        raise FacefuseError(
            f"{self._name(pair.first)} and {self._name(pair.second)} are {relation}, "
            "which would leak training data into the probes. Remove one."
        )

    def _name(self, scan: int) -> str:
        source = self.dataset.sources[scan]
        return str(source.path) if isinstance(source, ScanFile) else self.dataset.ids[scan]


def _stamp(source: Source) -> tuple[int, int] | None:
    with suppress(OSError):
        if isinstance(source, ScanFile):
            status = source.path.stat()
            return status.st_size, status.st_mtime_ns
    return None
