"""All that is learnt from the training scans before a fusion method: the axes of each set, and the rehearsals."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.features.out_of_fold import Fold, Projection, fit_set, keep_set
from facefuse.fusion.trials import Development, Trial, stack_sets


class Extraction(NamedTuple):
    components: int = 100
    shrinkage: float = 0.2
    skip: tuple[str, ...] = ()  # sets that are used as they are


def fit_sets(
    sets: Mapping[str, Floats], labels: Ints, folds: Sequence[Fold], settings: Extraction
) -> tuple[dict[str, Projection], dict[str, Projection]]:
    """Each set's features, and its features by PCA alone. `sets` hold the training scans and nothing else."""
    full, pca = {}, {}
    for name, data in sets.items():
        if name in settings.skip:
            full[name] = keep_set(data, labels, folds)
        else:
            full[name], pca[name] = fit_set(data, labels, folds, settings.components, settings.shrinkage)
    return full, pca


def rehearse(
    projections: Sequence[Projection],
    labels: Ints,
    folds: Sequence[Fold],
    matchers: tuple[str, ...] = ("cosine",),
    damage: Callable[[Floats], Floats] = lambda features: features,
) -> Development:
    """The folds as trials with known answers. `labels` number the training scans' people from 0."""
    held_out = damage(stack_sets([projection.out_of_fold(folds) for projection in projections]))
    trials, truth = [], []
    for number, fold in enumerate(folds):
        features = damage(stack_sets([projection.by_fold[number] for projection in projections]))
        gallery, people = fold.gallery, labels[fold.probes]
        trials.append(
            Trial(features[gallery], labels[gallery], int(labels.max()) + 1, features[fold.probes], held_out[gallery])
        )
        truth.append(np.where(trials[-1].enrolled[people], people, -1))
    return Development(trials, np.concatenate(truth), held_out, labels, matchers)
