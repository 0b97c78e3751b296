import os
import signal
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from facefuse.errors import FacefuseError
from facefuse.runtime.workers import Workers, run_task
from tests.support import start


def test_this_process_is_one_of_the_jobs():
    with Workers(2) as workers:
        processes = dict(workers.map("", [os.getpid] * 30, 30))
    assert sorted(processes) == list(range(30))
    assert len(set(processes.values())) == 2 and os.getpid() in processes.values()


def test_tasks_are_drawn_only_a_few_ahead():
    drawn = []

    def tasks():
        for number in range(200):
            drawn.append(number)
            yield partial(pow, number, 2)

    with Workers(3) as workers:
        for finished, (index, square) in enumerate(workers.map("", tasks(), 200)):
            assert square == index**2 and len(drawn) - finished <= 32


def test_a_worker_that_dies_gives_a_message():
    ours = os.getpid()
    with Workers(2) as workers, pytest.raises(FacefuseError, match="fewer jobs"):
        list(workers.map("", [lambda: os.getpid() == ours or os._exit(1)] * 10, 10))


def test_workers_that_started_early_add_nothing_to_a_refusal():
    run = start("evaluate", "-j", 3, "-i", "nowhere", stderr=subprocess.PIPE)
    (line,) = run.communicate(timeout=60)[1].splitlines()
    assert "nowhere does not exist" in line and run.returncode == 1


@pytest.mark.parametrize("disguise", [None, SystemError])
def test_ctrl_c_gets_through_a_task_that_hides_it(disguise):
    def task():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        if disguise:
            raise disguise

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_task(task)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
