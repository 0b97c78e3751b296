"""Ctrl-C ends a command without a traceback, whenever it comes."""

import subprocess
import sys

import pytest

# Presses Ctrl-C as a module is imported. Some libraries turn that into an error of their own.
PROGRAM = """
import runpy, signal, sys

class Press:
    def find_spec(self, name, *_):
        if name == sys.argv[0]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise RuntimeError("the import failed")

signal.signal(signal.SIGINT, signal.default_int_handler)
del sys.argv[0]
sys.meta_path.insert(0, Press())
runpy.run_module("facefuse", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["click", "facefuse.cli.stages", "numpy"])
def test_ctrl_c_while_the_command_loads(module):
    run = subprocess.run([sys.executable, "-c", PROGRAM, module, "methods"], capture_output=True, text=True)
    assert run.returncode != 0 and run.stderr.strip() in ("", "Aborted!")


def test_ctrl_c_while_a_worker_starts():
    program = """
import multiprocessing, os, signal, time
from facefuse.runtime.workers import Workers

signal.signal(signal.SIGINT, signal.default_int_handler)
with Workers(2) as workers:
    answer = workers.submit(int)
    (worker,) = multiprocessing.active_children()
    while not answer.done():
        os.kill(worker.pid, signal.SIGINT)
        time.sleep(0.01)
    print(answer.result())
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100)
    assert (run.stdout, run.stderr) == ("0\n", "")
