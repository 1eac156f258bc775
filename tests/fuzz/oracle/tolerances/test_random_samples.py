"""Values behind random operators are compared, in every form that such an operator can take."""

import numpy as np
import onnx
import pytest
from support import compile_graph, get_label
from support.graph_edits import evaluate_rewrite
from support.stubs import REWRITER, apply_passes, create_stub_evaluator

from fusefuzz import Target

BRANCH = "a () => (float[N] s) { s = RandomNormalLike(x) }"
# Each computes `r`.
SOURCES = {
    "normal": "r = RandomNormalLike(x)",
    "seeded": "r = RandomNormalLike<seed=1.0>(x)",
    "shape": "r = RandomUniform<shape=[4], low=-2.0, high=3.0>()",
    "double": "d = RandomNormal<shape=[4], dtype=11>()  r = Cast<to=1>(d)",
    "bernoulli": "p = Sigmoid(x)  r = Bernoulli(p)",
    "multinomial": "k = Multinomial<sample_size=4>(logits)  f = Cast<to=1>(k)  r = Squeeze(f)",
    "dropout": "r = Dropout(x, half, yes)",
    "branch": f"r = If(yes) <then_branch={BRANCH}, else_branch={BRANCH}>",
    "loop": """r = Loop(two, yes, x) <body = b (int64 i, bool c, float[N] v) => (bool d, float[N] w)
        { d = Identity(c)  s = RandomNormalLike(v)  w = Add(v, s) }>""",
    "function": "r = local.Noise(x)",
}
GRAPH = """(float[N] x) => (float[N] y) <float half = {{0.5}}, float two_f = {{2}}, float nearly = {{0.5005}},
    bool yes = {{1}}, int64 two = {{2}}, float[1,3] logits = {{0, 1, 0}}>
    {{ {} t = Div(x, two_f)  y = Add(t, r) }}"""
FUNCTION = '<domain: "local", opset_import: ["": 17]> Noise (v) => (n) { n = RandomNormalLike(v) }'
INPUTS = {"x": [1, -2, 3, 4]}


@pytest.mark.parametrize(("factor", "expected"), [("half", "equivalent"), ("nearly", "wrong-value")])
@pytest.mark.parametrize("name", SOURCES)
def test_error_far_below_the_noise_is_caught(name, factor, expected):
    graph, opset = GRAPH.format(SOURCES[name]), 17
    if name == "function":
        graph, opset = graph + FUNCTION, '17, "local": 1'
    assert evaluate_rewrite(graph, [f"t = Mul(x, {factor})"], INPUTS, opset=opset) == expected


@pytest.mark.parametrize(("factor", "expected"), [("half", "equivalent"), ("two_f", "wrong-value")])
def test_fixed_tolerance_compares_equal_samples(factor, expected):
    target = Target(REWRITER.name, atol=1e-3)
    assert evaluate_rewrite(GRAPH.format(SOURCES["normal"]), [f"t = Mul(x, {factor})"], INPUTS, target) == expected


def test_envelope_has_equal_samples():
    graph = """(float[4] x) => (float[4] y) <float big = {1e5}, float step = {2}>
        { r = RandomNormalLike(x)  t = Add(r, big)  y = Sub(t, big) }"""
    assert evaluate_rewrite(graph, ["y = Identity(r)"], INPUTS) == "amplified-rounding"
    assert evaluate_rewrite(graph, ["y = Add(r, big)"], INPUTS) == "wrong-value"


@pytest.mark.parametrize("name", ["seeded", "normal"])
def test_slightly_changed_operator_is_wrong_value(name):
    graph = GRAPH.format(SOURCES[name])

    def change_scale(model):
        for node in model.graph.node:
            if node.op_type == "RandomNormalLike":
                node.attribute.append(onnx.helper.make_attribute("scale", 1.005))
        return model

    verdict = create_stub_evaluator(apply_passes(rewrite=change_scale)).evaluate_program(compile_graph(graph, **INPUTS))
    assert get_label(verdict) == "wrong-value"


@pytest.mark.parametrize(("fault", "expected"), [("Abs(k)", "equivalent"), ("Add(k, k)", "wrong-value")])
def test_output_of_random_size(fault, expected):
    graph = """(float[64] x) => (int64[1,?] y)
        { r = RandomNormalLike(x)  p = Relu(r)  k = NonZero(p)  y = Identity(k) }"""
    assert evaluate_rewrite(graph, [f"y = {fault}"], {"x": np.zeros(64)}) == expected
