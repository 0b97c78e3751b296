"""The measurements that have a goal."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import peer

import facefuse
from benchmarks.geometry import geometry_turns, posed, posed_scans
from benchmarks.inputs import SEED, people_in
from benchmarks.timing import Goal, cli, command, cpu, duration
from facefuse.geometry.simplification.engines import simplify


def whole(bench):
    """`run` and `evaluate` against the peer, with an empty cache."""
    data, output = bench.data, bench.new_path()
    theirs, ran, evaluated = bench.turns(
        partial(command, peer.__file__, bench.poses(data), data, with_memory=True),
        partial(bench.fresh, "run", "-i", data, with_memory=True),
        lambda: cli("evaluate", "-i", data, "-o", output / bench.new_path().name, with_memory=True),
    )
    results = pd.read_csv(next(output.glob("*/results.csv"))).query("ratio == 100 and missing == 0").set_index("method")
    their_rates = json.loads(theirs.costs[0].output)
    quality = ", ".join(
        f"`{name}` {100 * results.accuracy[name]:.1f} / {100 * results.eer[name]:.2f} against "
        f"{100 * their_rates[name][0]:.1f} / {100 * their_rates[name][1]:.2f}"
        for name in ("ri", "dt")
    )
    people = f"{len(people_in(data))} {'people' if bench.options.data else 'synthetic people'}"
    yield Goal(f"`run`, report included, on {people}", _lead(ran, theirs), "8 times")
    yield Goal("`evaluate` on the same", f"{_lead(evaluated, theirs)}; accuracy / EER in %: {quality}", "10 times")


def geometry(bench):
    """The CPU time of one scan's geometry against the peer, which is handed the pose."""
    small = simplify(bench.face, [100 * 5000 / len(bench.face.triangles)])[0]
    for work, scans, goal in (
        ("Geometry of a dense scan" if bench.options.data else "Geometry of a scan", posed_scans(bench), "15 times"),
        ("Geometry of a 5,000-triangle mesh", [posed(bench.mesh_file(small))], "6 times"),
        ("Geometry of a depth map", [posed(bench.depth_map)], "6 times"),
    ):
        yield Goal(work, _lead(*geometry_turns(bench, scans)), goal)


def gallery(bench):
    """`identify` against `inspect`, and the rate at which templates are scored.

    The galleries are filled with copies of a few people's templates, which cost the same to read and to score.
    """
    few, scan = bench.new_path(), bench.scans[0]
    cli("enroll", "-g", few, "-i", bench.first_people(bench.data, 3))
    enrolled = facefuse.Gallery.load(few)
    for people, scans_each in (bench.size(380, 10), 10), (bench.size(10_000, 100), 1):
        numbers, path = np.arange(people * scans_each), bench.new_path()
        copies = enrolled.scans.among(numbers % len(enrolled.scans.subjects))
        copies = replace(copies, subjects=[f"p{number // scans_each:05d}" for number in numbers])
        replace(enrolled, scans=copies, source_digest=None).save(path)
        cli("identify", "-g", path, scan)  # compiles the kernels for this kind of gallery
        identified, inspected = bench.turns(partial(cli, "identify", "-g", path, scan), partial(cli, "inspect", scan))
        yield Goal(
            f"`identify` in a gallery of {people:,} people and {len(numbers):,} scans, whole command",
            f"{identified.over(inspected):.2f} times `inspect` ({duration(identified.seconds)})",
            "1.5 times `inspect`",
        )
    recognizer, rates = enrolled.model.recognizer, []
    templates = recognizer.system.enrol(copies.templates, numbers, people)
    for probes in 1, 100:
        (scored,) = bench.turns(
            partial(cpu, recognizer.scores, [(templates, copies.templates.among(numbers[:probes]))])
        )
        rates.append(f"{probes * people / scored.seconds / 1e6:.1f} million")
    yield Goal(
        "Scoring templates with the built-in model, one core",
        f"{rates[0]} comparisons a second for one probe; {rates[1]} for 100",
        "a million a second",
    )


def memory(bench):
    """The memory of `evaluate` on 2,000 people's feature tables, with all pairs and with listed ones."""
    people, pairs = bench.size(2000, 40), bench.size(6000, 100)
    two_splits = partial(bench.tables, scans_each=8, settings="protocol.repeats: 2")
    for config in two_splits(20), _listed_pairs(bench, 20, 100):
        bench.fresh("evaluate", "-c", config)  # compiling takes memory too
    yield Goal(f"`evaluate` on {people:,} people's feature tables", _peak(bench, two_splits(people)), "under 1 GB")
    config = _listed_pairs(bench, people, pairs)
    yield Goal(f"{pairs:,} listed pairs among {people:,} people", _peak(bench, config), "under 400 MB")


def crowd(bench):
    """The same for all pairs of 10,000 people, in one split. It takes minutes, and gigabytes of disk."""
    people = bench.size(10_000, 50)
    config = bench.tables(people, 4, settings="protocol: {train: 3, repeats: 1}")
    yield Goal(f"`evaluate` on {people:,} people's feature tables", _peak(bench, config), "under 3 GB")


def compiling(bench):
    """How much longer the first `run -c quick` takes than the second."""
    pauses = []
    for _ in range(bench.options.turns):
        env = {"NUMBA_CACHE_DIR": str(bench.new_path())}
        first, second = (bench.fresh("run", "-c", "quick", env=env) for _ in range(2))
        pauses.append(first.seconds - second.seconds)
    yield Goal("The first run's compile pause", duration(np.median(pauses)), "7.5 s")


def _lead(ours, theirs):
    costs = f"{duration(ours.seconds)} against {duration(theirs.seconds)}"
    if ours.megabytes:
        costs += f", {ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}"
    return f"{theirs.over(ours):.1f} times the peer ({costs})"


def _peak(bench, config):
    cost = bench.fresh("evaluate", "-c", config, with_memory=True)
    return f"{cost.megabytes:,.0f} MB, in {duration(cost.seconds)}"


def _listed_pairs(bench, people, pairs):
    """The config of tables with a list of pairs, of which half are genuine. A person's first scan is the reference."""
    rng = np.random.default_rng(SEED)
    probes = rng.choice(np.flatnonzero(np.arange(8 * people) % 8), pairs, replace=False)
    claimed = (probes // 8 + np.arange(pairs) % 2 * rng.integers(1, people, pairs)) % people
    config = bench.tables(people, 8, settings="protocol.pairs: pairs.csv")
    listed = pd.DataFrame({"probe": probes, "gallery": 8 * claimed}).map("x{}".format)
    listed.to_csv(config.with_name("pairs.csv"), index=False)
    return config
