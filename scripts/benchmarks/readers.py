"""Each reader of scans, of scores and of feature tables."""

import gzip
from functools import partial

import numpy as np
import open3d as o3d
import pandas as pd
import trimesh

from benchmarks.inputs import FOCAL_PIXELS
from benchmarks.timing import Timing, cpu, duration
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.experiment.datasets import open_dataset
from facefuse.geometry.mesh import grid_triangles
from facefuse.io.comparisons import ScoreOptions
from facefuse.io.depth import Camera
from facefuse.io.scans import DEPTH_FORMATS, MESH_FORMATS, format_of, parse_as
from facefuse.io.scores import read_scores
from tests.io import writers

_MESHES = {
    "binary PLY": (".ply", {}),
    "text PLY": (".ply", {"encoding": "ascii"}),
    "OBJ": (".obj", {}),
    "binary STL": (".stl", {}),
    "text STL": (".stl", {"file_type": "stl_ascii"}),
    "OFF": (".off", {}),
    "GLB": (".glb", {}),
}
_CLOUDS = {
    "XYZ": (".xyz", {}),
    "binary PCD": (".pcd", {}),
    "text PCD": (".pcd", {"write_ascii": True}),
    "compressed PCD": (".pcd", {"compressed": True}),
}


def readers(bench):
    """The CPU time to read each format, against Open3D or pandas."""
    side = bench.size(250, 20)
    for (name, small, _), (_, path, peer) in zip(_scan_files(bench, 50), _scan_files(bench, side), strict=True):
        works = [partial(cpu, _parse, [(path,)]), *([partial(cpu, peer, [(str(path),)])] if peer else [])]
        whole, of_small = (duration(cpu(_read, [(each,)]).seconds) for each in (path, small))
        note = f"{whole} as a checked mesh, and {of_small} for 2,500 points"
        yield Timing(f"reading {side**2:,} points of {name}, CPU", *bench.turns(*works), note=note)

    people = bench.size(316, 10)
    for name, path, options, peer in _score_files(bench, people):
        works = [partial(cpu, read_scores, [(path, options)]), *([partial(cpu, peer, [(path,)])] if peer else [])]
        yield Timing(f"reading {10 * people**2:,} scores {name}, CPU", *bench.turns(*works))

    people = bench.size(2000, 10)
    config = bench.tables(people, 10, sets=1)
    works = (
        partial(cpu, open_dataset, [(load_config(config),)]),
        partial(cpu, pd.read_csv, [(config.with_name("set0.csv"),)]),
    )
    yield Timing(f"reading a feature table of {10 * people:,} rows, CPU", *bench.turns(*works), "with its checks")


def _scan_files(bench, side):
    """A square of a wavy surface in each format: the format's name, the file, and Open3D's reader if it has one."""
    y, x = np.indices((side, side)) * 200 / side
    grid = np.dstack([x, -y, 30 * np.cos(x / 60) + 20 * np.sin(y / 50)])
    grid = (grid + np.random.default_rng(0).normal(0, 0.02, grid.shape)).round(5)
    points, triangles, depth = grid.reshape(-1, 3), grid_triangles(side, side), (800 - grid[..., 2]).astype(np.uint16)
    for name, (suffix, options) in _MESHES.items():
        path = bench.new_path(suffix)
        trimesh.Trimesh(points, triangles, process=False).export(path, **options)
        yield name, path, o3d.io.read_triangle_mesh
    for name, (suffix, options) in _CLOUDS.items():
        path = bench.new_path(suffix)
        o3d.io.write_point_cloud(str(path), o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points)), **options)
        yield name, path, o3d.io.read_point_cloud
    for name, suffix, data in (
        ("VRML", ".wrl", writers.vrml_file(points, triangles).encode()),
        ("ABS", ".abs", writers.abs_file(grid).encode()),
        ("gzipped ABS", ".abs.gz", gzip.compress(writers.abs_file(grid).encode(), 1)),
        ("BNT", ".bnt", writers.bnt_file(grid)),
        ("PNG", ".png", writers.image_file(depth, "png")),
        ("TIFF", ".tif", writers.image_file(depth, "tiff")),
        ("PGM", ".pgm", f"P5 {side} {side} 65535\n".encode() + depth.astype(">u2").tobytes()),
        ("NPY", ".npy", writers.image_file(depth, "npy")),
    ):
        path = bench.new_path(suffix)
        path.write_bytes(data)
        yield name, path, o3d.io.read_image if name == "PNG" else None


def _score_files(bench, people):
    """As many scores in each layout: its name, the file, how to read it, and pandas' reader if it has one."""
    plain, with_spaces = ScoreOptions(), partial(pd.read_csv, sep=" ", header=None)
    yield "with labels", bench.labelled_scores(10 * people**2)[0], plain, with_spaces
    with_ids = bench.scores_with_ids(people)
    yield "in bob's four columns", with_ids, plain, with_spaces

    claimed, real, probe, scores = (column for _, column in with_spaces(with_ids).items())
    trials, key, matrix, bee, mask = (bench.new_path(suffix) for suffix in (".txt", ".txt", ".csv", ".mtx", ".mask"))
    for path, last in (trials, scores), (key, (claimed == real).map({True: "target", False: "nontarget"})):
        pd.concat([claimed, probe, last], axis=1).to_csv(path, sep=" ", header=False, index=False)
    yield "with a key of trials", trials, ScoreOptions(key=key), None
    cells = scores.to_numpy().reshape(-1, people)
    pd.DataFrame(cells, real[::people].tolist(), claimed[:people].tolist()).to_csv(matrix)
    yield "as a matrix", matrix, plain, pd.read_csv
    bee.write_bytes(writers.bee_file(cells.astype(np.float32)))
    mask.write_bytes(writers.bee_file(np.where(claimed == real, 0xFF, 0x7F).astype(np.uint8).reshape(cells.shape)))
    yield "as a BEE matrix", bee, ScoreOptions(key=mask), None


def _parse(path):
    """As much as the peer does: the file's contents as arrays, with no checks or triangulation."""
    kind = format_of(path.name)
    with path.open("rb") as file:
        return parse_as(file, kind, (MESH_FORMATS | DEPTH_FORMATS)[kind])


def _read(path):
    return ScanFile(path).read("mm", Camera(FOCAL_PIXELS))
