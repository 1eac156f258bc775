import numpy as np
import pytest
from support import compile_graph, get_label
from support.stubs import create_stub_evaluator, rewrite_to

from fusefuzz.oracle.reference_evaluation import find_correct_side


@pytest.mark.parametrize(("unfused", "fused", "expected"), [(2, 3, "unfused"), (3, 2, "fused"), (4, 5, "neither")])
def test_correct_side(unfused, fused, expected):
    compiled = compile_graph("(float[1] x) => (float[1] y) { y = Abs(x) }", x=[-2])
    assert find_correct_side(compiled, {"0": np.float32([unfused])}, {"0": np.float32([fused])}) == expected


def test_reference_is_not_used_where_its_quantizer_overflows():
    graph = "(float[1] x) => (uint8[1] y) <float s = {0.5}, uint8 z = {0}> { y = QuantizeLinear(x, s, z) }"
    correct, wrong = {"0": np.uint8([255])}, {"0": np.uint8([0])}
    assert find_correct_side(compile_graph(graph, x=[1e3]), correct, wrong) == "unfused"
    assert find_correct_side(compile_graph(graph, x=[1e10]), correct, wrong) != "fused"


def test_reference_is_not_used_for_softmax_before_opset_13():
    signature = "(float[1,2,2] x) => (float[1,2,2] y)"
    evaluator = create_stub_evaluator(rewrite_to(signature + "{ y = Softmax<axis=-1>(x) }", 11))
    compiled = compile_graph(signature + "{ y = Softmax(x) }", 11, x=[[[1, 2], [3, 5]]])
    assert get_label(evaluator.evaluate_program(compiled)) == "wrong-value"
