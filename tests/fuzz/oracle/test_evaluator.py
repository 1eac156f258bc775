import numpy as np
import pytest
from support import compile_graph, create_evaluator, get_label
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator, return_error, return_outputs

from fusefuzz.oracle.evaluator import EvaluationRequest, ProgramEvaluator
from fusefuzz.oracle.execution import ResultPair
from fusefuzz.targets.jobs import ExecutionLimits, ExecutionResult, UnfusedJob

RELU = "(float[1] x) => (float[1] y) { y = Relu(x) }"


@pytest.mark.parametrize(
    ("error", "expected_reason"),
    [
        ("load-error", "fails-unfused"),
        ("run-error", "fails-unfused"),
        ("crash", "crashes-unfused"),
        ("hang", "hangs-unfused"),
        ("unsupported", "unsupported"),
    ],
)
def test_unfused_error_rejects_program(error, expected_reason):
    evaluator = create_stub_evaluator(return_outputs([0]), handlers={UnfusedJob: return_error(error)})
    compiled = compile_graph(RELU, x=[1])
    assert get_label(evaluator.evaluate_program(compiled)) == expected_reason
    assert get_label(evaluator.evaluate_in_one_round_trip(compiled)) == expected_reason


@pytest.mark.parametrize(
    ("run_fused", "expected"),
    [
        (return_outputs([-0.0]), ("wrong-value", "sign-of-zero")),
        (return_error("unsupported", RELU), ("load-error", "")),
    ],
)
def test_strict_turns_tolerated_difference_into_failure(run_fused, expected):
    verdict = create_stub_evaluator(run_fused, strict=True).evaluate_program(compile_graph(RELU, x=[0]))
    assert (verdict.symptom, verdict.tolerance_reason) == expected


def test_repeated_evaluation_runs_only_fused_side():
    evaluator = create_stub_evaluator(apply_passes(faulty=wrong_value))
    evaluate = ProgramEvaluator(evaluator, EvaluationRequest(compile_graph(RELU, x=[-1]))).evaluate
    assert evaluate().fired_passes == ["faulty"]
    evaluator.runner.executor.batches.clear()
    assert [get_label(evaluate([name])) for name in ("other", "faulty")] == ["wrong-value", "equivalent"]
    assert evaluator.runner.executor.batches == [["fused"], ["fused"]]


def test_batch_returns_verdicts_in_order():
    requests = [EvaluationRequest(compile_graph(RELU, x=[value])) for value in (1, -1, 2)]
    verdicts = create_stub_evaluator(apply_passes(faulty=wrong_value)).evaluate_programs(requests)
    assert list(map(get_label, verdicts)) == ["equivalent", "wrong-value", "equivalent"]


def test_deadline_applies_only_to_its_own_evaluator():
    requests = [EvaluationRequest(compile_graph(RELU, x=[1]))]
    expired, unlimited = create_evaluator(limits=ExecutionLimits(deadline=0)), create_evaluator()
    assert expired.runner.executor is unlimited.runner.executor
    assert (len(expired.evaluate_programs(requests)), len(unlimited.evaluate_programs(requests))) == (0, 1)


def test_tensor_that_the_unfused_side_leaves_unset_is_rejected():
    unset = ExecutionResult({"0.none": np.zeros(0, bool)})
    evaluator, compiled = create_evaluator(), compile_graph(RELU, x=[-1])
    results = ResultPair(unset, evaluator.run_fused(compiled))
    verdict = evaluator.classify_results(evaluator.create_context(compiled, unset.outputs), results)
    assert verdict.reason == "fails-unfused"
