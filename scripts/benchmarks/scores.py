"""The commands that read scores and finished runs."""

from functools import partial

from sklearn.metrics import roc_curve

import facefuse
from benchmarks.timing import Timing, cli, command, cpu

_PEER_METRICS = """
import sys, numpy as np, pandas as pd
from sklearn.metrics import roc_curve
label, score = pd.read_csv(sys.argv[1], sep=" ", header=None).to_numpy().T
fmr, hits, _ = roc_curve(label > 0, score)
print(fmr[np.abs(fmr + hits - 1).argmin()])
"""


def scores(bench):
    """`metrics` against pandas and scikit-learn, which give only the EER; `fuse-scores`; and `compare`."""
    for size in 10_000, bench.size(10_000_000, 20_000):
        path, labels, values = bench.labelled_scores(size)
        ours, theirs = bench.turns(
            partial(cli, "metrics", path, with_memory=True),
            partial(command, "-c", _PEER_METRICS, path, with_memory=True),
        )
        note = f"{ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}" if size > 1e6 else ""
        yield Timing(f"`metrics` on {size:,} scores", ours, theirs, note)
        turns = bench.turns(
            partial(cpu, facefuse.equal_error_rate, [(labels, values)]), partial(cpu, roc_curve, [(labels > 0, values)])
        )
        yield Timing(f"`equal_error_rate` on {size:,} scores, CPU", *turns)

    people, fuser = bench.size(100, 10), bench.new_path()
    files, size = [bench.scores_with_ids(people, seed) for seed in range(2)], f"{10 * people**2:,} scores"
    yield Timing(f"`metrics` on two files of {size}, paired", cli("metrics", *files))
    yield Timing("`fuse-scores --save` on them", bench.fresh("fuse-scores", *files, "--save", fuser))
    yield Timing("`fuse-scores --model` on them", bench.fresh("fuse-scores", *files, "--model", fuser))

    for kept in "first", "all":
        runs = two_runs(bench, bench.tables(bench.size(38, 8), 10, settings=f"scores: {kept}"))
        yield Timing(f"`compare` of two runs of 12 methods, with `scores: {kept}`", bench.fresh("compare", *runs))


def two_runs(bench, config):
    """The folders of two runs that differ in one setting."""
    runs = bench.new_path(), bench.new_path()
    for run, components in zip(runs, (5, 100), strict=True):
        cli("evaluate", "-c", config, "--set", f"extract.components={components}", "-o", run)
    return runs
