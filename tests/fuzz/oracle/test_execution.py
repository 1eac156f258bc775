import pytest
from support.stubs import REWRITER, StubExecutor

from fusefuzz.oracle.execution import ExecutionRequest, JobRunner, execute_programs
from fusefuzz.targets.executor import DeadlineExceededError
from fusefuzz.targets.jobs import ExecutionResult, FusedJob, UnfusedJob


def echo_model(job):
    return ExecutionResult(error="load-error" if job.model == b"invalid" else "", message=f"{job.kind} {job.model}")


def create_request(model, **results):
    return ExecutionRequest(FusedJob(model, {}), **results)


@pytest.fixture
def runner():
    return JobRunner(StubExecutor(REWRITER, {FusedJob: echo_model, UnfusedJob: echo_model}))


def test_fused_side_runs_only_after_unfused_side_succeeds(runner):
    pairs = list(execute_programs(runner, [create_request(model) for model in (b"a", b"invalid", b"c")]))
    assert [pair.fused.message for pair in pairs] == ["fused b'a'", "", "fused b'c'"]
    assert runner.executor.batches == [["unfused"] * 3, ["fused"] * 2]


def test_given_results_are_not_executed_again(runner):
    cached = ExecutionResult(message="cached")
    requests = [create_request(b"a", unfused_result=cached), create_request(b"b", fused_result=cached)]
    messages = [(pair.unfused.message, pair.fused.message) for pair in execute_programs(runner, requests)]
    assert messages == [("cached", "fused b'a'"), ("unfused b'b'", "cached")]
    assert runner.executor.batches == [["unfused"], ["fused"]]


def test_single_round_trip_sends_one_batch(runner):
    (pair,) = execute_programs(runner, [create_request(b"a")], single_round_trip=True)
    assert (pair.unfused.message, runner.executor.batches) == ("unfused b'a'", [["unfused", "fused"]])


def test_finished_requests_are_yielded_before_deadline_error():
    def exceed_deadline(job):
        raise DeadlineExceededError([echo_model(job)])

    runner = JobRunner(StubExecutor(REWRITER, {FusedJob: exceed_deadline, UnfusedJob: echo_model}))
    pairs = execute_programs(runner, [create_request(b"a"), create_request(b"b")])
    assert next(pairs).fused.message == "fused b'a'"
    with pytest.raises(DeadlineExceededError):
        next(pairs)
