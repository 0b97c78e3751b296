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


def bnt_file(points, uv=None):
    values = np.dstack([points, points[..., :2] if uv is None else uv])
    planes = np.where(np.isnan(points[..., 2:]), -1e9, values)[::-1].transpose(2, 0, 1)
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


def bee_file(cells, targets="t.xml", queries="q.xml", first="S2"):
    kind = "B" if cells.dtype == np.uint8 else "F"
    header = f"{first}\n{targets}\n{queries}\nM{kind} {len(cells)} {cells.shape[1]} "
    return header.encode() + struct.pack("<I", 0x12345678) + b"\n" + cells.tobytes()


def signature_set(files, subjects, with_photographs=False):
    """As OpenBR writes it or, with photographs, as FRGC's 3D experiment has it."""
    if with_photographs:
        signature = (
            '<complex-biometric-signature name="nd1S{subject}"><complex-presentation name="r">'
            '<presentation-component><data file-name="{file}x.ppm"/></presentation-component>'
            '<presentation-component><data file-name="{file}"/></presentation-component>'
            "</complex-presentation></complex-biometric-signature>"
        )
    else:
        signature = '<biometric-signature name="{subject}"><presentation file-name="{file}"/></biometric-signature>'
    rows = "\n".join(signature.format(file=file, subject=who) for file, who in zip(files, subjects, strict=True))
    root = 'biometric-signature-set xmlns="http://www.bee-biometrics.org/schemas/sigset/0.1"'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}>\n{rows}\n</biometric-signature-set>\n'
