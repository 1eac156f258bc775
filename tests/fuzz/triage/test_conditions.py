import numpy as np
import pytest
from onnx import TensorProto, helper
from support import compile_graph, create_evaluator
from support.triage import create_state

from fusefuzz.triage.conditions import find_conditions
from fusefuzz.triage.pipeline import triage_failure


def triage_on_onnxruntime(graph, x):
    evaluator, compiled = create_evaluator(), compile_graph(graph, x=x)
    result = triage_failure(evaluator, compiled, evaluator.evaluate_program(compiled))
    return [condition.text for condition in result.signature.conditions]


def list_conditions(state):
    return [condition.text for condition in find_conditions(state)]


def test_element_type_is_condition():
    def reverse_string_concat(model):
        if model.graph.input[0].type.tensor_type.elem_type == 8:
            model.graph.node[0].input.reverse()
        return model

    graph = "(string[2] a, string[2] b) => (string[4] y) { y = Concat<axis=0>(a, b) }"
    state = create_state(graph, reverse_string_concat, a=list("ab"), b=list("cd"))
    assert list_conditions(state) == ["the type is string"]


def test_attribute_that_shapes_require_is_condition():
    def fold_transpose_without_toggling_flag(model):
        transpose, gemm = model.graph.node
        gemm.input[0] = transpose.input[0]
        del gemm.attribute[:]
        gemm.attribute.append(helper.make_attribute("transA", 1))
        return model

    graph = """(float[2,3] x) => (float[2,2] y) <float[3,2] w = {1,2,3,4,5,6}>
        { t = Transpose<perm=[1,0]>(x) y = Gemm<transA=1>(t, w) }"""
    state = create_state(graph, fold_transpose_without_toggling_flag, x=[[1, 2, 3], [5, 8, 13]])
    assert state.failure.symptom.is_error
    assert "Gemm.transA=1" in list_conditions(state)


@pytest.mark.parametrize("exponent", [3, 2.01])
def test_constant_that_pass_assumes_is_condition(exponent):
    def replace_pow_with_square(model):
        node = model.graph.node[0]
        node.op_type, node.input[1] = "Mul", node.input[0]
        return model

    graph = f"(float[2] x) => (float[2] y) <float e = {{{exponent}}}> {{ y = Pow(x, e) }}"
    assert list_conditions(create_state(graph, replace_pow_with_square, x=[2, 3])) == [
        f"the constant of Pow is {float(exponent)}, not 2"
    ]


def test_attribute_that_only_aligns_two_values_is_no_condition():
    graph = """(float[1,2,4] x) => (int64[1,2,2] indices, uint8[1,2,2] y) <float s = {1}, uint8 z = {0}>
        { t, indices = MaxPool<kernel_shape=[2], dilations=[2]>(x) y = QuantizeLinear(t, s, z) }"""
    conditions = triage_on_onnxruntime(graph, [[[1, 9, 1.1, 9.1], [1.2, 9.2, 1.3, 9.3]]])
    assert conditions == ["MaxPool has an optional output"]


def test_saturating_kernel_masks_no_condition():
    graph = """(uint8[2,4] x) => (uint8[2,2] y) <float s = {0.31}, uint8 z = {0}, float t = {2}, uint8 o = {128},
        float[2] b = {30,-40}, float[4,2] w = {1e-10,2e-10,3e-10,4e-10,1e-10,2e-10,3e-10,4e-10}>
        { d = DequantizeLinear(x, s, z) u = Gemm(d, w, b) y = QuantizeLinear(u, t, o) }"""
    conditions = triage_on_onnxruntime(graph, np.full((2, 4), 250))
    assert any(text.startswith("values are very large or very small") for text in conditions)


@pytest.mark.parametrize(
    ("graph", "opset", "is_faulty", "expected"),
    [
        (
            "(float16[2,2] x) => (float16[2,2] y) { y = Softmax(x) }",
            17,
            lambda model: model.graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT16,
            "the type is float16",
        ),
        (
            "(float[2,2] x) => (float[2,2] y) { y = Softmax(x) }",
            10,
            lambda model: model.opset_import[0].version < 13,
            "opset 10 (older than 17)",
        ),
        (
            "(float[2,2] x) => (float[2,2] y) { y = Softmax<axis=0>(x) }",
            17,
            lambda model: any(attribute.i == 0 for attribute in model.graph.node[0].attribute),
            "Softmax.axis=0",
        ),
    ],
)
def test_condition_gives_its_value(graph, opset, is_faulty, expected):
    def replace_softmax(model):
        model.graph.node[0].name = "visited"
        if is_faulty(model):
            model.graph.node[0].op_type = "LogSoftmax"
        return model

    assert list_conditions(create_state(graph, replace_softmax, opset, x=[[1, 2], [3, 5]])) == [expected]


def test_required_axis_is_condition():
    def assume_last_axis(model):
        model.graph.node[0].name, model.graph.node[0].attribute[0].i = "visited", 1
        model.graph.output[0].type.tensor_type.ClearField("shape")
        return model

    graph = "(float[2,2] x) => (float[4,2] y) { y = Concat<axis=0>(x, x) }"
    assert list_conditions(create_state(graph, assume_last_axis, x=np.eye(2))) == ["Concat.axis=0"]


def test_feature_that_is_not_necessary_is_no_condition():
    graph = """(float16[2] x) => (float16[2] y) <float16 w = {0}> { t = Abs(w) u = Relu(x) y = Clip(u, t) }"""
    assert list_conditions(create_state(graph, opset=14, x=[-1, -2])) == []
