"""The commands and classes that recognize people, and the audit of a dataset."""

from functools import partial

import facefuse
from benchmarks.inputs import FULL_SIZE_ONLY, SEED, people_in
from benchmarks.timing import Timing, cli, cpu, wall
from facefuse.datasets.synthetic import synthetic_scan


def recognition(bench):
    """`match`, `train`, `enroll`, `identify` and `audit`, on few and on many scans, and the same from Python."""
    scans, few = bench.scans, bench.first_people(bench.data, 5)
    cli("match", *scans[:2])  # compiles the face model's kernels
    yield Timing("`inspect` of one scan", cli("inspect", scans[0]))
    for others in 1, bench.size(49, 2):
        files = scans[: 1 + others]
        matched, inspected = bench.turns(partial(cli, "match", *files), partial(cli, "inspect", *files))
        note = f"{matched.over(inspected):.2f} times `inspect` of the same scans"
        yield Timing(f"`match` of one scan with {others}", matched, note=note)
    some = [(scan,) for scan in scans[:10]]
    yield Timing("`facefuse.load_face`, CPU", cpu(facefuse.load_face, some))
    yield Timing("`facefuse.match` of two files, CPU", cpu(partial(facefuse.match, scans[-1]), some))

    for folder in few, bench.data:
        people, model, gallery = f"{len(people_in(folder))} people", bench.new_path(), bench.new_path()
        cost = bench.fresh("train", "-c", "best", "-i", folder, *FULL_SIZE_ONLY, "--model", model, with_memory=True)
        note = f"{cost.megabytes:,.0f} MB; a file of {model.stat().st_size / 1e6:.1f} MB"
        yield Timing(f"`train -c best` on {people} at full size, empty cache", cost, note=note)
        yield Timing("`match` with that model", cli("match", *scans[:2], "--model", model))
        yield Timing(f"`enroll` of {people}", cli("enroll", "-g", gallery, "-i", folder))
        yield Timing("`enroll` of one more scan", cli("enroll", "-g", gallery, "--subject", "new", _newcomer(bench)))
        yield Timing("`identify` among them", cli("identify", "-g", gallery, scans[0]))
        yield Timing("`Gallery.identify`, once loaded, CPU", cpu(facefuse.Gallery.load(gallery).identify, some))
        cost = bench.fresh("audit", "-i", folder, with_memory=True)
        yield Timing(f"`audit` of {people}, empty cache", cost, note=f"{cost.megabytes:,.0f} MB")

    settings = {"dataset.path": few, "ratios": [100], "output": bench.new_path()}
    yield Timing("`facefuse.train` on 5 people, empty cache", wall(facefuse.train, "best", settings))
    faces = [facefuse.load_face(scan) for scan in scans[:2]]
    yield Timing("`Model.compare` of two faces, CPU", cpu(facefuse.Model.load(model).compare, [faces]))


def _newcomer(bench):
    """A scan of someone who is in no folder of the benchmark."""
    return bench.mesh_file(synthetic_scan(SEED + 1, 0, 0))
