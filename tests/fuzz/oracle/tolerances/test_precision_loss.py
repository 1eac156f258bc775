import numpy as np
import pytest
from support import compile_graph, evaluate_program, get_label, parse_program, run_unfused
from support.stubs import create_stub_evaluator, return_outputs

from fusefuzz import Target
from fusefuzz.oracle.tolerances.precision_loss import PRECISION_LOSSES
from fusefuzz.targets.registry import TARGET_SPECS

SIGNATURE = (
    "(float[1,1] x) => (float[1,1] y) <float s = {0.01}, uint8 z = {0}, float[1,1] w = {1}, int8[1,1] q = {100}>"
)
QDQ_PAIR = "a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)"
DEQUANTIZED_WEIGHT = "v = DequantizeLinear(q, s)  y = MatMul(x, v)"
# By pass: the nodes, and an error that is within the loss when x is 1.
LOSS_CASES = {
    "DoubleQDQPairsRemover": (f"{QDQ_PAIR}  c = QuantizeLinear(b, s, z)  y = DequantizeLinear(c, s, z)", 0.01),
    "QDQFinalCleanupTransformer": ("a = QuantizeLinear(x, s, z)  y = DequantizeLinear(a, s, z)", 0.005),
    "WeightBiasQuantization": (f"{QDQ_PAIR}  y = Gemm(b, w)", 0.004),
    "QDQSelectorActionTransformer": (DEQUANTIZED_WEIGHT, 0.004),
    "DQMatMulNBitsFusion": (DEQUANTIZED_WEIGHT, 0.004),
    "OpenVINOKernels": (DEQUANTIZED_WEIGHT, 0.01),
    "GeluApproximation": ("y = Erf(x)", 4e-4),
    "CastChainElimination": ("t = Cast<to=10>(x)  y = Cast<to=1>(t)", 9e-4),
}

FIRST_PAIR = "a = QuantizeLinear(x, fine, z)  b = DequantizeLinear(a, fine, z)"
BRANCH = f"g () => (float[3] b) {{ {FIRST_PAIR} }}"
SECOND_PAIR = "u = QuantizeLinear(t, coarse, z)  y = DequantizeLinear(u, coarse, z)"
SEPARATED_PAIRS = {
    "constant If": f"t = If(c) <then_branch={BRANCH}, else_branch={BRANCH}>",
    "addition of zero": f"{FIRST_PAIR}  t = Add(zero, b)",
    "factor that folds to one": f"{FIRST_PAIR}  one = Neg(minus_one)  t = Mul(one, b)",
}


def evaluate_on_onnxruntime(graph, opset=17, **inputs):
    return evaluate_program(parse_program(graph, opset, **inputs))


@pytest.mark.parametrize("loss", PRECISION_LOSSES, ids=lambda loss: loss.pass_name)
def test_loss_is_tolerated_only_within_its_bound_and_if_active(loss):
    nodes, error = LOSS_CASES[loss.pass_name]
    compiled = compile_graph(f"{SIGNATURE} {{ {nodes} }}", x=[[1]])
    if loss.enabled_by:
        target = Target(session_config={loss.enabled_by: "1"})
    else:
        (target,) = [Target(name) for name, spec in TARGET_SPECS.items() if loss.pass_name in spec.lossy_passes]

    def evaluate(error, target, fired_passes):
        run_fused = return_outputs(run_unfused(compiled).outputs["0"] + error, fired_passes=fired_passes)
        return get_label(create_stub_evaluator(run_fused, target).evaluate_program(compiled))

    assert evaluate(error, target, [loss.pass_name]) == "lossy-by-design"
    assert evaluate(20 * error, target, [loss.pass_name]) == "wrong-value"
    assert evaluate(error, Target(), []) == "wrong-value"


def test_each_declared_lossy_pass_has_error_model():
    declared = {name for spec in TARGET_SPECS.values() for name in spec.lossy_passes}
    assert declared == {loss.pass_name for loss in PRECISION_LOSSES if not loss.enabled_by}


@pytest.mark.parametrize("nodes", SEPARATED_PAIRS.values(), ids=SEPARATED_PAIRS)
def test_merged_pairs_are_found_through_removable_nodes(nodes):
    graph = f"""(float[3] x) => (float[3] y) <float fine = {{0.047}}, float coarse = {{0.31}}, uint8 z = {{128}},
        bool c = {{1}}, float zero = {{0}}, float minus_one = {{-1}}> {{ {nodes}  {SECOND_PAIR} }}"""
    assert get_label(evaluate_on_onnxruntime(graph, x=[-2.2, 0.7, 1.1])) == "lossy-by-design"


def test_merged_pairs_may_change_size_of_resize():
    graph = """(float[2,4] x) => (float[?,?] y)
        <float[2] k = {1, 3}, float s = {0.023}, uint8 z = {101}, uint8 o = {0}> {
        a = QuantizeLinear(k, s, z)  b = DequantizeLinear(a, s, z)  c = QuantizeLinear(b, s, o)
        d = DequantizeLinear(c, s, o)  y = Resize(x, "", d) }"""
    verdict = evaluate_on_onnxruntime(graph, x=np.eye(2, 4))
    assert (verdict.reason, verdict.difference) == ("lossy-by-design", None)


def test_merged_pairs_may_round_divisor_to_zero():
    graph = """(float[2] x) => (float[2] y, float[2] d)
        <float s = {0.31}, float t = {0.11}, uint8 z = {128}, uint8 o = {101}> {
        a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)  c = QuantizeLinear(b, t, o)
        d = DequantizeLinear(c, t, o)  e = QuantizeLinear(d, s, o)  f = DequantizeLinear(e, s, o)
        y = Reciprocal(f) }"""
    assert get_label(evaluate_on_onnxruntime(graph, x=[0.75, -0.16228414])) == "lossy-by-design"


def test_bias_of_all_zero_weight_is_quantized_with_data_scale():
    graph = """(int8[1,2,2] x) => (int8[1,1,2] y)
        <float s = {0.31}, int8 z = {-27}, float[1,2,1] w = {0, 0}, float[1] b = {-1.523556}, float t = {0.023},
         int8 o = {0}> { d = DequantizeLinear(x, s, z)  c = Conv(d, w, b)  y = QuantizeLinear(c, t, o) }"""
    # The exact result is -66. With the bias rounded to -5 * 0.31 it is -67.
    run_fused = return_outputs([[[-67, -67]]], dtype=np.int8, fired_passes=["WeightBiasQuantization"])
    verdict = create_stub_evaluator(run_fused, Target()).evaluate_program(
        compile_graph(graph, x=[[[-118, 16], [54, 8]]])
    )
    assert get_label(verdict) == "lossy-by-design"


@pytest.mark.parametrize("opset", [17, 23])
def test_errors_of_equal_weights_accumulate(opset):
    weights = ", ".join(["1"] + ["0.0998"] * 1999)
    graph = f"""(uint8[1,2000,1] x) => (uint8[1,1,1] y)
        <float s = {{0.01}}, float[1,2000,1] w = {{{weights}}}, float[1] b = {{-198}}, float t = {{0.05}},
        uint8 z = {{0}}> {{ d = DequantizeLinear(x, s, z)  c = Conv(d, w, b)  y = QuantizeLinear(c, t, z) }}"""
    assert get_label(evaluate_on_onnxruntime(graph, opset, x=np.full((1, 2000, 1), 100))) == "lossy-by-design"


@pytest.mark.parametrize("scaling", ["BatchNormalization(c, gain, zeros, zeros, ones)", "Mul(c, column)"])
def test_weight_is_quantized_after_factors_are_folded_into_it(scaling):
    graph = f"""(uint8[1,1,1,1] x) => (uint8[1,2,1,1] y) <float s = {{0.01}}, uint8 z = {{128}}, float o = {{0.002}},
        float[2,1,1,1] w = {{1,1}}, float[2] gain = {{3,0.03}}, float[2,1,1] column = {{3,0.03}},
        float[2] zeros = {{0,0}}, float[2] ones = {{1,1}}>
        {{ t = DequantizeLinear(x, s, z) c = Conv(t, w) u = {scaling} y = QuantizeLinear(u, o, z) }}"""
    assert get_label(evaluate_on_onnxruntime(graph, x=[[[[255]]]])) == "lossy-by-design"
    run_fused = return_outputs([[[[255]], [[40]]]], dtype=np.uint8, fired_passes=["WeightBiasQuantization"])
    verdict = create_stub_evaluator(run_fused, Target()).evaluate_program(compile_graph(graph, x=[[[[255]]]]))
    assert get_label(verdict) == "wrong-value"


QDQ_PAIRS = """a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)
    c = QuantizeLinear(b, s, z)  d = DequantizeLinear(c, s, z)"""


def evaluate_with_lossy_pass(graph, x, with_pass, without_pass, pass_name="DoubleQDQPairsRemover"):
    def run_fused(job):
        is_disabled = pass_name in job.disabled_passes
        return return_outputs(without_pass if is_disabled else with_pass, fired_passes=[pass_name])(job)

    evaluator = create_stub_evaluator(run_fused, Target(), passes=[pass_name])
    return get_label(evaluator.evaluate_program(compile_graph(graph, x=x)))


@pytest.mark.parametrize(
    ("with_pass", "without_pass", "expected"),
    [
        ([2.25, 3], [2, 3], "lossy-by-design"),
        ([2.25, 6], [2, 3], "wrong-value"),
        ([2.25, 3.25], [2, 3.25], "wrong-value"),
    ],
    ids=["within the bound", "beyond the bound", "within the bound, but caused by another pass"],
)
def test_loss_must_be_bounded_and_caused_by_its_pass(with_pass, without_pass, expected):
    graph = f"(float[2] x) => (float[2] d) <float s = {{0.25}}, uint8 z = {{0}}> {{ {QDQ_PAIRS} }}"
    assert evaluate_with_lossy_pass(graph, [2, 3], with_pass, without_pass) == expected


@pytest.mark.parametrize(("value", "expected"), [(0.8431, "lossy-by-design"), (0.85, "wrong-value")])
def test_gelu_approximation_is_bounded(value, expected):
    graph = "(float[1] x) => (float[1] y) { y = Erf(x) }"
    assert evaluate_with_lossy_pass(graph, [1], [value], [0.8427008], "GeluApproximation") == expected


@pytest.mark.parametrize(
    ("size", "size_without_pass", "expected"),
    [(3, 4, "lossy-by-design"), (3, 3, "wrong-shape"), (40, 4, "wrong-shape")],
)
def test_changed_size_must_be_bounded_and_caused_by_the_lossy_pass(size, size_without_pass, expected):
    graph = f"""(float[1] x) => (float[?] y) <float s = {{0.25}}, uint8 z = {{0}}, float[2] data = {{1, 1}}>
        {{ {QDQ_PAIRS} y = Resize(data, "", d) }}"""
    assert evaluate_with_lossy_pass(graph, [2], [1] * size, [1] * size_without_pass) == expected
