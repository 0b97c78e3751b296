"""The stages of an experiment, its reruns, and what colour adds."""

import shutil
from functools import partial

import numpy as np
import peer

import facefuse
from benchmarks.inputs import FULL_SIZE_ONLY, SEED, people_in
from benchmarks.timing import Timing, cli, command, cpu, wall
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.faces.processing import process_scan


def stages(bench):
    """Each stage, reruns, a second job, the Python API, and a small experiment against the peer."""
    data, output = bench.data, bench.new_path()
    yield Timing("`--help`", command("-m", "facefuse", "--help"))
    yield Timing("`init`", bench.fresh("init", data))
    one, two = bench.turns(*(partial(bench.fresh, "render", "-j", jobs, "-i", data) for jobs in (1, 2)))
    yield Timing("`render` with two jobs, empty cache", two, note=f"{one.over(two):.2f} times as fast as with one job")
    cost = wall(facefuse.run, "paper", {"dataset.path": data, "output": output}, report=False)
    yield Timing("the experiment through `facefuse.run`, empty cache", cost)
    place = "-i", data, "-o", output
    yield Timing("`evaluate` again", cli("evaluate", *place))
    cost = cli("report", *place)
    yield Timing("`report`", cost, note=f"{(output / 'report.html').stat().st_size / 1e6:.1f} MB page")
    yield Timing("`run` again", cli("run", *place))
    for stage in "simplify", "extract", "fuse":
        yield Timing(f"`{stage}` after it", cli(stage, *place))
    yield Timing("`evaluate --method all --ratio 100`", cli("evaluate", "--method", "all", "--ratio", 100, *place))
    shutil.rmtree(output)

    few = bench.ten_people
    ours, theirs = bench.turns(
        partial(bench.fresh, "evaluate", "-i", few), partial(command, peer.__file__, bench.poses(few), few)
    )
    yield Timing(f"`evaluate` on {len(people_in(few))} synthetic people, empty cache", ours, theirs)

    rng = np.random.default_rng(SEED)
    for people in 38, bench.size(400, 20):
        labels = np.repeat(np.arange(people), 6)
        values = (rng.normal(size=(people, 2600))[labels] + rng.normal(size=(len(labels), 2600))).astype(np.float32)
        turns = bench.turns(
            partial(cpu, facefuse.PCALDA().fit, [(values, labels)]),
            partial(cpu, peer.extract, [(values, labels, values[:1])]),
        )
        yield Timing(f"`PCALDA.fit` with its six folds, {people} people, CPU", *turns)


def colour(bench):
    """The preset `rgbd` against `best`, at full size, on synthetic scans with colours."""
    few = bench.ten_people
    scans = [(ScanFile(path),) for path in sorted(few.glob("*/*.ply"))[:5]]

    def features(preset):
        config = load_config(preset)
        return cpu(lambda source: process_scan(source, config.load_options, config.render_options, [100.0]), scans)

    coloured, plain = bench.turns(partial(features, "rgbd"), partial(features, "best"))
    yield Timing("a scan's features in `rgbd`, CPU", coloured, note=f"{coloured.over(plain):.2f} times `best`")
    for folder in few, bench.synthetic(bench.size(38, 6), 10):
        run = partial(bench.fresh, "evaluate", "-i", folder, *FULL_SIZE_ONLY, with_memory=True)
        coloured, plain = bench.turns(partial(run, "-c", "rgbd"), partial(run, "-c", "best"))
        work = f"on {len(people_in(folder))} synthetic people at full size, empty cache"
        yield Timing(f"`evaluate -c best` {work}", plain, note=f"{plain.megabytes:,.0f} MB")
        note = f"{coloured.over(plain):.2f} times `best`; {coloured.megabytes:,.0f} MB"
        yield Timing(f"`evaluate -c rgbd` {work}", coloured, note=note)
