"""Which scans of a dataset have the pictures that its appearance is drawn from, and what is wrong with the others."""

import logging
from collections.abc import Mapping, Sequence

from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.faces.detection import Detection
from facefuse.faces.keys import ScanKeys
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.photographs import Pictures, PictureStatus
from facefuse.faces.processing import name_of
from facefuse.runtime.cache import Cache, MemoryCache, Record

log = logging.getLogger(__name__)

_MOST_LISTED = 10
_WORDS = {"colour": "colour", "ir": "infrared"}


class PictureCensus:
    """The status of each scan's pictures. The tasks that draw them report it, so a picture is seldom read for this."""

    def __init__(
        self,
        dataset: Dataset,
        load_options: LoadOptions,
        render_options: RenderOptions,
        keys: ScanKeys,
        cache: Cache | MemoryCache,
    ) -> None:
        self._dataset, self._load_options, self._keys, self._cache = dataset, load_options, keys, cache
        self._sets = render_options.appearance_sets
        # By kind of picture, once `check` has run: the scans with a face that have none.
        self.lacking: dict[str, list[int]] = {}
        self.absent_sets: list[str] = []  # those that no scan has

    def keep(self, scan: int, statuses: Mapping[str, PictureStatus]) -> None:
        """Store what a task found."""
        for kind, status in statuses.items():
            self._cache.put(self._keys.picture(scan, kind), Record(status))

    def check(self, detections: Sequence[Detection], skip_unreadable: bool) -> None:
        """Refuse pictures that cannot be read, unless they are to be skipped, and say which scans have none."""
        if self.lacking or not self._sets:
            return
        faces = [scan for scan, detection in enumerate(detections) if detection.pose]
        found = {kind: {scan: self._status(scan, kind) for scan in faces} for kind in sorted({*self._sets.values()})}
        problems = [(scan, status) for each in found.values() for scan, status in each.items() if status.problem]
        if not skip_unreadable and (unreadable := [each for each in problems if each[1].is_unreadable]):
            raise FacefuseError(
                f"{len(unreadable)} of the scans' pictures cannot be used:{self._listed(unreadable)}\nFix or remove "
                "them, or --set dataset.skip_unreadable=true to go by those scans' shape. The finished work is kept."
            )
        if problems:
            listed = self._listed(problems[:_MOST_LISTED])
            log.warning("%d of the scans' pictures cannot be used, and count as missing:%s", len(problems), listed)
        for kind, statuses in found.items():
            self.lacking[kind] = lacking = [scan for scan, status in statuses.items() if not status.is_present]
            self._warn_of_shared(kind, [scan for scan, status in statuses.items() if status.is_present])
            sets = [name for name, picture in self._sets.items() if picture == kind]
            if faces and lacking == faces:
                self.absent_sets += sets
                log.info("No scan has a picture in %s, and so none has %s.", _WORDS[kind], " or ".join(sets))
            elif lacking:
                log.info("%d of %d scans have no picture in %s.", len(lacking), len(faces), _WORDS[kind])

    def _warn_of_shared(self, kind: str, scans: Sequence[int]) -> None:
        """Some databases keep one texture for all the scans of a person, which then recognizes itself."""
        first_with: dict[tuple[str, str], int] = {}
        for scan in scans:
            digest = self._keys.picture_digests[kind][scan]
            if digest and (first := first_with.setdefault((self._dataset.subjects[scan], digest), scan)) != scan:
                names = (name_of(self._dataset.sources[each]) for each in (first, scan))
                log.warning(
                    "%s and %s have the very same picture in %s, so the results for appearance are far too good. "
                    "Give each scan its own, or use shape alone.",
                    *names,
                    _WORDS[kind],
                )
                return

    def _status(self, scan: int, kind: str) -> PictureStatus:
        if record := self._cache.get(self._keys.picture(scan, kind)):
            return PictureStatus(*record.facts)
        source = self._dataset.sources[scan]
        status = Pictures(name_of(source), source, self._load_options).status(kind)
        self.keep(scan, {kind: status})
        return status

    def _listed(self, problems: Sequence[tuple[int, PictureStatus]]) -> str:
        return "".join(f"\n  {name_of(self._dataset.sources[scan])}: {status.problem}" for scan, status in problems)
