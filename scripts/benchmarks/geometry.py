"""The geometry of one scan: of large meshes, of scans in other units, and of real depth maps."""

from functools import partial

import numpy as np
import open3d as o3d
import peer
import trimesh

from benchmarks.inputs import FOCAL_PIXELS
from benchmarks.timing import Timing, cli, cpu
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.experiment.datasets import open_dataset
from facefuse.faces.processing import process_scan
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.rotations import rotation_vector
from facefuse.geometry.simplification.engines import simplify

_CONFIG = load_config("paper", {"dataset.depth.fx": FOCAL_PIXELS})


def meshes(bench):
    """Simplification alone, the geometry of ever larger meshes, and finding the face in `--kinect` scans."""
    camera = _CONFIG.load_options.camera
    scans = [ScanFile(path).read("mm", camera).mesh for path, *_ in posed_scans(bench)]
    faces = [(crop(mesh, find_face(mesh), 100.0),) for mesh in scans]
    engines = [partial(simplify, ratios=_CONFIG.ratios[1:], engine=name) for name in ("native", "open3d")]
    ours, theirs = ([[_distance(face, each) for each in engine(face)] for (face,) in faces] for engine in engines)
    errors = " / ".join(f"{error:.2f}" for error in np.median(np.divide(ours, theirs), axis=0))
    turns = bench.turns(*(partial(cpu, engine, faces) for engine in engines))
    yield Timing("simplification alone, CPU", *turns, f"{errors} times the RMS distance")

    dense = trimesh.Trimesh(*bench.face, process=False)
    for _ in range(bench.size(3, 1)):
        dense = dense.subdivide()
        noise = np.random.default_rng(0).normal(0, 0.01, dense.vertices.shape)
        path = bench.mesh_file(Mesh(dense.vertices + noise, np.asarray(dense.faces)))
        yield Timing(
            f"geometry of a mesh of {len(dense.faces):,} triangles, CPU", *geometry_turns(bench, [posed(path)])
        )

    if bench.options.kinect:
        config = load_config(bench.options.kinect)
        sources = open_dataset(config).sources[: bench.size(None, 3)]
        scans = [(source.read("mm", config.dataset.depth.camera).mesh,) for source in sources]
        yield Timing("finding the face in a Kinect scan, CPU", cpu(partial(find_face, from_front=True), scans))


def scales(bench):
    """The search for a scan's scale, against the same scan in millimetres."""
    vertices, triangles = bench.face
    usual, ball = bench.mesh_file(bench.face), trimesh.creation.icosphere(5, radius=100)
    for name, mesh in {
        "a scan in metres": Mesh(vertices / 1000, triangles),
        "a scan in units of 3.7 mm": Mesh(vertices / 3.7, triangles),
        "a scan with no face": Mesh(np.asarray(ball.vertices), np.asarray(ball.faces)),
    }.items():
        path = bench.mesh_file(mesh)
        searched, known = bench.turns(partial(cpu, _process, [(path,)]), partial(cpu, _process, [(usual,)]))
        yield Timing(
            f"geometry of {name}, CPU", searched, note=f"{searched.over(known):.1f} times a face in millimetres"
        )
    odd = bench.mesh_file(Mesh(vertices / 3.7, triangles))
    searched, known = bench.turns(partial(cli, "inspect", odd), partial(cli, "inspect", usual))
    yield Timing("`inspect` in units of 3.7 mm", searched, note=f"{searched.over(known):.1f} times one in millimetres")


def posed(path):
    """A scan as the peer takes it: with the pose that we find."""
    pose = _process(path).detection.pose
    return path, pose.origin, rotation_vector(pose.rotation)


def posed_scans(bench):
    """The same for some twenty scans of the data, with their true poses if those are known."""
    paths, noses, rotvecs, _ = peer.read_poses(bench.poses(bench.data), bench.data)
    # An odd step does not always meet the same one of each person's ten scans.
    return list(zip(paths, noses, rotvecs, strict=True))[:: len(paths) // bench.size(20, 2) | 1]


def geometry_turns(bench, scans):
    """The `Turns` of our geometry and of the peer's, for one of these posed scans."""
    return bench.turns(partial(cpu, _process, [scan[:1] for scan in scans]), partial(cpu, peer.geometry, scans))


def _process(path):
    return process_scan(ScanFile(path), _CONFIG.load_options, _CONFIG.render_options, _CONFIG.ratios)


def _distance(original, simplified):
    """The RMS distance from the original's vertices to the simplified surface, as Open3D measures it."""
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(simplified.vertices.astype("f4"), simplified.triangles.astype("u4"))
    return np.sqrt(np.square(scene.compute_distance(original.vertices.astype("f4")).numpy()).mean())
