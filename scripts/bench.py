"""Time facefuse beside Open3D and scikit-learn, in one run, and print the ratios as Markdown.

    python scripts/bench.py [--data FOLDER] [--large FOLDER] [--kinect CONFIG] [PART ...]

Without --data, the scans are synthetic faces with a seed that nothing was tuned on. A FOLDER holds <subject>/<scan>.ply
in millimetres, ten scans a subject, and may hold the true poses in truth.csv; otherwise the peer gets facefuse's poses.
Memory is the peak of the summed proportional set sizes of a command's processes, on Linux.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import open3d as o3d
import pandas as pd
import peer
import psutil
import trimesh
from PIL import Image
from sklearn.metrics import roc_curve

import facefuse
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.experiment.datasets import open_dataset
from facefuse.faces.processing import process_scan
from facefuse.geometry.mesh import Mesh
from facefuse.geometry.raster import rasterize
from facefuse.geometry.registration.search import crop, find_face
from facefuse.geometry.rotations import rotation_vector
from facefuse.geometry.simplification.engines import simplify
from facefuse.io.meshes import ply_bytes

SEED = 2027
CONFIG = load_config("paper", {"dataset.depth.fx": 525})
SETTINGS = CONFIG.load_options, CONFIG.render_options
PEER_METRICS = """
import sys, numpy as np, pandas as pd
from sklearn.metrics import roc_curve
label, score = pd.read_csv(sys.argv[1], sep=" ", header=None).to_numpy().T
fmr, hits, _ = roc_curve(label > 0, score)
print(fmr[np.abs(fmr + hits - 1).argmin()])
"""


def row(work, ours, theirs=None, note=""):
    """Print a line of the table, from our time and the peer's in seconds."""

    def shown(seconds):
        if seconds < 0.1:
            return f"{1000 * seconds:.1f} ms"
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"

    compared = f"{shown(theirs)} | {theirs / ours:.1f}" if theirs else " | "
    print(f"| {work} | {shown(ours)} | {compared} | {note} |", flush=True)


def cpu(function, items):
    """CPU seconds an item, after one call to warm up. Quick work is repeated for two seconds."""
    function(*items[0])
    start, calls = time.process_time(), 0
    while time.process_time() - start < 2:
        for item in items:
            function(*item)
        calls += len(items)
    return (time.process_time() - start) / calls


def command(*words, env=None, with_memory=False):
    """Wall seconds, peak megabytes and the output of a Python command. Watching its memory takes some of a core."""
    os.sync()  # or the last command's files are written out on this one's time
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.PIPE, env=os.environ | (env or {})
    ) as process:
        while process.returncode is None:
            try:
                output, _ = process.communicate(timeout=0.5 if with_memory else None)
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    root = psutil.Process(process.pid)
                    peak = max(peak, sum(each.memory_full_info().pss for each in (root, *root.children(True))))
    if process.returncode:
        sys.exit(f"Failed: {words}")
    return time.perf_counter() - start, peak / 1e6, output


def cli(*words, **options):
    """Time a facefuse command."""
    return command("-m", "facefuse", "-q", *words, **options)


def ours(path):
    """All of our geometry for one scan."""
    return process_scan(ScanFile(path), *SETTINGS, CONFIG.ratios)


def distance(original, simplified):
    """The RMS distance from the original's vertices to the simplified surface, as Open3D measures it."""
    scene = o3d.t.geometry.RaycastingScene()
    scene.add_triangles(simplified.vertices.astype("f4"), simplified.triangles.astype("u4"))
    return np.sqrt(np.square(scene.compute_distance(original.vertices.astype("f4")).numpy()).mean())


def poses_of(folder, scratch):
    """The table of poses that the peer is handed: the true ones, or else ours."""
    if (folder / "truth.csv").exists():
        return folder / "truth.csv"
    cli("render", "--ratio", 100, "-i", folder, "-o", scratch / f"poses-{folder.name}")
    return scratch / f"poses-{folder.name}" / "scans.csv"


def geometry(options, scratch):
    """Time the geometry of a scan, and simplification alone."""
    paths, noses, rotvecs, _ = peer.read_poses(poses_of(options.data, scratch), options.data)
    scans = list(zip(paths, noses, rotvecs, strict=True))[:: max(len(paths) // 40, 1)]
    row(
        "geometry of a scan, CPU",
        cpu(ours, [scan[:1] for scan in scans]),
        cpu(peer.geometry, scans),
        "the peer is handed the pose",
    )
    meshes = [ScanFile(path).read("mm", CONFIG.load_options.camera).mesh for path, *_ in scans]
    faces = [(crop(mesh, find_face(mesh), 100.0),) for mesh in meshes]
    engines = [partial(simplify, ratios=CONFIG.ratios[1:], engine=name) for name in ("native", "open3d")]
    mine, theirs = ([[distance(face, each) for each in engine(face)] for (face,) in faces] for engine in engines)
    errors = " / ".join(f"{error:.2f}" for error in np.median(np.divide(mine, theirs), axis=0))
    row("simplification alone, CPU", *(cpu(engine, faces) for engine in engines), f"{errors} times the RMS distance")


def sizes(options, scratch):
    """Time the geometry of ever larger meshes, and of a depth map."""
    face = synthetic_scan(SEED, 0, 1)
    dense = trimesh.Trimesh(*face, process=False)
    meshes = [simplify(face, [100 * 5000 / len(face.triangles)])[0]]
    for _ in range(3):
        dense = dense.subdivide()
        meshes.append(
            Mesh(
                dense.vertices + np.random.default_rng(0).normal(0, 0.01, dense.vertices.shape), np.asarray(dense.faces)
            )
        )
    files = {}
    for mesh in meshes:
        files[f"a mesh of {len(mesh.triangles):,} triangles"] = path = scratch / f"{len(mesh.triangles)}.ply"
        path.write_bytes(ply_bytes(mesh))
    x, y, z = face.vertices.T
    depth = -rasterize(319.5 - 525 * x / z, 239.5 + 525 * y / z, z[:, None], face.triangles, (480, 640))[0]
    files["a 640 × 480 depth map with a wall"] = scratch / "depth.png"
    Image.fromarray(np.nan_to_num(depth, nan=1100).round().astype(np.uint16)).save(scratch / "depth.png")
    for name, path in files.items():
        pose = ours(path).detection.pose
        given = path, pose.origin, rotation_vector(pose.rotation)
        row(f"geometry of {name}, CPU", cpu(ours, [(path,)]), cpu(peer.geometry, [given]))


def compare_experiment(name, folder, scratch, output):
    """Time the whole experiment in both tools, and compare their accuracy."""
    seconds, memory, _ = cli("evaluate", "-i", folder, "-o", output, with_memory=True)
    theirs, their_memory, text = command(peer.__file__, poses_of(folder, scratch), folder, with_memory=True)
    results = pd.read_csv(output / "results.csv").query("ratio == 100 and missing == 0").set_index("method")
    quality = ", ".join(
        f"{each} {100 * results.accuracy[each]:.1f} / {100 * results.eer[each]:.2f} against "
        + "{:.1f} / {:.2f}".format(*100 * np.array(json.loads(text)[each]))
        for each in ("ri", "dt")
    )
    row(
        f"the experiment on {name}, empty cache",
        seconds,
        theirs,
        f"{memory:.0f} MB against {their_memory:.0f}; accuracy / EER: {quality}",
    )


def experiment(options, scratch):
    """Time the experiment, its reruns and its report."""
    place = "-i", options.data, "-o", scratch / "run"
    compare_experiment(
        f"{sum(path.is_dir() for path in options.data.iterdir())} people", options.data, scratch, scratch / "run"
    )
    row("`evaluate` again", cli("evaluate", *place)[0])
    row("`report`", cli("report", *place)[0], note=f"{(scratch / 'run/report.html').stat().st_size / 1e6:.1f} MB page")
    row("`run` again", cli("run", *place)[0])
    start = time.perf_counter()
    facefuse.run("paper", {"dataset.path": options.data, "output": scratch / "api"}, report=False)
    row("the experiment through `facefuse.run`, empty cache", time.perf_counter() - start)
    cli("synth", scratch / "ten", "--subjects", 10, "--seed", SEED)
    compare_experiment("10 synthetic people", scratch / "ten", scratch, scratch / "run-ten")


def render_twice(folder, jobs, output):
    """Wall seconds with an empty cache, and then with a full one, which leaves only start-up and the output files."""
    first = cli("render", "-j", jobs, "-i", folder, "-o", output)[0]
    shutil.rmtree(output / "images")
    return first, cli("render", "-j", jobs, "-i", folder, "-o", output)[0]


def stages(options, scratch):
    """Time each stage, the gain from a second job, and the first run's compiling."""
    turns = [[render_twice(options.data, jobs, scratch / f"jobs{jobs}-{turn}") for jobs in (1, 2)] for turn in range(5)]
    whole, rest = np.transpose(turns, (2, 0, 1))
    for work, seconds in ("`render` with two jobs, empty cache", whole), ("of which geometry", whole - rest):
        one, two = np.median(seconds, axis=0)
        row(work, two, note=f"{one / two:.2f} times as fast as with one job")
    for stage in "simplify", "extract", "fuse":
        row(f"`{stage}` after it", cli(stage, "-i", options.data, "-o", scratch / "jobs2-0")[0])
    row("`evaluate -c best`, empty cache", cli("evaluate", "-c", "best", "-i", options.data, "-o", scratch / "best")[0])
    row(
        "`evaluate --method all --ratio 100`",
        cli("evaluate", "--method", "all", "--ratio", 100, "-i", options.data, "-o", scratch / "jobs2-0")[0],
    )
    cold, warm = (
        cli("run", "-c", "quick", "-o", scratch / name, env={"NUMBA_CACHE_DIR": str(scratch / "numba")})[0]
        for name in ("cold", "warm")
    )
    row("the first run's compile pause", cold - warm)


def tools(options, scratch):
    """Time the commands and classes outside the experiment."""
    scans = sorted(options.data.glob("*/*.ply"))
    row("`--help`", command("-m", "facefuse", "--help")[0])
    row("`inspect` of one scan", cli("inspect", scans[0])[0])
    both = cli("inspect", *scans[:2])[0]
    seconds = cli("match", *scans[:2])[0]
    row("`match`", seconds, note=f"{seconds / both:.2f} times `inspect` of both scans")
    row("`init`", cli("init", options.data, "-o", scratch)[0])
    row("`enroll`", cli("enroll", "-g", scratch / "gallery", "-i", options.data)[0])
    row("`identify` of one scan", cli("identify", "-g", scratch / "gallery", scans[0])[0])
    row(
        "`Gallery.identify`, once loaded",
        cpu(facefuse.Gallery.load(scratch / "gallery").identify, [(scan,) for scan in scans[:30]]),
    )
    small = facefuse.Gallery.load(scratch / "gallery")
    copies = small.scans.among(np.arange(10_000) % len(small.scans.subjects))
    crowd = replace(copies, subjects=[f"p{n:05d}" for n in range(10_000)])
    replace(small, scans=crowd, source_digest=None).save(scratch / "crowd")
    row(
        "`identify` among 10,000 people", cli("identify", "-g", scratch / "crowd", scans[0])[0], note="copied templates"
    )
    row(
        "`Gallery.identify` among them, once loaded",
        cpu(facefuse.Gallery.load(scratch / "crowd").identify, [(scan,) for scan in scans[:30]]),
    )

    rng = np.random.default_rng(SEED)
    for people in 38, 400:
        labels = np.repeat(np.arange(people), 6)
        data = (rng.normal(size=(people, 2600))[labels] + rng.normal(size=(len(labels), 2600))).astype(np.float32)
        mine = cpu(facefuse.PCALDA().fit, [(data, labels)])
        row(f"`PCALDA.fit` with its six folds, {people} people", mine, cpu(peer.extract, [(data, labels, data[:1])]))
    for count in 10_000, 10_000_000:
        labels = np.where(rng.random(count) < 0.01, 1, -1)
        scores = rng.normal(labels, 0.5)
        pd.DataFrame({"label": labels, "score": scores}).to_csv(
            scratch / "scores.txt", sep=" ", header=False, index=False
        )
        (mine, memory, _), (theirs, their_memory, _) = (
            cli("metrics", scratch / "scores.txt", with_memory=True),
            command("-c", PEER_METRICS, scratch / "scores.txt", with_memory=True),
        )
        row(
            f"`metrics` on {count:,} scores",
            mine,
            theirs,
            f"{memory:.0f} MB against {their_memory:.0f}" if count > 1e6 else "",
        )
        row(
            f"`equal_error_rate` on {count:,} scores",
            cpu(facefuse.equal_error_rate, [(labels, scores)]),
            cpu(roc_curve, [(labels > 0, scores)]),
        )


def kinect(options, scratch):
    """Time registration on real depth maps."""
    if options.kinect:
        config = load_config(options.kinect)
        scans = [(source.read("mm", config.dataset.depth.camera).mesh,) for source in open_dataset(config).sources]
        row("finding the face in a Kinect scan, CPU", cpu(partial(find_face, from_front=True), scans))


def large(options, scratch):
    """Time a run on many people against one on a tenth of them."""
    if options.large:
        people = sorted(path for path in options.large.iterdir() if path.is_dir())
        (scratch / "tenth").mkdir()
        for person in people[: len(people) // 10]:
            (scratch / "tenth" / person.name).symlink_to(person.resolve())
        small, _, _ = cli("run", "-i", scratch / "tenth", "-o", scratch / "run-tenth")
        seconds, memory, _ = cli("run", "-i", options.large, "-o", scratch / "run-large", with_memory=True)
        row(
            f"`run` on {len(people)} people, empty cache",
            seconds,
            note=f"{seconds / small:.1f} times a tenth of them; {memory:.0f} MB",
        )


PARTS = {part.__name__: part for part in (geometry, sizes, experiment, stages, tools, kinect, large)}


def main():
    """Run the parts that the command line names, or all."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, help="a folder of scans")
    parser.add_argument(
        "--large", type=Path, help="a folder of several hundred people, such as 'facefuse synth --subjects 400' writes"
    )
    parser.add_argument("--kinect", type=Path, help="a config of real depth maps, such as prepare_rap3df.py writes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if not options.data:
            options.data = scratch / "faces"
            cli("synth", options.data, "--seed", SEED)
        cli("evaluate", "-c", "quick", "-o", scratch / "warm-up")
        print("| work | facefuse | peer | times faster | note |\n| --- | --: | --: | --: | --- |")
        for name in options.parts or PARTS:
            PARTS[name](options, scratch)


if __name__ == "__main__":
    main()
