"""Measure time and memory, and show them as the rows of a table."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

_LEAST_CPU_SECONDS = 0.3
_SECONDS_BETWEEN_SAMPLES = 0.25


class Cost(NamedTuple):
    """What one piece of work took."""

    seconds: float
    megabytes: float = 0.0
    output: bytes = b""


class Turns(NamedTuple):
    """The cost of one piece of work in each turn."""

    costs: list[Cost]

    @property
    def seconds(self):
        """The median."""
        return float(np.median([cost.seconds for cost in self.costs]))

    @property
    def megabytes(self):
        """The peak."""
        return max(cost.megabytes for cost in self.costs)

    def over(self, other):
        """How many times as long this took as the other: the median over the turns."""
        ratios = [own.seconds / theirs.seconds for own, theirs in zip(self.costs, other.costs, strict=True)]
        return float(np.median(ratios))


class Goal(NamedTuple):
    """A row of the first table."""

    work: str
    measured: str
    goal: str

    HEADER = "| work | measured | goal |\n| --- | --- | --- |"

    def cells(self):
        """As text."""
        return list(self)


class Timing(NamedTuple):
    """A row of the second table. With a peer, both sides are `Turns`."""

    work: str
    ours: Cost | Turns
    peer: Turns | None = None
    note: str = ""

    HEADER = "| work | facefuse | peer | times faster | note |\n| --- | --: | --: | --: | --- |"

    def cells(self):
        """As text."""
        compared = [duration(self.peer.seconds), f"{self.peer.over(self.ours):.1f}"] if self.peer else ["", ""]
        return [self.work, duration(self.ours.seconds), *compared, self.note]


def duration(seconds):
    """In the unit that suits it."""
    if seconds < 0.001:
        return f"{1000 * seconds:.2f} ms"
    if seconds < 0.1:
        return f"{1000 * seconds:.1f} ms"
    return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"


def cpu(function, items=((),)):
    """The CPU time of a function for each tuple of arguments. Quick work is repeated, and its first call left out."""
    start = time.process_time()
    function(*items[0])
    if (first := time.process_time() - start) > 5 * _LEAST_CPU_SECONDS and len(items) == 1:
        return Cost(first)
    start, calls = time.process_time(), 0
    while time.process_time() - start < _LEAST_CPU_SECONDS:
        for item in items:
            function(*item)
        calls += len(items)
    return Cost((time.process_time() - start) / calls)


def wall(function, *arguments, **options):
    """The time by the clock of one call, which may use other processes."""
    start = time.perf_counter()
    function(*arguments, **options)
    return Cost(time.perf_counter() - start)


def command(*words, env=None, with_memory=False):
    """The cost of a Python command, by the clock. Watching its memory takes a little of a core."""
    os.sync()  # or the last command's files are written out on this one's time
    arguments, start, peak = [sys.executable, *map(str, words)], time.perf_counter(), 0
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=os.environ | (env or {})) as process:
        while process.returncode is None:
            try:
                output, _ = process.communicate(timeout=_SECONDS_BETWEEN_SAMPLES if with_memory else None)
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error, OSError):
                    peak = max(peak, _bytes_in_use(psutil.Process(process.pid)))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return Cost(time.perf_counter() - start, peak / 1e6, output)


def cli(*words, **options):
    """The cost of a facefuse command."""
    return command("-m", "facefuse", "-q", *words, **options)


def _bytes_in_use(root):
    """The processes' summed proportional set sizes; or the peak of any one, which no gap between samples can hide."""
    processes = [root, *root.children(recursive=True)]
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in processes)
    peaks = [1024 * int(kilobytes) for kilobytes in re.findall(r"VmHWM:\s*(\d+)", statuses)]
    return max([sum(each.memory_full_info().pss for each in processes), *peaks])
