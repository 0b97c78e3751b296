"""Shorten the first run, in which Numba compiles the kernels, by sharing that work with another process."""

from facefuse.geometry import template
from facefuse.geometry.grid import Grid
from facefuse.geometry.images import View, range_image
from facefuse.geometry.mesh import renumber
from facefuse.geometry.simplification.engines import simplify
from facefuse.kernel import is_cached
from facefuse.runtime.workers import Workers


def compile_ahead(workers: Workers) -> None:
    """Have a local worker compile a scan's last steps, so that they are on the disk when this process gets there."""
    if workers.jobs > 1 and not workers.remote and not is_cached(renumber):
        workers.submit(_simplify_and_draw)


def _simplify_and_draw() -> None:
    (mesh,) = simplify(template.mean_mesh(), [50])
    range_image(View(mesh, Grid(2.5, template.RADII_MM)))
