"""Executes programs on the unfused and the fused side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..targets.executor import DeadlineExceededError, Executor
from ..targets.jobs import ExecutionLimits, ExecutionResult, FusedJob, Job, UnfusedJob
from ..targets.target import Target
from .crash_log import CrashLog
from .result_cache import ResultCache, compute_job_key


@dataclass(frozen=True)
class JobRunner:
    """An executor, and the limits that one caller passes with each of its requests."""

    executor: Executor
    limits: ExecutionLimits = field(default_factory=ExecutionLimits)
    crash_log: CrashLog = field(default_factory=CrashLog, compare=False)
    # Whether a job that equals a recent one receives its result. Only for a failure that is known to be repeatable.
    reuses_results: bool = False
    result_cache: ResultCache = field(default_factory=ResultCache, compare=False)

    @property
    def target(self) -> Target:
        return self.executor.target

    def run_jobs(self, jobs: Sequence[Job]) -> list[ExecutionResult]:
        if not self.reuses_results:
            return self._execute_jobs(jobs)
        keys = list(map(compute_job_key, jobs))
        cached_results = list(filter(None, map(self.result_cache.get_result, keys)))
        if len(cached_results) == len(jobs):
            return cached_results
        results = self._execute_jobs(jobs)
        for key, result in zip(keys, results):
            self.result_cache.store_result(key, result)
        return results

    def run_job(self, job: Job) -> ExecutionResult:
        return self.run_jobs([job])[0]

    def extend_deadline(self, seconds: float) -> JobRunner:
        return replace(self, limits=self.limits.extend_deadline(seconds))

    def set_session_cache(self, size_bytes: int) -> JobRunner:
        """Return a runner whose jobs share sessions, or with 0, one that loads the model for each job."""
        return replace(self, limits=replace(self.limits, session_cache_bytes=size_bytes))

    def _execute_jobs(self, jobs: Sequence[Job]) -> list[ExecutionResult]:
        results = self.executor.run_jobs(jobs, self.limits)
        self.crash_log.record_results(jobs, results)
        return results


@dataclass(frozen=True)
class ExecutionRequest:
    """A model to execute on both sides. A side whose result is given is not executed again."""

    fused_job: FusedJob
    unfused_result: ExecutionResult | None = None
    fused_result: ExecutionResult | None = None

    @property
    def unfused_job(self) -> UnfusedJob:
        return UnfusedJob(self.fused_job.model, self.fused_job.inputs)


@dataclass(frozen=True)
class ResultPair:
    unfused: ExecutionResult
    # Empty if the fused side was skipped because `unfused.error` is set.
    fused: ExecutionResult = field(default_factory=ExecutionResult)

    @property
    def node_counts(self) -> Counter[str]:
        """By provider, the nodes of both sides. It is empty without `Target.provider`."""
        return Counter(self.unfused.node_counts) + Counter(self.fused.node_counts)


def execute_programs(
    runner: JobRunner, requests: Sequence[ExecutionRequest], *, single_round_trip: bool = False
) -> Iterator[ResultPair]:
    """Yield the results of `requests` in order.

    By default one batch runs all unfused sides, and a second batch runs the fused sides of those that succeeded.
    `single_round_trip` runs both sides of each request unconditionally in one batch, which is faster for one small
    program. At the deadline, the finished leading requests are yielded before DeadlineExceededError is raised.
    """
    if single_round_trip:
        for request in requests:
            yield ResultPair(*runner.run_jobs([request.unfused_job, request.fused_job]))
        return

    new_results = iter(runner.run_jobs([request.unfused_job for request in requests if not request.unfused_result]))
    unfused_results = [request.unfused_result or next(new_results) for request in requests]
    fused_jobs = [
        request.fused_job
        for request, unfused in zip(requests, unfused_results)
        if not (unfused.error or request.fused_result)
    ]
    try:
        new_results = iter(runner.run_jobs(fused_jobs))
    except DeadlineExceededError as error:
        # A slow target may never finish a whole batch, so its partial results are used.
        new_results = iter(error.results)
    for request, unfused in zip(requests, unfused_results):
        if unfused.error:
            yield ResultPair(unfused)
        elif fused_result := request.fused_result or next(new_results, None):
            yield ResultPair(unfused, fused_result)
        else:
            raise DeadlineExceededError
