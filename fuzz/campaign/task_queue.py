"""Submits tasks to a worker pool, and retries those whose worker was lost."""

import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

from ..programs.errors import UsageError
from .budget import Clock
from .pools import Pool

POLL_INTERVAL_SECONDS = 0.1
# A task that loses its worker this many times is assumed to be the cause.
MAX_TASK_ATTEMPTS = 5


@dataclass(frozen=True)
class Task[T]:
    function: Callable[..., T]
    arguments: tuple[Any, ...]
    on_result: Callable[[T], object]
    # Returns the result to continue with if the task fails because of a defect in fusefuzz.
    get_fallback_result: Callable[[], T]


@dataclass(frozen=True)
class _Attempt:
    task: Task[Any]
    number: int
    start_time: float


class TaskQueue:
    def __init__(self, pool: Pool, clock: Clock = time.time) -> None:
        self._pool, self._clock = pool, clock
        self._attempts: dict[Future[Any], _Attempt] = {}
        self._consecutive_abandoned_count = 0
        # From submission to collection.
        self.longest_task_seconds = 0.0

    @property
    def worker_count(self) -> int:
        return self._pool.worker_count

    @property
    def is_empty(self) -> bool:
        return not self._attempts

    @property
    def has_capacity(self) -> bool:
        return len(self._attempts) < self._capacity

    @property
    def _capacity(self) -> int:
        return self._pool.worker_count + self._pool.prefetch_count

    def submit(self, task: Task[Any], attempt_number: int = 1) -> None:
        attempt = _Attempt(task, attempt_number, self._clock())
        self._attempts[self._pool.submit(task.function, *task.arguments)] = attempt

    def collect_results(self) -> None:
        """Wait up to POLL_INTERVAL_SECONDS for a task to finish, and call `on_result` of each finished task."""
        for future in wait(self._attempts, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            attempt = self._attempts.pop(future)
            self.longest_task_seconds = max(self.longest_task_seconds, self._clock() - attempt.start_time)
            try:
                result = future.result()
            except BrokenProcessPool, CancelledError:
                self._retry(attempt)
            except UsageError, OSError:
                raise
            except Exception:
                _abandon_task(attempt.task, traceback.format_exc())
            else:
                self._consecutive_abandoned_count = 0
                attempt.task.on_result(result)

    def _retry(self, attempt: _Attempt) -> None:
        if attempt.number < MAX_TASK_ATTEMPTS:
            self.submit(attempt.task, attempt.number + 1)
            return
        self._consecutive_abandoned_count += 1
        # A task that kills its worker also fails the tasks that were submitted with it, but no others.
        if self._consecutive_abandoned_count > self._capacity:
            raise UsageError(
                f"{self._consecutive_abandoned_count} consecutive tasks each lost their worker process "
                f"{MAX_TASK_ATTEMPTS} times. Check available memory and the --scheduler connection."
            )
        function_name = attempt.task.function.__name__
        _abandon_task(attempt.task, f"The worker process exited in all {MAX_TASK_ATTEMPTS} calls of {function_name}.")


def _abandon_task(task: Task[Any], cause: str) -> None:
    """Warn and continue, so that one unusual program does not end a long campaign."""
    warnings.warn(f"internal error in fusefuzz; please report it:\n{cause}", stacklevel=1)
    task.on_result(task.get_fallback_result())
