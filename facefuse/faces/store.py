"""The geometry of a whole dataset, computed once and kept in the cache."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from facefuse.arrays import Floats
from facefuse.config.schema import Config
from facefuse.datasets.dataset import Dataset, ScanFile, Source
from facefuse.errors import FacefuseError
from facefuse.faces.processing import (
    SAME_MEAN_MM,
    SCANS_WORTH_SPREADING,
    Detection,
    ScanResult,
    announce_compiling,
    geometry_settings,
    is_same_scan,
    process_scan,
    why_unreadable,
)
from facefuse.io.scans import format_of
from facefuse.runtime.cache import Cache, MemoryCache, Record, code_version, fingerprint, key_of
from facefuse.runtime.workers import Workers


def digest_scans(dataset: Dataset, jobs: int) -> list[str]:
    with ThreadPoolExecutor(jobs) as threads:
        return list(threads.map(lambda source: source.digest(), dataset.sources))


class ScanStore:
    """With no cache, everything is held in memory, and nothing is left on the disk."""

    def __init__(
        self, dataset: Dataset, digests: list[str], config: Config, cache: Cache | None, workers: Workers
    ) -> None:
        self.dataset, self._digests, self._cache, self._workers = dataset, digests, cache or MemoryCache(), workers
        self._skip_unreadable = config.dataset.skip_unreadable
        self.load_options, self.render_options = geometry_settings(config)
        kinds = {name: fingerprint(kind) for name, kind in self.render_options.kinds.items()}
        self.load_key = key_of(code_version("geometry", "io", "datasets", "faces"), self.load_options)
        self.render_key = key_of(self.load_key, self.render_options._replace(kinds={}), kinds)
        self._detections: dict[int, Detection] = {}
        self._stamps = [*map(_stamp, dataset.sources)]
        # What the images of each ratio cost to make, once they have been read.
        self.seconds: dict[float | None, Counter[str]] = {}

    def prepare(self, ratios: Sequence[float], hidden: str = "") -> list[Detection]:
        """Make sure of each scan's finding and images. Unreadable and repeated scans stop the run here."""
        scans, copies = range(len(self._digests)), Counter(self._digests)
        for scan in scans:
            if scan not in self._detections and (record := self._cache.get(self._key(scan))):
                self._detections[scan] = Detection.from_facts(record.facts)
        # Files with equal bytes go first, so that their refusal comes before the long work.
        for batch in [scan for scan in scans if copies[self._digests[scan]] > 1], scans:
            lacking = {
                scan: [ratio for ratio in ratios if not self._cache.has(self._key(scan, ratio, hidden))]
                for scan in batch
            }
            for _ in self.compute({scan: each for scan, each in lacking.items() if self._needs(scan, each)}, hidden):
                pass
            self._refuse_copies()
        self._refuse_unreadable()
        return self.detections

    def compute(
        self, ratios: dict[int, list[float]], hidden: str = "", with_meshes: bool = False
    ) -> Iterator[tuple[int, ScanResult]]:
        """Process these scans at these ratios, and store what they give."""
        scans, label = list(ratios), f"Scans behind a {hidden}" if hidden else "Scans"
        if scans and not self._workers.remote:
            announce_compiling()

        def task(scan: int) -> partial[ScanResult]:
            source = self.dataset.sources[scan].portable() if self._workers.remote else self.dataset.sources[scan]
            known = self._detections.get(scan)
            return partial(
                process_scan, source, self.load_options, self.render_options, ratios[scan], known, hidden, with_meshes
            )

        for index, result in self._workers.map(label, map(task, scans), len(scans), SCANS_WORTH_SPREADING):
            scan, detection = scans[index], result.detection
            if _stamp(self.dataset.sources[scan]) != self._stamps[scan]:
                raise FacefuseError(f"{self._name(scan)} changed while facefuse was reading it. Run again.")
            is_new = scan not in self._detections or self._detections[scan].status != detection.status
            if is_new and not why_unreadable(detection.status):
                self._cache.put(self._key(scan), Record(detection))
            self._detections[scan] = detection
            shares = {stage: seconds / max(len(result.images), 1) for stage, seconds in result.seconds.items()}
            for ratio, images in result.images.items():
                self._cache.put(self._key(scan, ratio, hidden), Record(shares, images))
            yield scan, result

    def images(self, ratio: float, hidden: str = "") -> dict[str, Floats]:
        """(scans, rows, columns) for each kind: NaN outside the mask, and all over for a scan that failed."""
        images: dict[str, Floats] = {}

        def place(scan: int, found: Mapping[str, Floats]) -> None:
            for kind, image in found.items():
                if kind not in images:
                    images[kind] = np.full((len(self._digests), *image.shape), np.nan, np.float32)
                images[kind][scan] = image

        lost, seconds = {}, Counter[str]()
        for scan in range(len(self._digests)):
            if record := self._cache.get(self._key(scan, ratio, hidden)):
                place(scan, record.arrays)
                seconds.update(record.facts)
            elif self._needs(scan, [ratio]):
                lost[scan] = [ratio]
        self.seconds.setdefault(ratio, seconds)
        for scan, result in self.compute(lost, hidden):
            place(scan, result.images.get(ratio, {}))
        if not images:
            raise FacefuseError(
                f"No scan of {self.dataset.origin} shows a face. "
                "Look at one with 'facefuse inspect SCAN --png scan.png', and check dataset.units and dataset.depth."
            )
        return images

    @property
    def detections(self) -> list[Detection]:
        return [self._detections[scan] for scan in range(len(self._digests))]

    def _needs(self, scan: int, ratios: Sequence[float]) -> bool:
        return scan not in self._detections or bool(ratios and self._detections[scan].pose)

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

    def _refuse_copies(self) -> None:
        """The same scan under two names would leak training data into the probes."""
        read = sorted(
            (list(detection.signature), scan) for scan, detection in self._detections.items() if detection.signature
        )
        for index, (signature, scan) in enumerate(read):
            for other in range(index + 1, len(read)):
                if read[other][0][:2] > [signature[0], signature[1] + SAME_MEAN_MM]:
                    break
                if is_same_scan(signature, read[other][0]):
                    raise FacefuseError(
                        f"{self._name(scan)} and {self._name(read[other][1])} are the same scan, "
                        "which would leak training data into the probes. Remove one."
                    )

    def _name(self, scan: int) -> str:
        source = self.dataset.sources[scan]
        return str(source.path) if isinstance(source, ScanFile) else self.dataset.ids[scan]

    def _key(self, scan: int, ratio: float | None = None, hidden: str = "") -> str:
        suffix = format_of(self.dataset.ids[scan])
        settings = self.load_key if ratio is None else (self.render_key, ratio, hidden)
        return key_of(self._digests[scan], suffix, self.dataset.sources[scan].nose_mm, settings)


def as_columns(images: Floats) -> Floats:
    """(scans, pixels in the mask)."""
    flat = images.reshape(len(images), -1)
    drawn = next(row for row in flat if not np.isnan(row).all())
    return flat.compress(~np.isnan(drawn), axis=1)


def _stamp(source: Source) -> tuple[int, int] | None:
    with suppress(OSError):
        if isinstance(source, ScanFile):
            status = source.path.stat()
            return status.st_size, status.st_mtime_ns
    return None
