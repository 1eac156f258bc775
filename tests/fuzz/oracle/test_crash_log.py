import itertools
import math
from dataclasses import replace

import pytest
from support import compile_graph, get_label
from support.stubs import create_stub_evaluator, run_on_onnxruntime

from fusefuzz import Target
from fusefuzz.campaign import rounds
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.family_loader import create_family_specs
from fusefuzz.campaign.scheduler import create_unguided_plan
from fusefuzz.oracle.crash_log import CrashLog
from fusefuzz.oracle.evaluator import Evaluator
from fusefuzz.oracle.verdict import Tolerated
from fusefuzz.records.reasons import ToleranceReason
from fusefuzz.targets.executor import Executor
from fusefuzz.targets.jobs import ExecutionResult, FusedJob, UnfusedJob

CRASH = ExecutionResult(error="crash", message="injected")
INTERMITTENT_CRASH = replace(CRASH, is_intermittent=True)
JOB = FusedJob(b"model", {})


@pytest.mark.parametrize(
    ("job", "result", "is_reported"),
    [
        (replace(JOB, traced_passes=None), CRASH, True),
        (replace(JOB, model=b"variant"), INTERMITTENT_CRASH, True),
        (replace(JOB, model=b"variant"), CRASH, False),
        (replace(JOB, disabled_passes=["A"]), CRASH, False),
        (replace(JOB, reload_saved_model=True), CRASH, False),
        (UnfusedJob(b"model", {}), CRASH, False),
        (JOB, ExecutionResult(), False),
    ],
)
def test_crash_is_reported_if_it_depends_on_the_run(job, result, is_reported):
    log = CrashLog()
    log.record_results([job], [result])
    assert (log.find_crash(0, JOB) is not None) == is_reported
    assert log.find_crash(log.end_index, JOB) is None


@pytest.mark.parametrize(("crashing_call", "expected_label"), [(0, "lossy-by-design"), (2, "nondeterministic")])
def test_crash_in_the_rerun_of_a_tolerance_rule_is_a_failure(crashing_call, expected_label):
    call_numbers = itertools.count(1)

    def run_fused(job):
        if next(call_numbers) == crashing_call:
            return INTERMITTENT_CRASH
        outputs = run_on_onnxruntime(UnfusedJob(job.model, job.inputs)).outputs
        error = 0 if job.disabled_passes else 1e-4
        return ExecutionResult({"0": outputs["0"] + error}, fired_passes=["GeluApproximation"])

    evaluator = create_stub_evaluator(run_fused, Target(), passes=["GeluApproximation"])
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Erf(x) }", x=[1, 2])
    assert get_label(evaluator.evaluate_program(compiled)) == expected_label


def test_crash_while_tracing_a_tolerated_example_is_a_failure(monkeypatch):
    config = CampaignConfig(seed=0, family_specs=create_family_specs(["gelu"], []))
    plan = replace(create_unguided_plan(config), trace_intervals={"gelu": 1 << 40})
    tolerated = Tolerated(ToleranceReason.OVERFLOW)
    monkeypatch.setattr(Evaluator, "evaluate_programs", lambda self, requests, *limits: [tolerated for _ in requests])
    monkeypatch.setattr(Executor, "run_jobs", lambda self, jobs, limits: [INTERMITTENT_CRASH])
    (failure,) = rounds.run_round(config, 0, plan, math.inf, max_programs=1).failures
    assert failure.verdict.detail == "crash: injected"
