"""Runs batches of jobs in a server process. A crash or a hang affects only the job that caused it."""

import atexit
import contextlib
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..programs.errors import UsageError, create_unknown_name_error
from ..records.reasons import Symptom
from .call_history import CallHistory
from .jobs import PROVIDER_MEMORY_BYTES, ExecutionLimits, ExecutionResult, FusedJob, Job
from .process import STARTUP_TIMEOUT_SECONDS, ExitCause, ProcessExitedError, ReplyLimits, ServerProcess
from .target import Target, TargetInfo
from .timeouts import TimeoutPolicy

# The server buffers replies for this long, because waking the client costs as much as running a small program.
FLUSH_INTERVAL_SECONDS = 0.03
# Per thread. Each executor owns a process, and a test suite may use hundreds of different passes.
MAX_CACHED_EXECUTORS = 2
# A provider keeps every kernel that it has compiled. Past this, its process is replaced, so that a later program
# does not reach the memory limit.
MAX_PROVIDER_CACHE_BYTES = 1 << 30


class DeadlineExceededError(Exception):
    """`ExecutionLimits.deadline` has passed. `results` belong to the leading jobs that finished in time."""

    def __init__(self, results: Sequence[ExecutionResult] = ()) -> None:
        self.results = results


class Executor:
    """The client of one server process. Between requests it retains only what it has measured about the target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._process = ServerProcess(target)
        self._timeouts, self._history = TimeoutPolicy(target), CallHistory()
        # The memory of the server between jobs, if it retains sessions. It does not count against the limit of a job.
        self._retained_bytes = 0

    @cached_property
    def target_info(self) -> TargetInfo:
        return self._request_target_info()

    @property
    def enabled_passes(self) -> list[str]:
        return self.target.select_enabled_passes(self.target_info.passes)

    def validate_target(self) -> None:
        """Raise UsageError if the target cannot be loaded, or if `Target.disable` names an unknown pass."""
        assert self.target_info

    def estimate_job_count(self, seconds: float) -> int:
        """Return how many jobs fit in `seconds` if each takes as long as the longest recent job."""
        return max(int(seconds / max(self._timeouts.longest_recent_seconds, FLUSH_INTERVAL_SECONDS)), 1)

    def run_jobs(self, jobs: Sequence[Job], limits: ExecutionLimits) -> list[ExecutionResult]:
        """Return one result for each job, or raise DeadlineExceededError."""
        results: list[ExecutionResult] = []
        flush_interval_seconds = FLUSH_INTERVAL_SECONDS
        while len(results) < len(jobs):
            has_hung = results and results[-1].error == Symptom.HANG and isinstance(jobs[len(results) - 1], FusedJob)
            if time.time() >= limits.deadline or (has_hung and limits.stop_after_hang):
                raise DeadlineExceededError(results)
            try:
                for result in self._generate_results(jobs[len(results) :], limits, flush_interval_seconds):
                    results.append(result)
            except ProcessExitedError as error:
                job = jobs[len(results)]
                if error.cause is ExitCause.DEADLINE:
                    continue
                if isinstance(job, FusedJob) or not flush_interval_seconds:
                    with contextlib.suppress(DeadlineExceededError):
                        results.append(self._retry_job(job, limits, error))
                # Buffered replies may be lost. Without buffering, the first missing reply identifies the job.
                flush_interval_seconds = 0.0
        return results

    def restart(self) -> None:
        """Continue in a new process, with the full timeout."""
        self._process.restart()
        self._timeouts.restore_full_timeout()

    def close(self) -> None:
        self._process.close()

    def _retry_job(self, job: Job, limits: ExecutionLimits, error: ProcessExitedError) -> ExecutionResult:
        """Run `job`, during which the process exited with `error`, as the first job of a new process."""
        is_fused, is_hang = isinstance(job, FusedJob), error.cause is ExitCause.TIMEOUT
        is_provisional = is_hang and self._timeouts.is_shortened(limits)
        failure = ExecutionResult(error=error.symptom, message=str(error), is_provisional=is_provisional)
        if is_fused:
            failure = replace(failure, preceding_models=self._history.get_models())
        if is_fused and is_hang:
            self._timeouts.record_hang()
        # Only the fused side is under test, and a process that was killed from outside says nothing about it.
        is_evidence = is_fused and error.cause is not ExitCause.EXTERNAL_SIGNAL
        try:
            (result,) = self._generate_results([job], limits)
        except ProcessExitedError as retry_error:
            if retry_error.cause is not ExitCause.DEADLINE:
                return failure if is_evidence else replace(failure, error=retry_error.symptom, message=str(retry_error))
            if is_evidence:
                return failure
            raise DeadlineExceededError from None
        return replace(failure, is_intermittent=True) if is_evidence and not is_provisional else result

    def _request_target_info(self) -> TargetInfo:
        try:
            self._send_batch([{"kind": "describe"}], math.inf)
            reply = self._process.receive_reply(ReplyLimits(STARTUP_TIMEOUT_SECONDS))
        except ProcessExitedError as error:
            reply = {"error": Symptom.CRASH, "message": str(error)}
        if "error" in reply:
            raise UsageError(f"The target {self.target.name} failed to list its passes: {reply['message']}")
        for name in self.target.disable:
            if name not in reply["passes"]:
                raise create_unknown_name_error("pass", name, reply["passes"])
        del reply["seconds"]
        return TargetInfo(**reply)

    def _create_message(self, job: Job, limits: ExecutionLimits) -> dict[str, Any]:
        message = job.to_message()
        message["timeout_seconds"] = self._timeouts.get_timeout_seconds(job, limits)
        if limits.session_cache_bytes:
            message["retains_session"] = self._retained_bytes < limits.session_cache_bytes
        if isinstance(job, FusedJob):
            message["disabled_passes"] = [*self.target.disable, *job.disabled_passes]
        return message

    def _send_batch(self, messages: list[dict[str, Any]], deadline: float, flush_interval_seconds: float = 0.0) -> None:
        if self.target.provider and self._process.measure_memory_growth() > MAX_PROVIDER_CACHE_BYTES:
            self._process.restart()
        if not self._process.is_alive:
            self._process = ServerProcess(self.target)
        if not self._process.is_ready:
            self._history, self._retained_bytes = CallHistory(), 0
            self._process.wait_for_handshake(deadline)
        self._process.send_batch(messages, flush_interval_seconds)

    def _generate_results(
        self, jobs: Sequence[Job], limits: ExecutionLimits, flush_interval_seconds: float = 0.0
    ) -> Iterator[ExecutionResult]:
        """Yield the result of each job, or raise ProcessExitedError for the first job that has none."""
        messages = [self._create_message(job, limits) for job in jobs]
        self._send_batch(messages, limits.deadline, flush_interval_seconds)
        memory_bytes = limits.memory_bytes + (PROVIDER_MEMORY_BYTES if self.target.provider else 0)
        for job, message in zip(jobs, messages):
            reply_limits = ReplyLimits(message["timeout_seconds"], memory_bytes + self._retained_bytes, limits.deadline)
            try:
                reply = self._process.receive_reply(reply_limits, self._timeouts.get_grace_seconds(job, limits))
                if "is_repeating" in reply:
                    reply = self._process.receive_reply(reply_limits)
            except KeyboardInterrupt:
                # The next caller would otherwise receive the remaining replies of this batch.
                self.close()
                raise
            if isinstance(job, FusedJob) and not self.target.spec.is_runtime:
                reply["preceding_models"] = self._history.get_models()
                self._history.add_model(job.model)
            if message.get("retains_session"):
                self._retained_bytes = self._process.measure_resident_bytes()
            result = ExecutionResult(**reply)
            self._timeouts.record_duration(result.seconds)
            yield result


# By process id, thread id and target, least recently used first.
_executors: dict[tuple[int, int, Target], Executor] = {}


def get_executor(target: Target) -> Executor:
    """Return the calling thread's cached executor for `target`, starting one if necessary."""
    owner = (os.getpid(), threading.get_ident())
    key = (*owner, target)
    executor = _executors.pop(key) if key in _executors else Executor(target)
    _executors[key] = executor
    owned_keys = [cached_key for cached_key in list(_executors) if cached_key[:2] == owner]
    for evicted_key in owned_keys[:-MAX_CACHED_EXECUTORS]:
        _executors.pop(evicted_key).close()
    return executor


@atexit.register
def close_executors(thread_id: int | None = None) -> None:
    """Close the executors of the thread `thread_id`, or by default those of the whole process."""
    for key in list(_executors):
        owner_process_id, owner_thread_id, _ = key
        if owner_process_id == os.getpid() and thread_id in (None, owner_thread_id):
            _executors.pop(key).close()
