"""For each reason: a rewrite whose difference it explains, and faults right beside that cause, which are caught."""

from typing import NamedTuple

import numpy as np
import pytest
from support.graph_edits import evaluate_rewrite

from fusefuzz import Target
from fusefuzz.oracle.tolerances.registry import TOLERANCE_RULES

INF, NAN = np.inf, np.nan


class RuleCase(NamedTuple):
    reason: str
    graph: str
    inputs: dict
    # Arguments of `replace_nodes`. Each fault is applied after the tolerated rewrite.
    tolerated: str
    faults: list[str]


CASES = {
    "step": RuleCase(
        "amplified-rounding",
        """(float[2] x) => (float[2] y) <float w = {49}, float[2] a = {1, 0}>
            { t = Div(x, w)  u = Floor(t)  y = Abs(u) }""",
        {"x": [49, 70]},
        "y = Sub(u, a)",
        ["y = Sub(u, u)", "y = Div(a, a)"],
    ),
    "step before exact arithmetic": RuleCase(
        "amplified-rounding",
        """(float[2] x) => (bool[2] y) <float w = {49}, float less = {48.9999}, int64 axis = {0}, float[2] n = {3, 2}>
            { t = Div(x, w)  u = Ceil(t)  s = CumSum<reverse=1>(u, axis)  y = Greater(s, n) }""",
        {"x": [49, 70]},
        "t = Div(x, less)",
        ["y = GreaterOrEqual(s, n)"],
    ),
    "edge of a domain": RuleCase(
        "amplified-rounding",
        """(float[2] x) => (float[2] y) <float w = {3}, float tiny = {1e-7}, float[2] a = {5, 0}>
            { t = Sub(x, w)  y = Sqrt(t) }""",
        {"x": [3, 4]},
        "v = Sub(x, w)  t = Sub(v, tiny)",
        ["y = Add(t, a)", "u = Neg(t)  y = Sqrt(u)"],
    ),
    "sum at the edge of a domain": RuleCase(
        "amplified-rounding",
        """(float[64] x) => (float[1] y) <float w = {3}, float tiny = {1e-7}>
            { t = Sub(x, w)  r = Sqrt(t)  y = ReduceSum(r) }""",
        {"x": [3] * 63 + [4]},
        "u = Add(t, tiny)  r = Sqrt(u)",
        ["y = ReduceSum(x)"],
    ),
    "shape at a step": RuleCase(
        "amplified-rounding",
        """(float[8] x) => (int64[1,?] y, float[8] z) <float w = {49}, float more = {49.0001}>
            { t = Div(x, w)  u = Floor(t)  y = NonZero(u)  z = Neg(x) }""",
        {"x": [49] + [70] * 7},
        "t = Div(x, more)",
        ["z = Abs(x)", "u = Sub(t, t)"],
    ),
    "index at a step": RuleCase(
        "amplified-rounding",
        """(float[16] x) => (float[16] y) <float w = {49}, float[1] table = {0.0123}, float big = {1e4}>
            { t = Div(x, w)  f = Ceil(t)  m = Neg(f)  k = Cast<to=7>(m)  g = Gather(table, k)
              p = Add(g, big)  q = Sub(p, big)  y = Mul(q, t) }""",
        {"x": [49] * 16},
        "y = Mul(g, t)",
        ["y = Add(g, t)"],
    ),
    "sign of zero": RuleCase(
        "sign-of-zero",
        "(float[2] x) => (float[2] y) <float zero = {0}> { t = Add(x, zero)  y = Abs(t) }",
        {"x": [-0.0, -1]},
        "u = Neg(x)  v = Neg(u)  w = Abs(x)  c = Less(x, zero)  y = Where(c, w, v)",
        ["y = Identity(x)"],
    ),
    "sign of a divisor": RuleCase(
        "sign-of-zero",
        "(float[2] x) => (float[2] y) <float zero = {0}, float tiny = {1e-9}> { t = Add(x, zero)  y = Reciprocal(t) }",
        {"x": [-0.0, 2]},
        "t = Identity(x)",
        ["t = Neg(x)", "t = Add(x, tiny)"],
    ),
    "indeterminate form": RuleCase(
        "non-finite",
        "(float[2] x) => (float[2] y, float[2] z) <float zero = {0}> { y = Mul(x, zero)  z = Neg(x) }",
        {"x": [INF, 2]},
        "c = Less(x, x)  y = Cast<to=1>(c)",
        ["y = Sign(x)", "z = Identity(x)", "m = Constant<value_float=-1e30>()  n = Neg(x)  z = Max(n, m)"],
    ),
    "indeterminate form behind a kernel": RuleCase(
        "non-finite",
        """(float[2,2] x) => (float[2,2] y) <float three = {3}>
            { r = ReduceMean<axes=[1]>(x)  y = Div(r, x) }""",
        {"x": [[INF, INF], [1, 3]]},
        "q = Div(r, x)  n = IsNaN(q)  y = Where(n, three, q)",
        ["y = Where(n, three, x)"],
    ),
    "infinity of a kernel": RuleCase(
        "non-finite",
        """(float[2,1] x) => (float[2,1] y) <float[1,1] w = {2}> { y = MatMul(x, w) }""",
        {"x": [[INF], [1]]},
        "t = MatMul(x, w)  n = Sub(x, x)  y = Add(t, n)",
        ["y = Add(x, n)", "y = Min(t, w)"],
    ),
    "NaN in a comparison": RuleCase(
        "non-finite",
        """(float[2,2] x) => (float[2,1] y, bool[2,2] z) <float low = {-7}>
            { t = Sqrt(x)  y = ReduceMax<axes=[1]>(t)  z = IsNaN(t) }""",
        {"x": [[-1, 4], [1, 9]]},
        "n = IsNaN(t)  h = Neg(low)  c = Where(n, h, t)  y = ReduceMax<axes=[1]>(c)",
        ["y = ReduceMin<axes=[1]>(t)", "z = Less(t, t)", "a = Abs(x)  t = Sqrt(a)"],
    ),
    "clamped infinity": RuleCase(
        "non-finite",
        """(float[2] x) => (float[2] y) <float high = {6}, float lowest = {-3.4028235e38}, float low = {-1e4}>
            { t = Log(x)  c = Constant<value_float=-inf>()  y = Clip(t, c, high) }""",
        {"x": [0, 2]},
        "y = Clip(t, lowest, high)",
        ["y = Clip(t, low, high)", "y = Clip(x, lowest, high)"],
    ),
    "overflow of the fused side": RuleCase(
        "overflow",
        """(float[2] x) => (float[2] y) <float[2] small = {1e-20, 1}, float[2] large = {1e20, 1}, float[2] a = {1, -1}>
            { t = Mul(x, small)  u = Mul(t, large)  y = Sqrt(u) }""",
        {"x": [1e30, 4]},
        "t = Mul(x, large)  u = Mul(t, small)",
        ["n = Mul(u, a)  y = Sqrt(n)", "n = Neg(a)  m = Mul(u, n)  y = Sqrt(m)", "m = Min(x, large)  y = Sqrt(m)"],
    ),
    "overflow of the unfused side": RuleCase(
        "overflow",
        """(float[2] x) => (float[2] y, float[2] z) <float high = {1e30}>
            { t = Mul(x, x)  y = Sqrt(t)  z = Exp(x) }""",
        {"x": [1e30, -4]},
        "y = Abs(x)",
        ["y = Identity(x)", "e = Exp(x)  z = Min(e, high)"],
    ),
    "cast": RuleCase(
        "cast-out-of-range",
        """(float[2] x) => (uint8[2] y) <float high = {255}, float one = {1}> { y = Cast<to=2>(x) }""",
        {"x": [300, 7]},
        "t = Min(x, high)  y = Cast<to=2>(t)",
        ["u = Sub(x, one)  y = Cast<to=2>(u)"],
    ),
    "cast in a later iteration": RuleCase(
        "cast-out-of-range",
        """(float[1] x) => (uint8[2,1] y) <int64 n = {2}, bool go = {1}, float high = {255}, float low = {9}>
            { last, y = Loop(n, go, x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w, uint8[1] u)
              { d = Identity(c)  w = Mul(v, v)  u = Cast<to=2>(v) }> }""",
        {"x": [20]},
        "t = Min(v, high)  u = Cast<to=2>(t)",
        ["s = Min(v, low)  u = Cast<to=2>(s)"],
    ),
    "integer overflow": RuleCase(
        "integer-overflow",
        "(int32[2] x) => (int32[2] y) <int32 two = {2}> { t = Mul(x, two)  y = Div(t, two) }",
        {"x": [2**30 + 1, -5]},
        "y = Identity(x)",
        ["y = Abs(x)"],
    ),
    "quantized NaN": RuleCase(
        "quantizes-nan",
        """(float[2] x) => (uint8[2] y) <float s = {1}, uint8[2] first = {9, 0}, uint8[2] both = {9, 9}>
            { q = QuantizeLinear(x, s)  y = Identity(q) }""",
        {"x": [NAN, 3]},
        "y = Add(q, first)",
        ["y = Add(q, both)"],
    ),
    "kernel": RuleCase(
        "runtime-fault",
        """(int64[2] x) => (int64[2] y) <int64 one = {1}, int64[1] axes = {1}, int64[2] a = {0, 1}>
            { y = Abs(x) }""",
        {"x": [2**53 + 1, 5]},
        "u = Unsqueeze(x, axes)  y = ReduceL1<axes=[1], keepdims=0>(u)",
        ["m = ReduceL1<axes=[1], keepdims=0>(u)  y = Add(m, a)"],
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_difference_is_tolerated(case):
    assert evaluate_rewrite(case.graph, [case.tolerated], case.inputs) == case.reason


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_strict_reports_tolerated_difference(case):
    label = evaluate_rewrite(case.graph, [case.tolerated], case.inputs, strict=True)
    assert label in ("wrong-value", "wrong-shape")


@pytest.mark.parametrize("thorough", [True, False])
@pytest.mark.parametrize(("name", "fault"), [(name, fault) for name, case in CASES.items() for fault in case.faults])
def test_fault_beside_tolerated_difference_is_caught(name, fault, thorough):
    case = CASES[name]
    label = evaluate_rewrite(case.graph, [case.tolerated, fault], case.inputs, thorough=thorough)
    assert label in ("wrong-value", "wrong-shape")


@pytest.mark.parametrize("name", ["cast", "integer overflow", "quantized NaN"])
def test_fixed_tolerance_keeps_rules_for_undefined_values(name):
    case, target = CASES[name], Target("onnxoptimizer", atol=0.5)
    assert evaluate_rewrite(case.graph, [case.tolerated], case.inputs, target) == case.reason
    assert evaluate_rewrite(case.graph, [case.tolerated, case.faults[0]], case.inputs, target) == "wrong-value"


def test_only_rules_for_undefined_values_apply_with_fixed_tolerance():
    reasons = {rule.reason for rule in TOLERANCE_RULES if rule.applies_with_fixed_tolerance}
    assert reasons.isdisjoint({"amplified-rounding", "lossy-by-design", "non-finite", "overflow"})
