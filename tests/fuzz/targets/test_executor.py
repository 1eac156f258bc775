"""A crash, a hang or unbounded memory use affects only the job that causes it."""

import time
from contextlib import closing
from dataclasses import replace

import pytest
from support import FAULTY, ROOT, compile_graph, create_evaluator, posix_only

from fusefuzz import Target, UsageError
from fusefuzz.targets import registry
from fusefuzz.targets.executor import DeadlineExceededError, Executor
from fusefuzz.targets.jobs import ExecutionLimits, FusedJob

UNRELIABLE = ROOT / "tests" / "support" / "unreliable_passes.py"


@pytest.fixture(autouse=True)
def shorten_grace_period(monkeypatch):
    """A hang would otherwise take the 30 s that a user pass has for its initialization."""
    monkeypatch.setattr(registry, "USER_PASS_SPEC", replace(registry.USER_PASS_SPEC, initialization_seconds=1.5))


def create_job(operator):
    compiled = compile_graph(f"(float[1] x) => (float[1] y) {{ y = {operator}(x) }}", x=[1])
    return FusedJob(compiled.serialized_model, compiled.inputs)


def run_around_faulty_job(pass_name, limits):
    """The faulty passes act on Relu only."""
    with closing(Executor(Target(f"{FAULTY}:{pass_name}"))) as executor:
        return executor.run_jobs([create_job("Neg"), create_job("Relu"), create_job("Neg")], limits)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pass_name", "limits", "expected_error", "expected_message"),
    [
        pytest.param("segfault", ExecutionLimits(), "crash", "killed by SIGSEGV", marks=posix_only),
        ("exception", ExecutionLimits(), "load-error", "ValueError"),
        ("infinite_loop", ExecutionLimits(timeout_seconds=0.5), "hang", "no reply within the timeout"),
        (
            "memory_exhaustion",
            ExecutionLimits(timeout_seconds=60, memory_bytes=300 << 20),
            "crash",
            "memory limit of 0.3 GB",
        ),
    ],
)
def test_fault_is_attributed_to_its_job(pass_name, limits, expected_error, expected_message):
    results = run_around_faulty_job(pass_name, limits)
    assert [result.error for result in results] == ["", expected_error, ""]
    assert expected_message in results[1].message


def run_unreliable_pass(pass_name, job_count=3, **target_fields):
    with closing(Executor(Target(f"{UNRELIABLE}:{pass_name}", **target_fields))) as executor:
        results = executor.run_jobs([create_job("Neg")] * job_count, ExecutionLimits())
    return [(result.error, result.is_intermittent) for result in results]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pass_name", "expected_error"),
    [pytest.param("crashes_on_every_third_call", "crash", marks=posix_only), ("hangs_on_every_third_call", "hang")],
)
def test_exit_that_does_not_recur_is_intermittent(pass_name, expected_error):
    assert run_unreliable_pass(pass_name, timeout=0.3) == [("", False), ("", False), (expected_error, True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "pass_name", ["slow_on_first_call", "slow_on_second_call", pytest.param("killed_once", marks=posix_only)]
)
def test_initialization_and_external_signal_are_no_failure(pass_name):
    assert run_unreliable_pass(pass_name, timeout=0.2) == [("", False)] * 3


@pytest.mark.slow
def test_slow_first_call_is_allowed_in_each_new_process():
    with closing(Executor(Target(f"{UNRELIABLE}:slow_on_first_call", timeout=0.2))) as executor:
        for _ in range(2):
            assert not executor.run_jobs([create_job("Neg")], ExecutionLimits())[0].error
            executor.restart()


@pytest.mark.slow
def test_pass_that_is_always_slow_is_a_hang():
    assert run_unreliable_pass("always_slow", job_count=1, timeout=0.2) == [("hang", False)]


@pytest.mark.slow
@posix_only
def test_forked_child_does_not_serve_jobs():
    assert run_unreliable_pass("fork_once", timeout=0.5) == [("", False)] * 3


def test_exception_in_adapter_is_not_a_crash():
    result = create_evaluator().runner.run_job(replace(create_job("Neg"), extra_session_config=["not a mapping"]))
    assert (result.error, result.message.partition(":")[0]) == ("fault-in-fusefuzz", "AttributeError")


@pytest.mark.slow
def test_deadline_interrupts_job_without_reporting_hang():
    with closing(Executor(Target(f"{FAULTY}:infinite_loop"))) as executor:
        executor.validate_target()
        with pytest.raises(DeadlineExceededError):
            executor.run_jobs([create_job("Relu")], ExecutionLimits(deadline=time.time() + 0.3))
        assert executor.run_jobs([create_job("Neg")], ExecutionLimits())[0].outputs["0"].tolist() == [-1]


def test_target_disable_applies_to_every_fused_job():
    compiled = compile_graph("(float[1] x) => (float[1] y) { t = Identity(x) y = Neg(t) }", x=[1])
    traced = ["EliminateIdentity"]
    assert create_evaluator().run_fused(compiled, traced).fired_passes == traced
    assert create_evaluator(Target(disable=traced)).run_fused(compiled, traced).fired_passes == []


def test_unknown_disabled_pass_is_usage_error():
    with closing(Executor(Target(disable=["PadFusion"]))) as executor, pytest.raises(UsageError, match="Pad_Fusion"):
        executor.validate_target()
