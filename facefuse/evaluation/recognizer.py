"""One method trained on a whole gallery, to score scans of anyone."""

from collections.abc import Mapping

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.errors import FacefuseError
from facefuse.evaluation import splits
from facefuse.evaluation.fitted import Recipe, Row
from facefuse.evaluation.model import fit_sets, rehearse
from facefuse.fusion.trials import Trial, stack_sets
from facefuse.metrics.calibration import calibrate
from facefuse.metrics.open_set import identification_threshold
from facefuse.metrics.rates import Scores

LEAST_PEOPLE = 5
_STRANGER_FOLDS = 10


class TooFewPeopleError(FacefuseError):
    pass


class Recognizer:
    def __init__(self, sets: Mapping[str, Floats], labels: Ints, row: Row, recipe: Recipe) -> None:
        if (enough := int((np.bincount(labels) > 1).sum())) < LEAST_PEOPLE:
            raise TooFewPeopleError(
                f"The gallery has {enough} people with two or more scans, "
                f"and needs {LEAST_PEOPLE} to set a threshold. Enrol more."
            )
        self._method = recipe.make(row)
        if row.space != "lda" or self._method.decides:
            raise FacefuseError(
                f"A gallery needs a method that fuses features or scores, and {row.name} does not. Change methods."
            )
        scans = np.arange(len(labels))
        fold = splits.deal_folds(labels, scans, scans, recipe.folds, False, np.random.default_rng(0))
        folds = splits.stranger_folds(fold, labels, _STRANGER_FOLDS)
        self._projections, _ = fit_sets({name: sets[name] for name in row.sets}, labels, folds, recipe.extraction)
        development = rehearse(list(self._projections.values()), labels, folds, recipe.matchers)
        rehearsal = self._method.fit(development).rehearse(development)
        # People whom the axes know score lower as impostors than strangers do, so only strangers count.
        self._rehearsed = Scores(rehearsal[development.genuine], rehearsal[development.truth < 0])
        self._calibration = calibrate(self._rehearsed)
        self._gallery, self._labels, self._examples = self._features(sets), labels, development.features

    def scores(self, sets: Mapping[str, Floats]) -> Floats:
        """(scans, people) log-likelihood ratios."""
        trial = Trial(self._gallery, self._labels, int(self._labels.max()) + 1, self._features(sets), self._examples)
        return self._calibration(self._method.score(trial))

    def threshold(self, far: float, candidates: int) -> float:
        """Above which this share of strangers matches any of so many candidates."""
        return float(self._calibration(np.array(identification_threshold(self._rehearsed.impostor, far, candidates))))

    def expected_misses(self, threshold: float) -> float:
        """The share of held-out scans of the enrolled that do not pass."""
        return float((self._calibration(self._rehearsed.genuine) <= threshold).mean())

    def _features(self, sets: Mapping[str, Floats]) -> Floats:
        return stack_sets([projection(sets[name]) for name, projection in self._projections.items()])
