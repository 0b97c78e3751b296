"""Shorten the first run, in which Numba compiles the kernels, by sharing that work with another process."""

import numpy as np

from facefuse.fusion.tree import Tree
from facefuse.fusion.trials import Development, Fit, Trial
from facefuse.geometry import template
from facefuse.geometry.grid import Grid
from facefuse.geometry.images import View, range_image
from facefuse.geometry.mesh import renumber
from facefuse.geometry.simplification.engines import simplify
from facefuse.kernel import is_cached
from facefuse.runtime.workers import Workers


def compile_ahead(workers: Workers) -> None:
    """Have a local worker compile a run's later steps, so that they are on the disk when this process gets there."""
    if workers.jobs > 1 and not workers.remote and not is_cached(renumber):
        workers.submit(_run_later_steps)


def _run_later_steps() -> None:
    """Simplify and draw the mean face, and fuse some random features."""
    (mesh,) = simplify(template.mean_mesh(), [50])
    range_image(View(mesh, Grid(2.5, template.RADII_MM)))

    features, people = np.random.default_rng(0).normal(size=(3, 2, 2)), np.arange(3)
    for each in features.astype(np.float32), features:
        trial = Trial(each, people, len(people), each)
        Tree().fit(Development([trial], people, people, people, [], Fit(each, people))).score(trial)
