from dataclasses import replace

import numpy as np
import pytest
from support.stubs import REWRITER, StubExecutor

from fusefuzz.oracle.execution import JobRunner
from fusefuzz.oracle.result_cache import MAX_ENTRY_BYTES, MAX_ENTRY_COUNT
from fusefuzz.targets.jobs import ExecutionResult, FusedJob, UnfusedJob

JOB = FusedJob(b"model", {"x": np.zeros(2, np.float32)})


def count_executed_jobs(jobs, result=None, reuses_results=True):
    handlers = dict.fromkeys((FusedJob, UnfusedJob), lambda job: result or ExecutionResult())
    runner = JobRunner(StubExecutor(REWRITER, handlers), reuses_results=reuses_results)
    for job in jobs:
        runner.run_job(job)
    return len(runner.executor.batches)


def test_equal_job_is_executed_again_only_without_reuse():
    jobs = [JOB, replace(JOB, inputs={"x": np.zeros(2, np.float32)})]
    assert (count_executed_jobs(jobs), count_executed_jobs(jobs, reuses_results=False)) == (1, 2)


@pytest.mark.parametrize(
    "other",
    [
        UnfusedJob(JOB.model, JOB.inputs),
        replace(JOB, model=b"other"),
        replace(JOB, disabled_passes=["pass"]),
        replace(JOB, traced_passes=None),
        replace(JOB, inputs={"y": np.zeros(2, np.float32)}),
        replace(JOB, inputs={"x": np.zeros(2, np.int32)}),
        replace(JOB, inputs={"x": np.zeros((1, 2), np.float32)}),
        replace(JOB, inputs={"x": -np.zeros(2, np.float32)}),
    ],
)
def test_different_job_is_executed(other):
    assert count_executed_jobs([JOB, other]) == 2


@pytest.mark.parametrize(
    "result",
    [
        ExecutionResult(error="crash"),
        ExecutionResult(error="hang"),
        ExecutionResult({"0": np.zeros(MAX_ENTRY_BYTES + 1, np.uint8)}),
    ],
)
def test_result_is_not_reused(result):
    assert count_executed_jobs([JOB, JOB], result) == 2


def test_least_recently_used_result_is_evicted():
    others = [replace(JOB, model=b"%d" % index) for index in range(MAX_ENTRY_COUNT)]
    assert count_executed_jobs([JOB, *others[1:], JOB, others[0], JOB]) == MAX_ENTRY_COUNT + 1
    assert count_executed_jobs([JOB, *others, JOB]) == MAX_ENTRY_COUNT + 2
