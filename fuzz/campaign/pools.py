"""The interface of a worker pool, and the pool of processes on this machine."""

import contextlib
import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Protocol

from ..targets.executor import close_executors

# A second worker on a core helps a pass that waits for I/O. More only take memory, and slow jobs toward their timeout.
MAX_WORKERS_PER_CORE = 2
# The limit of ProcessPoolExecutor on Windows.
MAX_WINDOWS_WORKER_COUNT = 61
# A round keeps its programs until it ends, and frequent garbage collection would traverse them for nothing.
GC_THRESHOLD = 50_000


class Pool(Protocol):
    @property
    def worker_count(self) -> int: ...

    @property
    def prefetch_count(self) -> int:
        """The number of tasks to submit beyond `worker_count`, so that no worker is idle between two tasks."""

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """The future raises BrokenProcessPool if its worker is lost."""

    def run_on_each_host[T](self, function: Callable[..., T], *arguments: Any) -> dict[str, T]:
        """Return the result of each worker whose installation may differ from the others, by worker address."""

    def close(self) -> None: ...


def select_worker_count(requested_count: int | None) -> int:
    """Return the number of local workers for the value of --jobs. Results do not depend on it."""
    core_count = os.process_cpu_count() or 1
    worker_count = min(requested_count or core_count, MAX_WORKERS_PER_CORE * core_count)
    return min(worker_count, MAX_WINDOWS_WORKER_COUNT) if sys.platform == "win32" else worker_count


class LocalPool:
    prefetch_count = 1

    def __init__(self, worker_count: int | None) -> None:
        self.worker_count = select_worker_count(worker_count)
        self._start_workers()

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        try:
            return self._pool.submit(function, *arguments)
        except BrokenProcessPool:
            self.close()
            self._start_workers()
            return self._pool.submit(function, *arguments)

    def run_on_each_host[T](self, function: Callable[..., T], *arguments: Any) -> dict[str, T]:
        try:
            return {"": self.submit(function, *arguments).result()}
        except BrokenProcessPool:
            return {"": self.submit(function, *arguments).result()}

    def close(self) -> None:
        self._stop_sender.send_bytes(b"")
        self._pool.shutdown(cancel_futures=True)

    def _start_workers(self) -> None:
        # A forked worker starts immediately with everything imported, but forking is safe only on Linux and without
        # other threads. An executor left open by `assert_equivalent` has a watchdog thread.
        close_executors(threading.get_ident())
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        stop_receiver, self._stop_sender = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(self.worker_count, context, _initialize_worker, (stop_receiver,))


def _initialize_worker(stop_receiver: Any) -> None:
    """Leave signal handling to the coordinator, and exit when it closes the pool or is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.set_threshold(GC_THRESHOLD)

    def exit_with_coordinator() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        multiprocessing.connection.wait([stop_receiver, parent.sentinel])
        try:
            close_executors()
        finally:
            os._exit(0)

    threading.Thread(target=exit_with_coordinator, daemon=True).start()


@contextlib.contextmanager
def raise_gc_threshold() -> Iterator[None]:
    """Apply GC_THRESHOLD temporarily, in a process that may run other work afterwards."""
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*previous_thresholds)
