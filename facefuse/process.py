"""The process as a whole: its settings, and Ctrl-C."""

import atexit
import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def tune_process() -> None:
    """For a process that is our own: the command, or a worker. A program that imports us keeps its settings."""
    # Tasks run one to a core, and starting BLAS's own threads only slows the imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' objects live to the end. Searching them for garbage would slow a short command by a fifth at its
    # exit, and the first run by 7 % while it compiles.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C here ends in KeyboardInterrupt. A kernel would make it a SystemError, and an import may swallow it."""
    outer = signal.getsignal(signal.SIGINT)
    is_ours = outer is signal.default_int_handler or isinstance(outer, _CtrlC)
    if threading.current_thread() is not threading.main_thread() or not is_ours:
        yield
        return
    handler = outer if isinstance(outer, _CtrlC) else _CtrlC()
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, outer)
        if handler.pressed:
            raise KeyboardInterrupt from None


class _CtrlC:
    pressed = False

    def __call__(self, *_: object) -> None:
        self.pressed = True
        raise KeyboardInterrupt
