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
