import numpy as np
import pytest
from support import compile_graph, evaluate_program, get_label, parse_program
from support.graph_edits import evaluate_rewrite, replace_nodes
from support.stubs import apply_passes, create_stub_evaluator


def test_nan_that_only_fused_kernel_propagates_is_tolerated():
    data = np.random.default_rng(0).standard_normal((1, 16, 3, 2))
    data[0, :, 0, 0] = data[0, :, 2, 1] = np.nan
    graph = "(float[1,16,3,2] x) => (float[1,16,2,1] y) { y = MaxPool<kernel_shape=[2,2]>(x) }"
    assert get_label(evaluate_program(parse_program(graph, x=data))) == "non-finite"


MASKED = """(float[4] x) => (float[4] y) <float[4] m = {{0, 0, {0}, {0}}}, float low = {{-1e9}}>
    {{ t = Add(x, m)  {1} }}"""
COMPUTED_MASK = """(float[4] x) => (float[4] y) <float[4] keep = {1, 1, 0, 0}, float tiny = {1e-3}>
    { m = Log(keep)  t = Add(x, m)  y = Softmax(t) }"""
GUARDED = """(float[4] x) => (float[4] y) <float zero = {0}>
    { r = Log(x)  c = Greater(x, zero)  y = Where(c, r, zero) }"""


@pytest.mark.parametrize(
    ("graph", "fault"),
    [
        (MASKED.format("-inf", "y = Identity(t)"), "t = Identity(x)"),
        (MASKED.format("-inf", "y = Identity(t)"), "t = Sub(x, m)"),
        (MASKED.format("-inf", "y = Identity(t)"), "y = Max(t, low)"),
        (MASKED.format("-inf", "y = Identity(t)"), "n = Sub(m, m)  y = Add(t, n)"),
        (MASKED.format("-inf", "y = Softmax(t)"), "t = Identity(x)"),
        (MASKED.format("-inf", "y = Softmax(t)"), "n = Sub(m, m)  u = Add(t, n)  y = Softmax(u)"),
        (MASKED.format("-inf", "y = Sigmoid(t)"), "t = Sub(x, m)"),
        (MASKED.format("nan", "y = Identity(t)"), "t = Identity(x)"),
        (MASKED.format("nan", "y = Tanh(t)"), "t = Identity(x)"),
        (MASKED.format("-3.4028234e38", "y = Softmax(t)"), "r = Sqrt(x)  n = Sub(r, r)  s = Softmax(t)  y = Add(s, n)"),
        (MASKED.format("-3.4028234e38", "y = Identity(t)"), "y = Max(t, low)"),
        (
            MASKED.format("-inf", "s = Tanh(x)  u = Add(s, m)  y = Mul(u, x)"),
            "n = Sub(m, m)  v = Add(s, n)  u = Add(v, m)",
        ),
        (COMPUTED_MASK, "k = Add(keep, tiny)  m = Log(k)"),
        (GUARDED, "f = Cast<to=1>(c)  y = Mul(f, r)"),
    ],
)
def test_defined_result_of_non_finite_value_is_required(graph, fault):
    assert evaluate_rewrite(graph, [fault], {"x": [1, 2, -3, 4]}) == "wrong-value"


def test_experiment_does_not_clear_a_pass_that_is_wrong_only_once():
    graph = "(float[1] x) => (float[1] y) { y = Sqrt(x) }"
    faults = iter([["n = Neg(x)  y = Sqrt(n)"]])
    run_fused = apply_passes(rewrite=lambda model: replace_nodes(*next(faults, ["a = Abs(x)  y = Sqrt(a)"]))(model))
    assert get_label(create_stub_evaluator(run_fused).evaluate_program(compile_graph(graph, x=[1e30]))) == "wrong-value"
