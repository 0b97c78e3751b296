"""How time and memory grow when the job has ten times as much of one thing."""

from functools import partial

from benchmarks.inputs import people_in
from benchmarks.scores import two_runs
from benchmarks.timing import Timing, cli


def growth(bench):
    """Ten times the people, the scans, the feature sets and the scores. With `--large`, of real files too."""
    fresh, people = partial(bench.fresh, with_memory=True), bench.size(38, 6)
    usual, many_people = bench.tables(people, 10), bench.tables(10 * people, 10)
    for more, config in {
        f"{10 * people} people, which is 100 times the comparisons": many_people,
        "100 scans a person": bench.tables(people, 100, settings="protocol.train: 60"),
        "30 feature sets": bench.tables(people, 10, sets=30),
    }.items():
        yield _grown(bench, f"`run` on tables of {more}", partial(fresh, "run", "-c"), [usual], [config])
    runs = two_runs(bench, usual), two_runs(bench, many_people)
    yield _grown(bench, f"`compare` of two runs on {10 * people} people", partial(fresh, "compare"), *runs)

    size = bench.size(1_000_000, 1000)
    files = ([bench.labelled_scores(each)[0]] for each in (size, 10 * size))
    yield _grown(bench, f"`metrics` on {10 * size:,} scores", partial(cli, "metrics", with_memory=True), *files)
    sizes = bench.size((100, 316), (10, 32))
    files = [[bench.scores_with_ids(each, seed) for seed in range(2)] for each in sizes]
    pair = f"two files of {10 * sizes[1] ** 2:,} scores with ids"
    yield _grown(bench, f"`metrics` on {pair}", partial(cli, "metrics", with_memory=True), *files)
    yield _grown(bench, f"`fuse-scores` on {pair}", partial(fresh, "fuse-scores"), *files)

    folder = bench.options.large or bench.data
    count = len(people_in(folder))
    tenth = bench.first_people(folder, max(round(count / 10), 2))
    for name in ("run", "audit") if bench.options.large else ("render",):
        yield _grown(bench, f"`{name}` on the scans of {count} people", partial(fresh, name, "-i"), [tenth], [folder])


def _grown(bench, work, measure, small, large):
    """`small` and `large` are the last words of the command, for a tenth of the job and for all of it."""
    tenth, whole = bench.turns(partial(measure, *small), partial(measure, *large))
    note = f"{whole.over(tenth):.1f} times a tenth of them; {whole.megabytes:,.0f} MB against {tenth.megabytes:,.0f}"
    return Timing(work, whole, note=note)
