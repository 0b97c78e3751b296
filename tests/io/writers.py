"""Files built to the layouts of the public databases."""

import io
import struct

import numpy as np
from PIL import Image


def numbers(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def abs_file(points):
    missing = np.isnan(points[..., 2])
    planes = [(~missing).astype(int), *np.where(missing, -999999.0, points.transpose(2, 0, 1))]
    return f"{len(points)} rows\r\n{points.shape[1]} columns\r\npixels (flag X Y Z):\r\n" + "\r\n".join(
        map(numbers, planes)
    )


def bnt_file(points):
    planes = np.where(np.isnan(points[..., 2:]), -1e9, np.dstack([points, points[..., :2]]))[::-1].transpose(2, 0, 1)
    return struct.pack("<HHdH5sI", *points.shape[:2], -1e9, 5, b"a.png", planes.size) + planes.astype("<f8").tobytes()


def vrml_file(vertices, triangles, version=2):
    points = "{ point [" + ",\n".join(map(numbers, vertices)) + "] }"
    faces = "IndexedFaceSet { coordIndex [" + ",\n".join(f"{a}, {b}, {c}, -1" for a, b, c in triangles.tolist()) + "]"
    if version == 1:
        return f"#VRML V1.0 ascii\nSeparator {{ Coordinate3 {points} {faces} }} }}"
    return f"#VRML V2.0 utf8\nShape {{ geometry {faces} coord Coordinate {points} }} }}"


def image_file(depth, kind):
    buffer = io.BytesIO()
    np.save(buffer, depth) if kind == "npy" else Image.fromarray(depth).save(buffer, kind)
    return buffer.getvalue()
