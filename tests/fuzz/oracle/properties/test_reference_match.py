from dataclasses import replace

import numpy as np
import pytest
from support import compile_graph, create_evaluator, get_label
from support.stubs import apply_passes, create_stub_evaluator, return_error, run_on_onnxruntime

from fusefuzz import Target
from fusefuzz.oracle.properties.reference_match import REFERENCE_MATCH
from fusefuzz.oracle.properties.registry import ALL_PROPERTIES
from fusefuzz.targets.jobs import ExecutionResult, OutputBoundsJob, UnfusedJob


@pytest.fixture
def compiled():
    """onnxruntime's Resize kernel copies its input if the output size equals the input size."""
    graph = (
        '(float[1,1,3,3] x) => (float[1,1,3,3] y) <float[4] s = {1,1,1.3,1.3}> { y = Resize<mode="linear">(x, , s) }'
    )
    return compile_graph(graph, x=np.arange(9).reshape(1, 1, 3, 3))


def test_kernel_bug_is_reported_only_if_property_is_requested(compiled):
    assert get_label(create_evaluator().evaluate_program(compiled, ALL_PROPERTIES)) == "reference-mismatch"
    assert get_label(create_evaluator().evaluate_program(compiled)) == "equivalent"


def test_kernel_bug_is_not_attributed_to_rewriter(compiled):
    assert get_label(create_stub_evaluator(apply_passes()).evaluate_program(compiled, ALL_PROPERTIES)) == "equivalent"


def test_difference_between_sides_takes_precedence(compiled):
    evaluator = create_stub_evaluator(return_error("load-error"), Target())
    assert get_label(evaluator.evaluate_program(compiled, ALL_PROPERTIES)) == "load-error"


@pytest.mark.parametrize(("provider_error", "expected_label"), [(0, "equivalent"), (0.5, "reference-mismatch")])
def test_reference_of_a_provider_is_the_cpu(provider_error, expected_label):
    def run_on_provider(job):
        result = run_on_onnxruntime(UnfusedJob(job.model, job.inputs))
        error = 0 if getattr(job, "use_cpu", False) else provider_error
        return replace(result, outputs={"0": (result.outputs["0"] + error).astype(np.float32)})

    def sample_on_provider(job):
        bounds = run_on_onnxruntime(job).bounds["0"]
        shifted = {key: bounds[key] + provider_error for key in ("lower", "upper")}
        return ExecutionResult(bounds={"0": bounds | shifted})

    handlers = {UnfusedJob: run_on_provider, OutputBoundsJob: sample_on_provider}
    evaluator = create_stub_evaluator(run_on_provider, Target(provider="gpu"), handlers=handlers)
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Erf(x) }", x=[1, 2])
    assert get_label(evaluator.evaluate_program(compiled, [REFERENCE_MATCH])) == expected_label
