"""The keys under which the cache holds what was made of each scan."""

from collections.abc import Sequence

from facefuse.datasets.dataset import Dataset, ScanFile, Source
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.io.scans import READERS, format_of
from facefuse.runtime.cache import code_version, fingerprint, key_of

# All the images of a scan at one ratio share an entry, and each descriptor has its own. No descriptor has this name.
IMAGES = ""
_SYNTHETIC = "datasets.synthetic"
# The task imports these, but each matters only to some scans, or only to the search for copies.
_APART = (*READERS.values(), _SYNTHETIC, "geometry.same_capture")


class ScanKeys:
    """Each key covers the contents of the scan, and the settings and code that make the entry."""

    def __init__(
        self, dataset: Dataset, digests: list[str], load_options: LoadOptions, render_options: RenderOptions
    ) -> None:
        readers = [*map(_reader_of, dataset.sources)]
        self._scans = [
            (digest, reader, source.nose_mm)
            for digest, reader, source in zip(digests, readers, dataset.sources, strict=True)
        ]
        self._load = key_of(code_version("faces.processing", without=_APART), load_options) if readers else ""
        self.load = key_of(self._load, sorted(set(readers)))  # of the code and settings behind all the detections
        surface = render_options._replace(kinds={}, descriptors={}, kinds_for_descriptors={})
        kinds = {name: fingerprint(kind) for name, kind in render_options.kinds.items()}
        added_kinds = {name: fingerprint(kind) for name, kind in render_options.kinds_for_descriptors.items()}
        self.parts = {IMAGES: key_of(self._load, surface, kinds)}
        for name, descriptor in render_options.descriptors.items():
            code = "" if name in BUILT_IN_DESCRIPTORS else fingerprint(descriptor.function)
            self.parts[name] = key_of(self._load, surface, added_kinds, name, code, descriptor.file_digests())

        self.picture_digests = {
            kind: [source.appearance_digest(kind) for source in dataset.sources] for kind in render_options.pictures
        }
        self._pictures_of = {part: only(render_options, [part]).pictures for part in self.parts}
        self.pictures = key_of(self.picture_digests)  # of the contents of all the pictures that may be read

    def detection(self, scan: int) -> str:
        """Of where the scan's face is."""
        return key_of(self._scans[scan], self._load)

    def part(self, scan: int, part: str, ratio: float, occlusion: str) -> str:
        """Of the scan's `IMAGES`, or of one of its descriptors."""
        pictures = [self.picture_digests[kind][scan] for kind in self._pictures_of[part]]
        return key_of(self._scans[scan], self.parts[part], float(ratio), occlusion, pictures)

    def picture(self, scan: int, kind: str) -> str:
        """Of whether the scan has a picture of this kind."""
        return key_of(self._scans[scan], self._load, kind, self.picture_digests[kind][scan])

    def no_copies(self) -> str:
        """Of the finding that no scan is a near copy of another."""
        return key_of("no copies", self._scans, self._load, code_version("geometry.same_capture"))


def only(options: RenderOptions, parts: Sequence[str]) -> RenderOptions:
    """The options that make these parts alone: `IMAGES`, and descriptors by their names."""
    descriptors = {name: each for name, each in options.descriptors.items() if name in parts}
    return options._replace(kinds=options.kinds if IMAGES in parts else {}, descriptors=descriptors)


def _reader_of(source: Source) -> tuple[str, str]:
    """The scan's format, and the version of the code that reads it."""
    if not isinstance(source, ScanFile):
        return "synthetic", code_version(_SYNTHETIC)
    kind = format_of(source.path.name)
    return kind, code_version(READERS[kind]) if kind in READERS else ""
