"""The results of recent jobs. A third of the jobs of a reduction repeat an earlier one."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping

import numpy as np

from ..records.reasons import Symptom
from ..targets.jobs import ExecutionResult, Job

# A job is repeated within the next few reduction steps, each of which takes up to twenty jobs.
MAX_ENTRY_COUNT = 256
# With the entry count, this bounds the memory. It applies to a job and to its result separately.
MAX_ENTRY_BYTES = 1 << 19


class ResultCache:
    def __init__(self) -> None:
        # Least recently used first.
        self._results: OrderedDict[Hashable, ExecutionResult] = OrderedDict()

    def get_result(self, key: Hashable) -> ExecutionResult | None:
        if result := self._results.get(key):
            self._results.move_to_end(key)
        return result

    def store_result(self, key: Hashable, result: ExecutionResult) -> None:
        """A crash or a hang is not stored, because the caller tests whether it recurs."""
        if key is None or result.error in (Symptom.CRASH, Symptom.HANG) or _measure_result(result) > MAX_ENTRY_BYTES:
            return
        self._results[key] = result
        if len(self._results) > MAX_ENTRY_COUNT:
            self._results.popitem(last=False)


def compute_job_key(job: Job) -> Hashable:
    """Return a value that is equal for equal jobs, or None if `job` is too large to cache."""
    if not isinstance(job.model, bytes):
        return None
    if len(job.model) + sum(value.nbytes for value in job.inputs.values()) > MAX_ENTRY_BYTES:
        return None
    return job.kind, *map(_freeze_value, vars(job).values())


def _freeze_value(value: object) -> Hashable:
    if isinstance(value, bytes | str | int | None):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, value.shape, tuple(value.flat) if value.dtype.kind == "O" else value.tobytes()
    if isinstance(value, Mapping):
        return tuple(value), *map(_freeze_value, value.values())
    assert isinstance(value, list | tuple)
    return tuple(map(_freeze_value, value))


def _measure_result(result: ExecutionResult) -> int:
    """Return the approximate size in bytes."""
    output_bytes = sum(value.nbytes for value in result.outputs.values()) * (1 + len(result.later_outputs))
    bounds = (value for entry in result.bounds.values() for value in entry.values())
    bound_bytes = sum(value.nbytes for value in bounds if isinstance(value, np.ndarray))
    return output_bytes + bound_bytes + len(result.optimized_model or b"")
