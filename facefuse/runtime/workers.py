"""Where tasks run: in this process, on this machine's cores, or on a Dask cluster."""

import importlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from itertools import islice
from multiprocessing import resource_tracker
from typing import Self, TypeVar

import loky
from threadpoolctl import ThreadpoolController

from facefuse.errors import FacefuseError
from facefuse.process import interruptible, tune_process

T = TypeVar("T")
# Given a label and a total, a context that yields the function to call after each step.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
_QUEUE, _BATCH = 3, 4  # the most batches in flight for a worker, and tasks in a batch
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Or loky takes the arrays of a large split for a leak, and restarts the worker with a warning.
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e12"


@contextmanager
def no_progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A `Progress` that shows nothing."""
    yield lambda: None


class Workers:
    """Each task gets one BLAS thread, which keeps the cores from fighting and the numbers the same for any `jobs`."""

    remote = False

    def __init__(self, jobs: int | None = None, progress: Progress = no_progress) -> None:
        self.jobs, self.progress = jobs or loky.cpu_count(), progress
        self.jobs_were_chosen = jobs is not None
        self._executor: Executor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            self._executor = None
            # loky does not wait for this thread. Cut off at exit, it leaves a warning of a leak that is none.
            for thread in threading.enumerate():
                if thread.name == "QueueFeederThread":
                    thread.join(0.5)

    def start(self, modules: Sequence[str]) -> None:
        """Have the local workers start now and import these modules, and not wait for their first task."""
        if not self.remote:
            for _ in range(self.jobs - 1):
                self.submit(partial(_import_all, modules))

    def map(
        self, label: str, tasks: Iterable[Callable[[], T]], total: int, worth_spreading: int = 2
    ) -> Iterator[tuple[int, T]]:
        """Each task's position and result, as they finish. Tasks are drawn only a few ahead of the workers.

        Fewer than `worth_spreading` tasks would be done before a worker had started, so they run here.
        """
        if not total:
            return
        alone = not self.remote and (self.jobs == 1 or total < worth_spreading)
        # Many tasks travel a few at a time, which spares messages. On a cluster they carry whole scans, and go singly.
        size = 1 if alone or self.remote else min(max(total // (16 * self.jobs), 1), _BATCH)
        batches = _in_batches(tasks, size)
        finished = map(run_task, batches) if alone else self._spread(batches, math.ceil(total / size))
        with self.progress(label, total) as advance:
            for results in finished:
                for result in results:
                    yield result
                    advance()

    def submit(self, task: Callable[[], T]) -> Future[T]:
        """Start one task in a worker process."""
        if self._executor is None:
            self._executor = loky.ProcessPoolExecutor(
                self.jobs - 1, initializer=_start_worker, initargs=(os.getpid(),), env=_ENVIRONMENT
            )
            with _ctrl_c_held_back():  # the first task starts the processes
                return self._executor.submit(run_task, task)
        return self._executor.submit(run_task, task)

    def check(self) -> None:
        """Called whenever no task has finished for a while."""

    def _spread(self, tasks: Iterable[Callable[[], T]], total: int) -> Iterator[T]:
        """This process is one of the jobs. It has its libraries loaded, and takes a task when the rest have enough."""
        running: set[Future[T]] = set()
        others = self.jobs if self.remote else self.jobs - 1
        # With a cluster every task is sent away, so there must be room for the next.
        most_running = _QUEUE * others - 1 if self.remote else _QUEUE * others

        def finished(leaving: int) -> Iterator[T]:
            """The results that are in, and more until no more than so many tasks are running."""
            while (done := [future for future in running if future.done()]) or len(running) > leaving:
                running.difference_update(done)
                yield from (future.result() for future in done)
                if not done and not wait(running, timeout=2, return_when=FIRST_COMPLETED).done:
                    self.check()

        try:
            for index, task in enumerate(tasks):
                yield from finished(most_running)
                # Near the end, a task in a queue would wait while this process had nothing to do.
                if self.remote or len(running) < others * min(_QUEUE, math.ceil((total - index) / self.jobs)):
                    running.add(self.submit(task))
                else:
                    yield run_task(task)
            yield from finished(0)
        except BrokenExecutor as error:
            raise FacefuseError(
                "A worker process died, most likely for lack of memory. Run again with fewer jobs (-j); "
                "finished work is kept."
            ) from error


def run_task(task: Callable[[], T]) -> T:
    """Run a task here as a worker would, with one BLAS thread, so that it gives the same numbers."""
    with interruptible(), _blas().limit(limits=1):
        return task()


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes that start here inherit the mask. Until its Python has loaded, Ctrl-C would give each a traceback."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _in_batches(tasks: Iterable[Callable[[], T]], size: int) -> Iterator[Callable[[], list[tuple[int, T]]]]:
    numbered = enumerate(tasks)
    while batch := list(islice(numbered, size)):
        yield partial(_run_batch, batch)


def _run_batch(tasks: list[tuple[int, Callable[[], T]]]) -> list[tuple[int, T]]:
    return [(position, task()) for position, task in tasks]


def _import_all(modules: Iterable[str]) -> None:
    for name in modules:
        importlib.import_module(name)


@cache
def _blas() -> ThreadpoolController:
    # SciPy has a BLAS of its own. Unless that will start with one thread, it must be loaded now to be limited.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        importlib.import_module("scipy.linalg")
    return ThreadpoolController()


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
