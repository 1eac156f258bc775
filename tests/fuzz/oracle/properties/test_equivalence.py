import itertools

import pytest
from support import compile_graph, get_label
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator, return_error, return_outputs, rewrite_to

from fusefuzz import Target
from fusefuzz.targets.jobs import UnfusedJob

NEG = "(float[1] x) => (float[1] y) { y = Neg(x) }"


@pytest.mark.parametrize(
    ("signature", "body", "values"),
    [
        ("(int64[1] x) => (int64[1] y) <int64 w = {1}>", "{ y = Add(x, w) }", [2**60]),
        ("(bool[2] x) => (bool[2] y)", "{ y = Not(x) }", [True, False]),
        ("(string[2] x) => (string[2] y) <int64[2] w = {1, 0}>", "{ y = Gather(x, w) }", ["a", "b"]),
    ],
)
def test_non_float_types_must_match_exactly(signature, body, values):
    evaluator = create_stub_evaluator(rewrite_to(signature + "{ y = Identity(x) }"))
    assert get_label(evaluator.evaluate_program(compile_graph(signature + body, x=values))) == "wrong-value"


def test_sequence_lengths_must_match():
    signature = "(float[1] x) => (seq(float[1]) y)"
    evaluator = create_stub_evaluator(rewrite_to(signature + "{ y = SequenceConstruct(x) }"))
    compiled = compile_graph(signature + "{ y = SequenceConstruct(x, x) }", x=[1])
    assert get_label(evaluator.evaluate_program(compiled)) == "wrong-shape"


@pytest.mark.parametrize(
    ("target_name", "error", "expected"),
    [
        *[("onnxruntime", error, error) for error in ("load-error", "run-error", "crash", "hang")],
        ("onnxruntime", "unsupported", "load-error"),
        ("openvino", "unsupported", "unsupported"),
    ],
)
def test_fused_error(target_name, error, expected):
    evaluator = create_stub_evaluator(return_error(error, NEG), Target(target_name))
    assert get_label(evaluator.evaluate_program(compile_graph(NEG, x=[1]))) == expected


@pytest.mark.parametrize(("tolerances", "expected"), [({"rtol": 0.02}, "equivalent"), ({"atol": 0.005}, "wrong-value")])
def test_fixed_tolerance_replaces_envelope(tolerances, expected):
    evaluator = create_stub_evaluator(return_outputs([1.01]), Target(**tolerances))
    assert get_label(evaluator.evaluate_program(compile_graph(NEG, x=[-1]))) == expected
    assert ["output_bounds"] not in evaluator.runner.executor.batches


def test_random_output_does_not_mask_wrong_output():
    graph = "(float[2] x) => (float[2] r, float[2] y) { r = RandomUniformLike<seed=1.0>(x) y = Relu(x) }"
    evaluator = create_stub_evaluator(rewrite_to(graph.replace("1.0", "2.0").replace("Relu", "Abs")))
    assert evaluator.evaluate_program(compile_graph(graph, x=[1, -1])).difference.output == "y"


def test_infinite_mask_does_not_mask_wrong_value():
    graph = "(float[3] x) => (float[3] y) <float[3] m = {0, 0, -inf}> { r = Relu(x) s = Add(r, m) y = Softmax(s) }"
    evaluator = create_stub_evaluator(apply_passes(faulty=wrong_value))
    assert get_label(evaluator.evaluate_program(compile_graph(graph, x=[-1, 2, 3]))) == "wrong-value"


def test_nondeterministic_unfused_side_rejects_program():
    values = itertools.count(100)
    handlers = {UnfusedJob: lambda job: return_outputs([next(values)])(job)}
    evaluator = create_stub_evaluator(return_outputs([1e6]), handlers=handlers)
    assert get_label(evaluator.evaluate_program(compile_graph(NEG, x=[-100]))) == "unfused-disagrees-with-itself"
