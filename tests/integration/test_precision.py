"""--precision, on onnxruntime's float16 converter with and without an injected fault."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import (
    ROOT,
    compile_graph,
    create_evaluator,
    get_label,
    parse_model,
    precision_passes,
    read_findings,
    run_cli,
    run_repro_script,
)

from fusefuzz import Target, UsageError
from fusefuzz.replay import replay_finding

pytestmark = pytest.mark.slow

PASSES = ROOT / "tests" / "support" / "precision_passes.py"
GRAPH = """(float[2,3] x) => (float[2,2] y)
    <float[3,2] w = {0.31, -1.27, 0.77, 0.59, -0.93, 1.09}, float[2] b = {0.1, 0.3}>
    { p = MatMul(x, w) s = Add(p, b) y = Tanh(s) }"""
INPUT = np.float32([[0.3, -0.7, 0.2], [1.1, 0.4, 0.9]])


def evaluate_graph(pass_name, precision, graph=GRAPH, x=INPUT, thorough=True):
    evaluator = create_evaluator(Target(f"{PASSES}:{pass_name}", precision=precision), thorough=thorough)
    return get_label(evaluator.evaluate_program(compile_graph(graph, x=x)))


@pytest.mark.parametrize(
    ("pass_name", "precision", "expected_label"),
    [
        ("convert_inner_values", None, "wrong-value"),
        ("convert_inner_values", "float16", "equivalent"),
        ("convert_to_float16", "bfloat16", "wrong-interface"),
        ("round_values_to_bfloat16", "bfloat16", "equivalent"),
        ("round_values_to_bfloat16", "float16", "wrong-value"),
        ("convert_to_float16", "float16", "equivalent"),
    ],
)
def test_rounding_at_the_precision_is_tolerated(pass_name, precision, expected_label):
    assert evaluate_graph(pass_name, precision) == expected_label


@pytest.mark.parametrize(
    ("body", "x", "thorough", "expected_label"),
    [
        ("y = Floor(x)", [2.9999, 1.5], True, "amplified-rounding"),
        ("t = Mul(x, x) y = Sqrt(t)", [1e-9, 1e-3], True, "equivalent"),
        # The square exceeds the range of float16. That is a finding in a user's model only.
        ("y = Mul(x, x)", [300, 1], True, "wrong-value"),
        ("y = Mul(x, x)", [300, 1], False, "overflow"),
        ("k = Constant<value = float {-1e9}>() y = Mul(x, k)", [0, 1], False, "overflow"),
    ],
)
def test_steps_underflow_and_overflow(body, x, thorough, expected_label):
    graph = f"(float[2] x) => (float[2] y) {{ {body} }}"
    assert evaluate_graph("round_values_to_float16", "float16", graph, x, thorough) == expected_label


def test_fault_beside_an_out_of_range_value_is_a_finding():
    graph = "(float[2] x) => (float[2] y) <float[2] w = {1.03, 1.03}> { y = Mul(x, w) }"
    assert evaluate_graph("convert_and_drop_mantissa_bits", "float16", graph, [1e5, 1], False) == "wrong-value"


def test_finding_keeps_its_precision():
    onnx.save(parse_model(GRAPH), "model.onnx")
    np.save("x.npy", INPUT)
    Path("passes.py").write_text(f"{PASSES.read_text()}\nfuse = convert_and_drop_mantissa_bits\n")
    options = ("--target", "passes.py:fuse", "--precision", "float16", "--inputs", "x.npy", "--out", "out")
    run_cli("check", "model.onnx", *options, status=1)
    (finding,) = read_findings(Path("out"))
    assert (finding["symptom"], finding["precision"]) == ("wrong-value", "float16")
    assert run_repro_script(Path("out"), finding) == 1
    Path("passes.py").write_text(f"{PASSES.read_text()}\nfuse = convert_to_float16\n")
    assert run_repro_script(Path("out"), finding) == 0
    assert replay_finding(Path("out/findings", finding["id"]), {"name": "passes.py:fuse"}).status == "fixed"


@pytest.mark.parametrize(
    ("convert", "expected_status"),
    [(precision_passes.convert_to_float16, 0), (precision_passes.convert_and_drop_mantissa_bits, 1)],
)
def test_compare_honors_precision(convert, expected_status):
    onnx.save(parse_model(GRAPH), "model.onnx")
    onnx.save(convert(parse_model(GRAPH)), "half.onnx", save_as_external_data=True, size_threshold=0)
    options = ("--precision", "float16", "--samples", 2, "--out", "out")
    run_cli("compare", "model.onnx", "half.onnx", *options, status=expected_status)
    for finding in read_findings(Path("out"))[:1]:
        assert (finding["symptom"], run_repro_script(Path("out"), finding)) == ("wrong-value", 1)


def test_unknown_precision_is_a_usage_error():
    with pytest.raises(UsageError, match="float16"):
        Target(precision="float8")
