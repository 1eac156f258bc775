"""A worker pool on a Dask cluster, whose workers may join and leave at any time."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

from ..programs.errors import UsageError
from .pools import raise_gc_threshold

CONNECT_TIMEOUT_SECONDS = 10
# The workers of a newly started cluster take some time to join, and then to import the target.
WORKER_JOIN_TIMEOUT_SECONDS = 60
WORKER_STARTUP_TIMEOUT_SECONDS = 180
# The scheduler is asked for its workers at most this often.
WORKER_REFRESH_INTERVAL_SECONDS = 0.5


class DaskPool:
    def __init__(self, address: str, time_limit_seconds: float | None = None) -> None:
        """Wait for the first worker, but not longer than the campaign's `time_limit_seconds`."""
        try:
            import distributed
        except ImportError:
            raise UsageError('--scheduler requires Dask. Install it with: pip install "fusefuzz[dask]"') from None
        # Dask logs tracebacks when it loses the scheduler, which is reported here as a UsageError.
        for logger_name in ("distributed", "distributed.client"):
            logging.getLogger(logger_name).setLevel(logging.CRITICAL + 1)
        self._address = address
        self._worker_loss_errors = (distributed.KilledWorker, distributed.client.FutureCancelledError)
        try:
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot connect to the Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        self._thread_counts: dict[str, int] = {}
        self._refresh_time, self._last_worker_time = -math.inf, time.monotonic()
        try:
            while not self._refresh_workers(min(WORKER_JOIN_TIMEOUT_SECONDS, time_limit_seconds or math.inf)):
                time.sleep(WORKER_REFRESH_INTERVAL_SECONDS)
        except UsageError:
            self.close()
            raise

    @property
    def worker_count(self) -> int:
        """At least 1, so that tasks stay queued while a lost worker is replaced."""
        return max(self._refresh_workers(WORKER_JOIN_TIMEOUT_SECONDS), 1)

    @property
    def prefetch_count(self) -> int:
        """Dask assigns a task to a worker on submission, so each worker needs a prefetched task of its own."""
        return self.worker_count

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        with self._convert_connection_errors():
            remote_future = self._executor.submit(_OpaqueCall(function, arguments))
        remote_future.add_done_callback(partial(self._forward_result, future))
        return future

    def run_on_each_host[T](self, function: Callable[..., T], *arguments: Any) -> dict[str, T]:
        call = _OpaqueCall(function, arguments)
        with self._convert_connection_errors():
            futures = {
                worker_address: self._client.submit(call, workers=[worker_address], pure=False)
                for worker_address in self._thread_counts
            }
        try:
            return {
                worker_address: future.result(timeout=WORKER_STARTUP_TIMEOUT_SECONDS)
                for worker_address, future in futures.items()
            }
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"A Dask worker cannot run fusefuzz. Check that it has the same version installed. {error}"
            ) from None

    def close(self) -> None:
        # Cancelling the remaining tasks fails if the scheduler is gone.
        with contextlib.suppress(UsageError), self._convert_connection_errors():
            self._executor.shutdown(wait=False)
        self._client.close()

    def _refresh_workers(self, timeout_seconds: float) -> int:
        """Return the number of worker threads. Raise UsageError if it has been 0 for `timeout_seconds`."""
        if time.monotonic() - self._refresh_time >= WORKER_REFRESH_INTERVAL_SECONDS:
            with self._convert_connection_errors():
                self._thread_counts = self._client.nthreads()
            self._refresh_time = time.monotonic()
        if self._thread_counts:
            self._last_worker_time = time.monotonic()
        elif time.monotonic() - self._last_worker_time >= timeout_seconds:
            raise UsageError(f"The Dask scheduler at {self._address} has no workers, after {timeout_seconds:g} s.")
        return sum(self._thread_counts.values())

    def _forward_result[T](self, future: Future[T], remote_future: Future[T]) -> None:
        if remote_future.cancelled() or isinstance(remote_future.exception(), self._worker_loss_errors):
            future.set_exception(BrokenProcessPool())
        elif error := remote_future.exception():
            future.set_exception(error)
        else:
            future.set_result(remote_future.result())

    @contextlib.contextmanager
    def _convert_connection_errors(self) -> Iterator[None]:
        """Dask raises several unrelated types once its scheduler is gone, and then its status tells the cause."""
        message = f"The connection to the Dask scheduler at {self._address} was lost."
        if self._client.status != "running":
            raise UsageError(message)
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise UsageError(message) from None
            raise


class _OpaqueCall:
    """Hides the arguments from Dask, which would otherwise search them for nested tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self) -> Any:
        with raise_gc_threshold():
            return self._function(*self._arguments)
