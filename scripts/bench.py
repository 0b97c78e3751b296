"""Time facefuse, beside Open3D and scikit-learn where they can do the same, and print the results as Markdown.

    python scripts/bench.py [--data FOLDER] [--large FOLDER] [--kinect CONFIG] [--turns N] [--tiny] [PART ...]

The first table sets each measurement beside its goal, and the second has all the others. Each row is printed as soon as
it is measured, and a part that fails does not stop the rest. A ratio is the median over turns in which both sides run
one after the other. Memory is the peak over all of a command's processes, on Linux.

Without --data, the scans are synthetic faces with a seed that nothing was tuned on. A FOLDER holds <subject>/<scan>.ply
in millimetres, ten scans a subject, and may hold the true poses in truth.csv; otherwise the peer gets facefuse's poses.
"""

import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).resolve().parent.parent))  # for the writers of scan formats in tests/

import argparse
import tempfile
import time
import traceback

from benchmarks import experiments, geometry, goals, growth, readers, recognition, scores
from benchmarks.inputs import Bench
from benchmarks.timing import Goal, Timing

# By the name that stands for all of a table's parts: its kind of row, and the parts.
TABLES = {
    "goals": (Goal, [goals.whole, goals.geometry, goals.gallery, goals.memory, goals.crowd, goals.compiling]),
    "rest": (
        Timing,
        [
            geometry.meshes,
            geometry.scales,
            readers.readers,
            experiments.stages,
            experiments.colour,
            recognition.recognition,
            scores.scores,
            growth.growth,
        ],
    ),
}


def parse_arguments():
    """The command line's options."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    summaries = {}
    for table, (_, parts) in TABLES.items():
        summaries[table] = "All of these:"
        summaries |= {f"  {part.__name__}": part.__doc__.splitlines()[0] for part in parts}
    listing = "\n".join(f"{name:14}{summary}" for name, summary in summaries.items())
    parser.add_argument("parts", nargs="*", metavar="PART", help=listing)
    parser.add_argument("--data", type=Path, help="a folder of scans")
    parser.add_argument("--large", type=Path, help="for growth: a folder of several hundred people's scans")
    parser.add_argument("--kinect", type=Path, help="for meshes: a config of real depth maps")
    parser.add_argument("--turns", type=int, default=3, help="of each ratio (default: 3)")
    parser.add_argument("--tiny", action="store_true", help="use the smallest inputs, only to see that a part works")
    options = parser.parse_args()
    if unknown := set(options.parts) - {name.strip() for name in summaries}:
        parser.error(f"'{min(unknown)}' is not a part; --help lists them")
    if options.turns < 1:
        parser.error("--turns must be 1 or more")
    for path in options.data, options.large, options.kinect:
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    return options


def run_part(part, bench):
    """Print a part's rows as they come, and return whether it finished."""
    start = time.perf_counter()
    try:
        for row in part(bench):
            print(f"| {' | '.join(row.cells())} |", flush=True)
    except Exception:
        traceback.print_exc()
        print(f"| **The part `{part.__name__}` failed.** |", flush=True)
        return False
    finally:
        print(f"{part.__name__} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return True


def main():
    """Run the parts that the command line names, or all."""
    options, failed = parse_arguments(), []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options)
        bench.warm_up()
        for table, (kind, parts) in TABLES.items():
            chosen = [part for part in parts if not options.parts or {table, part.__name__} & set(options.parts)]
            if chosen:
                print(kind.HEADER, flush=True)
                failed += [part.__name__ for part in chosen if not run_part(part, bench)]
                print()
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
