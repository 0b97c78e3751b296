"""People drawn from ICT-FaceKit, posed in front of a sensor.

ICT-FaceKit (github.com/ICT-VGL/ICT-FaceKit) is by the USC Institute for Creative Technologies, under the MIT licence.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from facefuse.arrays import Floats, Ints
from facefuse.geometry.mesh import Mesh, grid_triangles

NOSE_TIP = 4857
# The skin with the sockets of mouth and eyes, then the eyeballs. Teeth, tongue and lashes are left out.
KEPT_VERTICES = np.r_[0:14062, 21451:24591]
MM_PER_CM = 10.0
# The head turns about this point, measured from the nose tip.
PIVOT_MM = np.array([0.0, -40.0, -110.0])
# Most come as a left and a right half.
EXPRESSIONS = (
    *("browDown", "browInnerUp", "browOuterUp", "cheekPuff", "cheekRaiser", "cheekSquint", "eyeBlink", "eyeSquint"),
    *("eyeWide", "jawForward", "jawLeft", "jawOpen", "jawRight", "mouthClose", "mouthDimple", "mouthFrown"),
    *("mouthFunnel", "mouthLeft", "mouthLowerDown", "mouthPress", "mouthPucker", "mouthRight", "mouthRollLower"),
    *("mouthRollUpper", "mouthShrugLower", "mouthShrugUpper", "mouthSmile", "mouthStretch", "mouthUpperUp"),
    "noseSneer",
)


class FaceKit(NamedTuple):
    """The shape model in millimetres, with the mean's nose tip at the origin."""

    mean: Floats  # (vertices, 3)
    triangles: Ints
    identity: Floats  # (modes, vertices, 3), each at one standard deviation
    expression: Floats  # (modes, vertices, 3), each at full strength
    pairs: Floats  # (expressions, modes): 1 for the halves of each expression


def read_face_kit(path: Path) -> FaceKit:
    """From the repository's `FaceXModel` folder, or from an NPZ file of the arrays that `_read_folder` gives."""
    if not path.is_file() and not (path / "identity000.obj").is_file():
        sys.exit(f"Error: {path} has no identity000.obj. Name the FaceXModel folder of a clone of ICT-FaceKit.")
    arrays = _read_folder(path) if path.is_dir() else np.load(path, allow_pickle=False)
    mean, identity, expression = (arrays[name].astype(np.float32) for name in ("mean", "identity", "expression"))
    kinds = np.array([name.split("_")[0] for name in arrays["expression_names"]])
    pairs = np.array([kinds == name for name in EXPRESSIONS], np.float32)
    return FaceKit(mean - mean[NOSE_TIP], arrays["triangles"].astype(np.int32), identity, expression, pairs)


def _read_folder(folder: Path) -> dict[str, np.ndarray]:
    neutral = folder / "generic_neutral_mesh.obj"
    mean = _vertices_mm(neutral)
    polygons = [[int(corner.split("/")[0]) - 1 for corner in fields] for fields in _records(neutral, "f")]
    triangles = np.array([(each[0], each[i], each[i + 1]) for each in polygons for i in range(1, len(each) - 1)])
    expressions = sorted(path for path in folder.glob("*.obj") if path.stem.split("_")[0] in EXPRESSIONS)
    return {
        "mean": mean,
        "triangles": np.searchsorted(KEPT_VERTICES, triangles[np.isin(triangles, KEPT_VERTICES).all(axis=1)]),
        "identity": np.array([_vertices_mm(path) - mean for path in sorted(folder.glob("identity*.obj"))]),
        "expression": np.array([_vertices_mm(path) - mean for path in expressions]),
        "expression_names": np.array([path.stem for path in expressions]),
    }


def _records(path: Path, kind: str) -> list[list[str]]:
    return [line.split()[1:] for line in path.read_text().splitlines() if line.startswith(f"{kind} ")]


def _vertices_mm(path: Path) -> Floats:
    return MM_PER_CM * np.array(_records(path, "v"), float)[KEPT_VERTICES, :3]


def neck_share(points: Floats) -> Floats:
    """For each of (n, 3) points of the mean head: 1 on the neck, and 0 on the face."""
    _, y, z = points.T
    return expit(-(y + 62 + 0.55 * np.minimum(z + 45, 0)) / 5) * expit(-(z + 35) / 5)


def hair_share(points: Floats) -> Floats:
    """For each of (n, 3) points of the mean head: 1 on the scalp, a half behind the ears, and 0 on the face."""
    _, y, z = points.T
    return np.maximum(expit((y - 95 - 0.9 * np.minimum(z + 45, 0)) / 7), 0.5 * expit(-(z + 100) / 8))


def draw_face(kit: FaceKit, rng: np.random.Generator) -> Floats:
    """The vertices of a new person, who makes a few expressions at once."""
    strengths = rng.uniform(0, 0.6, len(kit.pairs)) * (rng.random(len(kit.pairs)) < 0.08)
    return (
        kit.mean
        + np.tensordot(rng.standard_normal(len(kit.identity), np.float32), kit.identity, 1)
        + np.tensordot(strengths.astype(np.float32) @ kit.pairs, kit.expression, 1)
    )


def bust(kit: FaceKit, face: Floats, rotation: Floats) -> Mesh:
    """The head turned on its neck, above a chest that stays still and throws light on the chin. The pivot is at 0."""
    still = (neck_share(kit.mean) * np.clip((-kit.mean[:, 1] - 60) / 80, 0, 1))[:, None]
    head = (1 - still) * ((face - PIVOT_MM) @ rotation.T) + still * (face - PIVOT_MM)
    y, x = np.mgrid[-100:-230:-20, -200:201:25.0]
    z = 75 * np.sqrt(np.clip(-(y + 95 + 0.2 * np.abs(x)) / 120, 0, 1) * (1 - (x / 215) ** 2))
    return Mesh(
        np.vstack([head, np.column_stack([x.ravel(), y.ravel(), z.ravel()])]),
        np.vstack([kit.triangles, grid_triangles(*x.shape) + len(head)]),
    )
