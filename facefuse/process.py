"""Settings for a process that is facefuse's own: the command, or a worker. A program that imports us keeps its own."""

import atexit
import gc
import os


def tune_process() -> None:
    # Tasks run one to a core, and starting BLAS's own threads only slows the imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' objects live to the end. Searching them for garbage, as they load and again at exit, would take a
    # third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
