"""Rounding is never a failure, and no other error is mistaken for rounding."""

import numpy as np
import pytest
from support import (
    build_program,
    compile_graph,
    create_evaluator,
    evaluate_program,
    get_label,
    parse_model,
    parse_program,
)
from support.faulty_passes import perturb_first_weight
from support.stubs import apply_passes, create_stub_evaluator, return_error, return_outputs, rewrite_to

from fusefuzz.oracle.comparison import OutputComparison
from fusefuzz.oracle.envelope import Envelope
from fusefuzz.oracle.verdict import is_acceptable
from fusefuzz.targets.jobs import OutputBoundsJob


def evaluate_rewrite(compiled, graph, opset=17):
    return create_stub_evaluator(rewrite_to(graph, opset)).evaluate_program(compiled)


@pytest.mark.parametrize("opset", [17, 23])
def test_small_wrong_element_among_large_ones_is_detected(opset):
    graph = "(float[4] x) => (float[4] y) <float[4] w = {1e6,1e6,1e6,1e-3}> { y = Mul(x, w) }"
    evaluator = create_stub_evaluator(apply_passes(perturb=perturb_first_weight))
    assert get_label(evaluator.evaluate_program(compile_graph(graph, opset, x=[1] * 4))) == "wrong-value"


@pytest.mark.parametrize("opset", [17, 23])
def test_cancellation_is_amplified_rounding(opset):
    signature = "(float[3] x) => (float[3] y) <float w = {1000}>"
    compiled = compile_graph(signature + "{ t = Add(x, w) y = Sub(t, w) }", opset, x=[0.001, 0.002, 0.0033])
    assert get_label(evaluate_rewrite(compiled, signature + "{ y = Identity(x) }", opset)) == "amplified-rounding"


def test_tie_among_unrounded_values_is_not_tolerated():
    signature = "(float[2] x) => (int64[1] y)"
    compiled = compile_graph(signature + "{ y = ArgMax(x) }", x=[1, 1])
    assert get_label(evaluate_rewrite(compiled, signature + "{ y = ArgMax<select_last_index=1>(x) }")) == "wrong-value"


def test_double_requires_double_precision():
    signature = "(double[1] x) => (double[1] y)"
    in_float32 = signature + "{ t = Cast<to=1>(x) u = Sqrt(t) y = Cast<to=11>(u) }"
    assert get_label(evaluate_rewrite(compile_graph(signature + "{ y = Sqrt(x) }", x=[2]), in_float32)) == "wrong-value"


@pytest.mark.parametrize(("shift", "expected"), [(1e-4, True), (0.5, False)])
@pytest.mark.parametrize(
    "normalize",
    [
        lambda builder, x: builder.LayerNormalization(x, [1.0, 1.0], epsilon=0.0),
        lambda builder, x: builder.InstanceNormalization(x, [1.0], [0.0], epsilon=0.0),
        lambda builder, x: builder.add_vendor_node(
            "SkipLayerNormalization", x, x, [[[0.0, 0.0]]], [1.0, 1.0], epsilon=0.0
        ),
    ],
)
def test_normalization_may_round_its_mean(normalize, shift, expected):
    compiled = build_program(lambda builder: normalize(builder, builder.fed(np.float32([[[1000, 1001]]]))))
    (input_name,) = compiled.inputs
    with_shifted_mean = f"""(float[1,1,2] {input_name}) => (float[1,1,2] y) <float shift = {{{shift}}}> {{
        r = ReduceMean<axes=[-1]>({input_name})  m = Add(r, shift)  d = Sub({input_name}, m)
        p = Mul(d, d)  v = ReduceMean<axes=[-1]>(p)  s = Sqrt(v)  y = Div(d, s) }}"""
    assert is_acceptable(evaluate_rewrite(compiled, with_shifted_mean)) == expected


@pytest.mark.parametrize(("factor", "expected"), [(1.0, True), (1.01, False)])
def test_exponential_may_lose_precision_on_underflow(factor, expected):
    # Some processors flush the first row to zero, so only the second is certain to show the factor.
    signature = "(float[2,2] x) => (float[2,2] y)"
    compiled = compile_graph(f"{signature} {{ t = Softmax(x)  y = Log(t) }}", x=[[-48.75, 50.875], [1, 2]])
    rewritten = parse_model(f"{signature} <float k = {{{factor}}}> {{ t = LogSoftmax(x)  y = Mul(t, k) }}")
    # Where the row is flushed, the oracle also tests a variant without the Log, which this pattern does not match.
    fuse = apply_passes(fuse=lambda model: rewritten if model.graph.node[-1].op_type == "Log" else model)
    assert is_acceptable(create_stub_evaluator(fuse).evaluate_program(compiled)) == expected


def test_rounding_of_long_sum_is_acceptable():
    def build_conv_batch_norm(builder):
        data, weight = (np.full([1, 16, 16, 16, 16], value, np.float32) for value in (1.1, 1.3))
        statistics = [np.float32([value]) for value in (-2.36, -0.057, 1.84, 1.73)]
        return builder.BatchNormalization(builder.Conv(builder.fed(data), weight), *statistics)

    assert is_acceptable(create_evaluator().evaluate_program(build_program(build_conv_batch_norm)))


def test_division_by_value_that_approximation_rounds_to_zero_is_acceptable():
    graph = """(float[1,2] x) => (float[1,2] y)
        <float half = {0.5}, float three = {3}, float cubic = {0.044715}, float root = {0.7978846}, float one = {1}> {
        h = Mul(x, half)  p = Pow(x, three)  c = Mul(p, cubic)  s = Add(x, c)  r = Mul(s, root)  t = Tanh(r)
        gate = Add(t, one)  gelu = Mul(h, gate)  y = Div(gelu, gelu) }"""
    assert is_acceptable(evaluate_program(parse_program(graph, x=[[-5.076936, 0.9]])))


def test_comparison_without_mismatch_is_accepted():
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Exp(x) }", x=[0, 0])
    ones = np.ones(2, np.float32)
    comparison = OutputComparison("0", ones, 2 * ones, absolute_error=np.ones(2), tolerance=np.full(2, 5.0))
    assert Envelope(create_evaluator().runner, compiled, {}).expand_tolerances([comparison], 4) == []


def test_program_that_fails_when_perturbed_is_rejected():
    evaluator = create_stub_evaluator(return_outputs([5]), handlers={OutputBoundsJob: return_error("run-error")})
    verdict = evaluator.evaluate_program(compile_graph("(float[1] x) => (float[1] y) { y = Exp(x) }", x=[0]))
    assert get_label(verdict) == "fails-when-rounding-changes"
