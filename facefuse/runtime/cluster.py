"""The same tasks on an existing Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from functools import cache
from typing import Any, TypeVar

import facefuse
from facefuse.errors import FacefuseError
from facefuse.extras import import_extra
from facefuse.runtime.workers import Progress, Workers, no_progress
from facefuse.versions import source_files, source_hash

T = TypeVar("T")
_CONNECT_SECONDS, _NO_WORKERS_SECONDS = 4, 30


class Cluster(Workers):
    """The workers of a running Dask scheduler. They need this version of facefuse, but no shared disk."""

    remote = True

    def __init__(self, address: str, progress: Progress = no_progress) -> None:
        distributed = import_extra("dask", "distributed")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address, self._last_seen = address, time.monotonic()
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FacefuseError(
                f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', and check the address."
            ) from error
        try:
            self._client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            self._client.run(_version_guard(), int)
        except TimeoutError as error:
            self._client.close()
            raise FacefuseError(
                f"The scheduler at {address} has no workers. Start some with 'dask worker {address}'."
            ) from error
        except RuntimeError as error:
            self._client.close()
            raise FacefuseError(str(error)) from error
        super().__init__(sum(self._client.nthreads().values()), progress)
        self._failures = RuntimeError, CancelledError, distributed.KilledWorker
        self._remote = self._client.get_executor(pure=False)

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def submit(self, task: Callable[[], T]) -> Future[T]:
        """Start one task on the cluster."""
        return self._remote.submit(_version_guard(), task)

    def map(self, *arguments: Any, **options: Any) -> Iterator[tuple[int, Any]]:
        """As `Workers.map`, with a failure of the cluster put into words."""
        try:
            yield from super().map(*arguments, **options)
        except self._failures as error:
            raise FacefuseError(f"The cluster at {self._address} failed: {error}") from error

    def check(self) -> None:
        """Stop waiting if the scheduler, or the last of its workers, has gone."""
        if self._client.status != "running":
            raise FacefuseError(f"The scheduler at {self._address} has gone. Run again; finished work is kept.")
        if self._client.nthreads():
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > _NO_WORKERS_SECONDS:
            raise FacefuseError(
                f"The scheduler at {self._address} has lost all its workers. Run again; finished work is kept."
            )


@cache
def installed_version() -> str:
    """The release and a hash of its source, which every worker must share with the command."""
    return f"{facefuse.__version__} ({source_hash(source_files(''))[:8]})"


def _version_guard() -> Callable[[Callable[[], Any]], Any]:
    """A function that runs a task only on our version. It travels by value, so any worker can run it."""
    ours = installed_version()

    def guarded(task: Callable[[], Any]) -> Any:
        try:
            from facefuse.runtime.cluster import installed_version
            from facefuse.runtime.workers import run_task

            theirs = installed_version()
        except ImportError:
            theirs = "in another version or not at all"
        if theirs != ours:
            raise RuntimeError(
                f"A Dask worker has facefuse {theirs}, but this is {ours}. Install the same version on every worker."
            )
        return run_task(task)

    return guarded
