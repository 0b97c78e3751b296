"""An orthographic z-buffer."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.vectors import corners_of, larger
from facefuse.kernel import inline, kernel


def rasterize(columns: Floats, rows: Floats, values: Floats, triangles: Ints, shape: tuple[int, int]) -> Floats:
    """Interpolate (vertices, k) values into a (k, *shape) image. The largest first value wins; NaN is unseen.

    `columns` and `rows` place each vertex, with pixel centres at whole numbers.
    """
    image = np.full((values.shape[1], *shape), np.nan)
    _draw(np.ascontiguousarray(columns), np.ascontiguousarray(rows), np.ascontiguousarray(values), triangles, image)
    return image


@kernel
def _draw(x: Floats, y: Floats, values: Floats, triangles: Ints, image: Floats) -> None:
    assert triangles.shape[1] == 3
    channels, height, width = image.shape
    # The first pixel at or after each vertex, and the last at or before it. A dense mesh's triangles mostly have none.
    pixels = np.empty((len(x), 4), np.int64)
    for n in range(len(x)):
        pixels[n, 0], pixels[n, 1] = _around(x[n], width)
        pixels[n, 2], pixels[n, 3] = _around(y[n], height)
    visible, count = np.empty(len(triangles), np.uint32), np.uint64(0)
    for t in range(len(triangles)):
        left, right, top, bottom = _bounds(pixels, triangles, t)
        visible[count] = t
        count += np.uint64((left <= right) & (top <= bottom))
    for n in range(count):
        a, b, c = corners_of(triangles, visible[n])
        left, right, top, bottom = _bounds(pixels, triangles, visible[n])
        xa, ya, xb, yb, xc, yc = x[a], y[a], x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a]
        scale = 1 / (xb * yc - xc * yb)  # infinite for a triangle seen edge-on, which then covers no pixel
        row, column = top, left
        while row <= bottom:
            u, v = ((column - xa) * yc - xc * (row - ya)) * scale, (xb * (row - ya) - (column - xa) * yb) * scale
            w = 1 - u - v
            if (u > -1e-9) & (v > -1e-9) & (w > -1e-9):
                i, j = np.uint64(row), np.uint64(column)
                if not w * values[a, 0] + u * values[b, 0] + v * values[c, 0] <= image[0, i, j]:
                    for k in range(channels):
                        image[k, i, j] = w * values[a, k] + u * values[b, k] + v * values[c, k]
            if column < right:
                column += 1
            else:
                row, column = row + 1, left


@inline
def _around(place: float, size: int) -> tuple[int, int]:
    """The first pixel at or after a place, and the last at or before it, within the image."""
    place = -larger(-larger(place, -1.0), -float(size))  # clipped to one pixel beyond each side
    return max(int(np.ceil(place)), 0), min(int(np.floor(place)), size - 1)


@inline
def _bounds(pixels: Ints, triangles: Ints, t: int) -> tuple[int, int, int, int]:
    a, b, c = corners_of(triangles, t)
    return (
        min(pixels[a, 0], pixels[b, 0], pixels[c, 0]),
        max(pixels[a, 1], pixels[b, 1], pixels[c, 1]),
        min(pixels[a, 2], pixels[b, 2], pixels[c, 2]),
        max(pixels[a, 3], pixels[b, 3], pixels[c, 3]),
    )
