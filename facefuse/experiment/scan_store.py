"""The geometry of a whole dataset, computed once and kept in the cache."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from facefuse.arrays import Floats
from facefuse.errors import FacefuseError
from facefuse.experiment.cache import Cache, Record, code_version, fingerprint, key_of
from facefuse.experiment.config import Config
from facefuse.experiment.scan_task import (
    OFF_IMAGE,
    OK,
    SAME_MEAN_MM,
    UNREADABLE,
    Finding,
    ScanResult,
    announce_compiling,
    geometry_settings,
    is_same_scan,
    process_scan,
)
from facefuse.experiment.workers import Workers
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.io.dataset import Dataset, ScanFile


def digest_scans(dataset: Dataset, jobs: int) -> list[str]:
    with ThreadPoolExecutor(jobs) as threads:
        return list(threads.map(lambda source: source.digest(), dataset.sources))


class ScanStore:
    def __init__(
        self, dataset: Dataset, digests: list[str], config: Config, cache: Cache | None, workers: Workers
    ) -> None:
        self.dataset, self._digests, self._cache, self._workers = dataset, digests, cache, workers
        self._skip_unreadable = config.dataset.skip_unreadable
        self.reading, self.drawing = geometry_settings(config)
        version = code_version("geometry", "io"), code_version("experiment")
        kinds = {name: fingerprint(IMAGE_KINDS[name]) for name in config.images}
        self.reading_key = key_of(version, self.reading)
        self.drawing_key = key_of(self.reading_key, self.drawing._replace(kinds={}), kinds)
        self._findings: dict[int, Finding] = {}
        self._held: dict[str, Record] = {}  # stands in for the cache where nothing may be left on the disk
        self._stamps = [_stamp(source.path) if isinstance(source, ScanFile) else None for source in dataset.sources]
        self.seconds: dict[
            tuple[float | None, str], Counter[str]
        ] = {}  # spent on the images last read, by ratio and region

    def prepare(self, ratios: Sequence[float], hidden: str = "") -> list[Finding]:
        """Make sure of each scan's finding and images. Unreadable and repeated scans stop the run here."""
        scans = range(len(self._digests))
        self.check_copies()
        wanted = {scan: [ratio for ratio in ratios if not self._has(self._key(scan, ratio, hidden))] for scan in scans}
        deque(self.compute({scan: each for scan, each in wanted.items() if self._needs(scan, each)}, hidden), 0)
        self._refuse_copies()
        findings = [self._findings[scan] for scan in scans]
        unreadable = [scan for scan in scans if findings[scan].status.startswith(UNREADABLE)]
        if unreadable and not self._skip_unreadable:
            lines = (
                f"\n  {self._name(scan)}: {findings[scan].status.removeprefix(UNREADABLE + ': ')}"
                for scan in unreadable
            )
            raise FacefuseError(
                f"{len(unreadable)} of {len(findings)} scans cannot be read:{''.join(lines)}\nFix or remove them, or "
                "--set dataset.skip_unreadable=true to count them as failures. The finished work is kept."
            )
        return findings

    def check_copies(self) -> None:
        """Read what the cache knows, and then the files with equal bytes, so that a refusal comes before the long work."""
        for scan in range(len(self._digests)):
            if scan not in self._findings and (record := self._get(self._key(scan))):
                self._findings[scan] = Finding.from_facts(record.facts)
        copies = Counter(self._digests)
        deque(
            self.compute(
                {
                    scan: []
                    for scan, digest in enumerate(self._digests)
                    if copies[digest] > 1 and scan not in self._findings
                }
            ),
            0,
        )
        self._refuse_copies()

    def compute(
        self, ratios: dict[int, list[float]], hidden: str = "", with_meshes: bool = False
    ) -> Iterator[tuple[int, ScanResult]]:
        """Process these scans at these ratios, and store what they give."""
        scans = list(ratios)
        if scans and not self._workers.remote:
            announce_compiling()

        def tasks() -> Iterator[partial[ScanResult]]:
            for scan in scans:
                source = self.dataset.sources[scan].portable() if self._workers.remote else self.dataset.sources[scan]
                known = self._findings.get(scan)
                yield partial(
                    process_scan, source, self.reading, self.drawing, ratios[scan], known, hidden, with_meshes
                )

        for index, result in self._workers.map(
            f"Scans behind a {hidden}" if hidden else "Scans", tasks(), len(scans), worth_spreading=20
        ):
            scan, source = scans[index], self.dataset.sources[scans[index]]
            if isinstance(source, ScanFile) and _stamp(source.path) != self._stamps[scan]:
                raise FacefuseError(f"{source.path} changed while facefuse was reading it. Run again.")
            if scan not in self._findings and not result.finding.status.startswith(UNREADABLE):
                self._put(self._key(scan), Record(result.finding.facts()))
            self._findings[scan] = result.finding
            shares = {stage: seconds / max(len(result.images), 1) for stage, seconds in result.seconds.items()}
            for ratio, images in result.images.items():
                self._put(self._key(scan, ratio, hidden), Record(shares, images))
            yield scan, result

    def images(self, ratio: float, hidden: str = "") -> dict[str, Floats]:
        """(scans, rows, columns) for each kind: NaN outside the mask, and all over for a scan that failed."""
        images: dict[str, Floats] = {}

        def place(scan: int, found: dict[str, Floats]) -> None:
            if not found and not hidden and self._findings[scan].status == OK:
                self._findings[scan] = self._findings[scan]._replace(status=OFF_IMAGE)
            for kind, image in found.items():
                if kind not in images:
                    images[kind] = np.full((len(self._digests), *image.shape), np.nan, np.float32)
                images[kind][scan] = image

        lost, self.seconds[ratio, hidden] = {}, Counter()
        for scan in range(len(self._digests)):
            if record := self._get(self._key(scan, ratio, hidden)):
                place(scan, dict(record.arrays))
                self.seconds[ratio, hidden].update(record.facts)
            elif self._needs(scan, [ratio]):
                lost[scan] = [ratio]
        for scan, result in self.compute(lost, hidden):
            place(scan, result.images.get(ratio, {}))
        if not images:
            raise FacefuseError(
                f"No scan of {self.dataset.origin} shows a face. Look at one with 'facefuse inspect SCAN --png scan.png', and "
                "check dataset.units and dataset.depth. With preprocess.register off, faces must lie frontal around x = y = 0."
            )
        return images

    @property
    def findings(self) -> list[Finding]:
        return [self._findings[scan] for scan in range(len(self._digests))]

    def _needs(self, scan: int, ratios: Sequence[float]) -> bool:
        return scan not in self._findings or bool(ratios and self._findings[scan].face)

    def _refuse_copies(self) -> None:
        """The same scan under two names would leak training data into the probes."""
        read = sorted((list(finding.signature), scan) for scan, finding in self._findings.items() if finding.signature)
        for index, (signature, scan) in enumerate(read):
            for other in range(index + 1, len(read)):
                if read[other][0][:2] > [signature[0], signature[1] + SAME_MEAN_MM]:
                    break
                if is_same_scan(signature, read[other][0]):
                    raise FacefuseError(
                        f"{self._name(scan)} and {self._name(read[other][1])} are the same scan, which would leak training "
                        "data into the probes. Remove one."
                    )

    def _name(self, scan: int) -> str:
        source = self.dataset.sources[scan]
        return str(source.path) if isinstance(source, ScanFile) else self.dataset.ids[scan]

    def _key(self, scan: int, ratio: float | None = None, hidden: str = "") -> str:
        suffix = self.dataset.ids[scan].rpartition(".")[2].lower()
        settings = self.reading_key if ratio is None else (self.drawing_key, ratio, hidden)
        return key_of(self._digests[scan], suffix, self.dataset.sources[scan].nose_mm, settings)

    def _has(self, key: str) -> bool:
        return self._cache.has(key) if self._cache else key in self._held

    def _get(self, key: str) -> Record | None:
        return self._cache.get(key) if self._cache else self._held.get(key)

    def _put(self, key: str, record: Record) -> None:
        (self._cache.put if self._cache else self._held.__setitem__)(key, record)


def as_columns(images: Floats) -> Floats:
    """(scans, pixels in the mask)."""
    flat = images.reshape(len(images), -1)
    drawn = next(row for row in flat if not np.isnan(row).all())
    return flat[:, ~np.isnan(drawn)]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
