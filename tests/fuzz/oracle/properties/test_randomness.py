import numpy as np
import pytest
from support import compile_graph, evaluate_program, get_label, parse_program
from support.graph_edits import replace_nodes
from support.stubs import apply_passes, create_stub_evaluator

GRAPH = """(float[4] x) => (float[{size}] y) <float half = {{0.5}}, float tiny = {{1e-3}}, bool yes = {{1}},
    float[4] frozen = {{0.3, -1, 2, 0.1}}> {{ a = RandomNormalLike(x)  b = RandomNormalLike(x)  {body} }}"""


def evaluate_with_random_rewrite(graph, *replacements):
    """The pass rewrites only models that have a random operator, as one that matches such an operator does."""

    def apply_pass(model):
        is_random = any(node.op_type in ("RandomNormalLike", "Dropout") for node in model.graph.node)
        return replace_nodes(*replacements)(model) if is_random else model

    evaluator = create_stub_evaluator(apply_passes(rewrite=apply_pass))
    return evaluator.evaluate_program(compile_graph(graph, x=np.ones(4)))


@pytest.mark.parametrize(
    ("size", "body", "fault", "expected_detail"),
    [
        (4, "y = Add(x, a)", "a = Identity(frozen)", "no longer varies"),
        (4, "y = Sub(a, b)", "b = Identity(a)", "no longer varies"),
        (4, "y = Add(a, b)", "b = Identity(a)", "spread"),
        (4, "y = Add(a, b)", "b = Identity(frozen)", "mean"),
        (4, "y = Add(x, a)", "a = RandomNormalLike<scale=1.3>(x)", "spread"),
        (4, "y = Dropout(x, half, yes)", "y = Identity(x)", "spread"),
        (4, "y = Add(x, a)", "n = RandomNormal<shape=[1]>()  s = Shape(x)  a = Expand(n, s)", "correlation"),
        (8, "y = Concat<axis=0>(a, b)", "b = Neg(a)", "correlation"),
        (4, "c = Mul(b, tiny)  y = Add(a, c)", "b = Identity(frozen)", "2 random operators"),
    ],
)
def test_lost_randomness(size, body, fault, expected_detail):
    verdict = evaluate_with_random_rewrite(GRAPH.format(size=size, body=body), fault)
    assert get_label(verdict) == "randomness-lost"
    assert expected_detail in verdict.detail


@pytest.mark.parametrize(
    ("body", "rewrite"),
    [
        ("y = Mul(a, half)", "y = RandomNormalLike<scale=0.5>(x)"),
        ("y = Div(a, b)", "r = Reciprocal(b)  y = Mul(a, r)"),
        ("s = Shape(b)  y = Reshape(a, s)", "b = Identity(x)"),
    ],
)
def test_rewrite_that_keeps_the_distribution(body, rewrite):
    assert get_label(evaluate_with_random_rewrite(GRAPH.format(size=4, body=body), rewrite)) == "equivalent"


def test_wrong_shape_of_random_output():
    graph = GRAPH.format(size=4, body="y = Neg(a)")
    assert get_label(evaluate_with_random_rewrite(graph, "a = RandomNormal<shape=[1]>()")) == "wrong-shape"


@pytest.mark.parametrize("body", ["y = Dropout(x, half, yes)", "a = Dropout(x, half, yes)  y = Dropout(a, half, yes)"])
def test_correlated_masks_of_the_dropout_kernel_are_no_finding(body):
    graph = f"(float[240] x) => (float[240] y) <float half = {{0.5}}, bool yes = {{1}}> {{ {body} }}"
    assert get_label(evaluate_program(parse_program(graph, x=np.ones(240)))) == "equivalent"
