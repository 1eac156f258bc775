"""The crashes of the fused side, so that one in a rerun for tracing or for a tolerance rule is still reported."""

from collections.abc import Sequence
from typing import NamedTuple

from ..records.reasons import Symptom
from ..targets.jobs import ExecutionResult, FusedJob, Job


class _Entry(NamedTuple):
    # See `_compute_job_key`.
    job_key: int | None
    result: ExecutionResult


class CrashLog:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    @property
    def end_index(self) -> int:
        return len(self._entries)

    def record_results(self, jobs: Sequence[Job], results: Sequence[ExecutionResult]) -> None:
        for job, result in zip(jobs, results):
            if isinstance(job, FusedJob) and (result.is_intermittent or result.error == Symptom.CRASH):
                self._entries.append(_Entry(_compute_job_key(job), result))

    def find_crash(self, start_index: int, finished_job: FusedJob) -> ExecutionResult | None:
        """Return the first crash or hang from `start_index` on that is known to depend on the run.

        It does if it did not recur in a new process, or if its job equals `finished_job`, which did not crash.
        """
        for job_key, result in self._entries[start_index:]:
            if result.is_intermittent or (job_key is not None and job_key == _compute_job_key(finished_job)):
                return result
        return None


def _compute_job_key(job: FusedJob) -> int | None:
    """Return None for a job that does more than one optimization and one run, because that may cause its crash."""
    if job.run_count > 1 or job.reload_saved_model or job.return_optimized_model:
        return None
    input_identities = tuple(map(id, job.inputs.values()))
    return hash((job.model, input_identities, tuple(job.disabled_passes), str(job.extra_session_config)))
