"""An orthographic z-buffer."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.kernel import kernel


def rasterize(columns: Floats, rows: Floats, values: Floats, triangles: Ints, shape: tuple[int, int]) -> Floats:
    """Interpolate (vertices, k) values into a (k, *shape) image. The largest first value wins; NaN is unseen.

    `columns` and `rows` place each vertex, with pixel centres at whole numbers.
    """
    image = np.full((values.shape[1], *shape), np.nan)
    _draw(np.ascontiguousarray(columns), np.ascontiguousarray(rows), np.ascontiguousarray(values), triangles, image)
    return image


@kernel
def _draw(x: Floats, y: Floats, values: Floats, triangles: Ints, image: Floats) -> None:
    channels, height, width = image.shape
    for t in range(len(triangles)):
        a, b, c = np.uint32(triangles[t, 0]), np.uint32(triangles[t, 1]), np.uint32(triangles[t, 2])
        left, right = max(np.ceil(min(x[a], x[b], x[c])), 0.0), min(np.floor(max(x[a], x[b], x[c])), width - 1.0)
        top, bottom = max(np.ceil(min(y[a], y[b], y[c])), 0.0), min(np.floor(max(y[a], y[b], y[c])), height - 1.0)
        area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])
        if not ((left <= right) & (top <= bottom) & (area != 0)):
            continue
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                u = ((column - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (row - y[a])) / area
                v = ((x[b] - x[a]) * (row - y[a]) - (column - x[a]) * (y[b] - y[a])) / area
                w = 1 - u - v
                depth = w * values[a, 0] + u * values[b, 0] + v * values[c, 0]
                if min(u, v, w) > -1e-9 and not depth <= image[0, row, column]:
                    for k in range(channels):
                        image[k, row, column] = w * values[a, k] + u * values[b, k] + v * values[c, k]
