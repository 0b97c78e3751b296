"""An orthographic z-buffer."""

import numpy as np

from facefuse.arrays import Floats, Ints
from facefuse.geometry.vectors import corners_of, larger, smaller
from facefuse.kernel import inline, kernel

# A hit is a pixel inside a triangle. Listing many before drawing them spares a branch that cannot be predicted.
_HITS_AT_ONCE = 1024


def rasterize(columns: Floats, rows: Floats, values: Floats, triangles: Ints, shape: tuple[int, int]) -> Floats:
    """Interpolate (vertices, k) values into a (k, *shape) image. The largest first value wins; NaN is unseen.

    `columns` and `rows` place each vertex, with pixel centres at whole numbers.
    """
    x, y, (height, width) = np.ascontiguousarray(columns), np.ascontiguousarray(rows), shape
    pixels, boxes = np.empty((len(x), 4), np.int32), np.empty((len(triangles), 5), np.int32)
    count = _list_boxes(x, y, triangles, height, width, pixels, boxes)
    image = np.full((values.shape[1], height * width), np.nan)
    room = _HITS_AT_ONCE + height * width
    hits, shares = np.empty((room, 2), np.uint32), np.empty((room, 2))
    _draw(x, y, np.ascontiguousarray(values), triangles, boxes[:count], width, hits, shares, image)
    return image.reshape(len(image), height, width)


@kernel
def _list_boxes(x: Floats, y: Floats, triangles: Ints, height: int, width: int, pixels: Ints, boxes: Ints) -> np.uint64:
    """List each triangle whose bounding box holds a pixel, after that box. In a dense mesh, few do."""
    assert triangles.shape[1] == 3 and pixels.shape[1] == 4 and boxes.shape[1] == 5
    for n in range(len(x)):
        pixels[n, 0], pixels[n, 1] = _around(x[n], width)
        pixels[n, 2], pixels[n, 3] = _around(y[n], height)
    count = np.uint64(0)
    for t in range(len(triangles)):
        a, b, c = corners_of(triangles, t)
        boxes[count, 0] = left = min(pixels[a, 0], pixels[b, 0], pixels[c, 0])
        boxes[count, 1] = right = max(pixels[a, 1], pixels[b, 1], pixels[c, 1])
        boxes[count, 2] = top = min(pixels[a, 2], pixels[b, 2], pixels[c, 2])
        boxes[count, 3] = bottom = max(pixels[a, 3], pixels[b, 3], pixels[c, 3])
        boxes[count, 4] = t
        count += np.uint64((left <= right) & (top <= bottom))
    return count


@inline
def _around(place: float, size: int) -> tuple[np.int32, np.int32]:
    """The first pixel at or after a place, and the last at or before it, within the image."""
    place = smaller(larger(place, -1.0), np.float64(size))  # clipped to one pixel beyond each side
    return np.int32(np.ceil(larger(place, 0.0))), np.int32(np.floor(smaller(place, size - 1.0)))


@kernel
def _draw(
    x: Floats,
    y: Floats,
    values: Floats,
    triangles: Ints,
    boxes: Ints,
    width: int,
    hits: Ints,
    shares: Floats,
    image: Floats,
) -> None:
    """For each hit, `hits` has the pixel and the triangle, and `shares` the weights of its last two corners."""
    assert triangles.shape[1] == 3 and hits.shape[1] == 2 and shares.shape[1] == 2
    count = np.uint64(0)
    for n in range(len(boxes)):
        left, right, bottom, t = boxes[n, 0], boxes[n, 1], boxes[n, 3], np.int64(boxes[n, 4])
        a, b, c = corners_of(triangles, t)
        xa, ya, xb, yb, xc, yc = x[a], y[a], x[b] - x[a], y[b] - y[a], x[c] - x[a], y[c] - y[a]
        scale = 1 / (xb * yc - xc * yb)  # infinite for a triangle seen edge-on, which then covers no pixel
        row, column = np.int64(boxes[n, 2]), np.int64(left)
        while row <= bottom:
            shares[count, 0] = u = ((column - xa) * yc - xc * (row - ya)) * scale
            shares[count, 1] = v = (xb * (row - ya) - (column - xa) * yb) * scale
            hits[count, 0], hits[count, 1] = row * width + column, t
            count += np.uint64((u > -1e-9) & (v > -1e-9) & (1 - u - v > -1e-9))
            row += column == right
            column = left if column == right else column + 1
        if count >= _HITS_AT_ONCE or n == len(boxes) - 1:
            for hit in range(count):
                pixel, u, v = hits[hit, 0], shares[hit, 0], shares[hit, 1]
                (a, b, c), w = corners_of(triangles, np.int64(hits[hit, 1])), 1 - u - v
                if not w * values[a, 0] + u * values[b, 0] + v * values[c, 0] <= image[0, pixel]:
                    for k in range(len(image)):
                        image[k, pixel] = w * values[a, k] + u * values[b, k] + v * values[c, k]
            count = np.uint64(0)
