"""What says how a recognition system is built."""

from typing import Literal, NamedTuple

from facefuse.fusion.blend import Blend
from facefuse.fusion.registry import Entry
from facefuse.fusion.trials import Method

FACE_MODEL = "face-model"  # the name of its feature set
MOST_SETS = 60  # which sets a scan has is held in the bits of one integer


class SystemSpec(NamedTuple):
    """One system, which is one row of the results: a fusion method on some feature sets."""

    name: str
    entry: Entry
    sets: tuple[str, ...]
    extractor: Literal["pca+lda", "pca"] = "pca+lda"
    appearance: tuple[str, ...] = ()  # the sets that are drawn from colour or infrared

    def make(self) -> Method:
        """Its fusion method, untrained."""
        method = self.entry.make()
        if isinstance(method, Blend):
            method.appearance_sets = [index for index, name in enumerate(self.sets) if name in self.appearance]
        return method

    @property
    def fuses_components(self) -> bool:
        """Whether it works on each set's own PCA+LDA components, which is what can go missing."""
        return self.extractor == "pca+lda" and self.entry.merge is None


class TrainingSettings(NamedTuple):
    """The settings that all the systems of a run share."""

    components: int = 100
    shrinkage: float = 0.2
    folds: int = 6
    skip: tuple[str, ...] = ()  # sets that are ready features
    matchers: tuple[str, ...] = ("cosine",)
    normalization: str = "z-score"
    cohort: str | None = None
