"""What several test files use."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from facefuse.cli import main
from facefuse.io.scans import read_scan

ROOT = Path(__file__).parent.parent
SMALL = ("--set", "protocol.train=4", "--set", "protocol.repeats=2", "--set", "ratios=[100]")


def invoke(*words):
    return CliRunner().invoke(main, ["-j", "1", *map(str, words)], catch_exceptions=False)


def cli(*words):
    result = invoke(*words)
    assert result.exit_code == 0, result.output
    return result


def refusal(*words):
    """The message of a call that must fail."""
    result = invoke(*words)
    assert result.exit_code != 0, result.output
    assert "Traceback" not in result.output
    return result.stderr


def json_lines(*words):
    return [json.loads(line) for line in cli(*words, "--json").stdout.splitlines()]


def start(*words, **options):
    return subprocess.Popen([sys.executable, "-m", "facefuse", *map(str, words)], text=True, **options)


def results(folder="runs/paper", missing=0):
    table = pd.read_csv(Path(folder, "results.csv"))
    return table[table["missing"] == missing].set_index("method")


def read(name, data, **options):
    return read_scan(io.BytesIO(data.encode() if isinstance(data, str) else data), name, **options)


def classes(people=10, each=8, widths=(30, 20, 12), spread=(0.8, 0.6, 0.5), seed=0):
    """Feature sets in which people differ by `spread` times the noise, and their labels."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(people), each)
    sets = [
        size * rng.normal(size=(people, width))[labels] + rng.normal(size=(len(labels), width))
        for width, size in zip(widths, spread, strict=True)
    ]
    return sets, labels


def write_tables(sets, labels, settings="", **columns):
    """A CSV file a set, named a, b, …, and a facefuse.yaml for them."""
    names = "abcdefgh"[: len(sets)]
    for name, values in zip(names, sets, strict=True):
        ids = {"scan": [f"x{index}" for index in range(len(labels))], "subject": [f"p{label}" for label in labels]}
        pd.DataFrame(values).add_prefix("f").assign(**ids, **columns).to_csv(f"{name}.csv", index=False)
    features = ", ".join(f"{name}: {name}.csv" for name in names)
    Path("facefuse.yaml").write_text(
        f"dataset: {{features: {{{features}}}}}\noutput: runs/paper\nprotocol.repeats: 2\n{settings}"
    )


def edge_uses(triangles):
    edges = np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1)
    return np.unique(edges, axis=0, return_counts=True)
