import pytest
from support import compile_graph, get_label
from support.stubs import create_stub_evaluator, return_error, return_outputs, run_on_onnxruntime

from fusefuzz import Target
from fusefuzz.targets.jobs import UnfusedJob

OPENVINO = Target("openvino")
NEGATIONS = "(int64[2] x, int64[1] k) => (int64[2] y, int64[1] z) { y = Neg(x)  z = Neg(k) }"


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        (([0, -2], [-3]), "narrowed-type"),
        (([0, 2], [-3]), "wrong-value"),
        (([0, -2], [3]), "wrong-value"),
        (([0], [-3]), "wrong-shape"),
    ],
)
def test_narrowed_type_explains_only_wide_elements(outputs, expected):
    evaluator = create_stub_evaluator(return_outputs(*outputs, dtype=int), OPENVINO)
    assert get_label(evaluator.evaluate_program(compile_graph(NEGATIONS, x=[2**40, 2], k=[3]))) == expected


@pytest.mark.parametrize(("limit", "expected"), [(2**31, "narrowed-type"), (0, "run-error")])
def test_run_error_must_disappear_with_narrow_values(limit, expected):
    def run_fused(job):
        fails = job.inputs["x"].max() >= limit
        return return_error("run-error")(job) if fails else run_on_onnxruntime(UnfusedJob(job.model, job.inputs))

    evaluator = create_stub_evaluator(run_fused, OPENVINO)
    assert get_label(evaluator.evaluate_program(compile_graph(NEGATIONS, x=[2**40, 2], k=[3]))) == expected
