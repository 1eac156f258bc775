"""`fusefuzz compare` on pairs of files."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import parse_model, read_findings, run_repro_script
from support.in_process import get_usage_error, invoke_cli

from fusefuzz.check.compare.runner import stream_comparison
from fusefuzz.check.config import CheckConfig

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

SIGNATURE = "(float[N,8] x) => (float[N,8] y) <float two = {2}, float half = {0.5}, float almost_two = {2.02}>"
ORIGINAL = "a = Tanh(x) b = Mul(a, two) c = Sin(b) d = Add(c, a) y = Sigmoid(d)"
NOISY = "n = RandomNormalLike(x) a = Add(x, n) b = Mul(a, two) y = Sin(b)"


def save_pair(original_body, optimized_body, signature=SIGNATURE, optimized_signature=None):
    onnx.save(parse_model(f"{signature} {{ {original_body} }}"), "original.onnx")
    onnx.save(parse_model(f"{optimized_signature or signature} {{ {optimized_body} }}"), "optimized.onnx")
    return "original.onnx", "optimized.onnx"


def compare_pair(*arguments, **keywords):
    """Return the exit status and the last answer."""
    original_path, optimized_path = map(Path, save_pair(*arguments, **keywords))
    answers = []
    *_, event = stream_comparison(CheckConfig(model_path=original_path), optimized_path, print, print, answers.append)
    return event.summary.exit_status, answers[-1]


@pytest.mark.parametrize(
    ("original_body", "optimized_body"),
    [
        (ORIGINAL, "c = Tanh(x) a = Div(c, half) b = Sin(a) e = Add(c, b) y = Sigmoid(e)"),
        (NOISY, "m = RandomNormalLike<scale=1.0>(x) a = Add(m, x) b = Add(a, a) y = Sin(b)"),
    ],
    ids=["renamed", "random"],
)
def test_equivalent_pair(original_body, optimized_body):
    exit_status, answer = compare_pair(original_body, optimized_body)
    assert (exit_status, answer.outcome) == (0, "equivalent")


@pytest.mark.parametrize(
    ("original_body", "optimized_body", "optimized_tensor"),
    [
        (ORIGINAL, ORIGINAL.replace("two", "almost_two"), "b"),
        (ORIGINAL, ORIGINAL.replace("Mul", "Sub"), "b"),
        (ORIGINAL, "b = Tanh(x) c = Mul(b, almost_two) a = Sin(c) e = Add(a, b) y = Sigmoid(e)", "c"),
        (NOISY, NOISY.replace("two", "almost_two"), "b"),
    ],
    ids=["constant", "operator", "renamed", "behind-random-operator"],
)
def test_changed_node_is_located(original_body, optimized_body, optimized_tensor):
    exit_status, answer = compare_pair(original_body, optimized_body)
    divergence = answer.divergence
    assert (exit_status, divergence.tensor, divergence.optimized_tensor) == (1, "b", optimized_tensor)
    assert (divergence.original_nodes, len(divergence.optimized_nodes)) == (["b = Mul(a, two)"], 1)


def test_tensor_whose_scale_is_undone_is_not_the_divergence():
    original_body = "a = Mul(x, two) b = Relu(a) c = Sin(b) y = Mul(c, two)"
    _, answer = compare_pair(
        original_body, "a = Mul(x, half) r = Relu(a) s = Div(r, half) b = Mul(s, two) c = Sin(b) y = Mul(c, almost_two)"
    )
    assert answer.divergence.tensor == "y"


def test_difference_is_found_although_model_amplifies_rounding():
    chaotic = "".join(f"a{index} = Mul(x{index}, four) x{index + 1} = Sin(a{index}) " for index in range(40))
    signature = "(float[64] x0) => (float[64] y) <float four = {4}, float other = {4.01}>"
    body = f"{chaotic} y = Neg(x40)"
    exit_status, answer = compare_pair(body, body.replace("x3, four", "x3, other"), signature)
    assert (exit_status, answer.divergence.tensor) == (1, "a3")


@pytest.mark.parametrize(
    "optimized_body",
    [
        NOISY.replace("RandomNormalLike", "RandomNormalLike<scale=2.0>"),
        NOISY.replace("RandomNormalLike(x)", "Constant<value=float {0.3}>()"),
    ],
    ids=["distribution", "folded"],
)
def test_changed_random_operator_is_a_finding(optimized_body):
    assert compare_pair(NOISY, optimized_body)[0] == 1


def test_changed_default_value_of_an_input_is_a_finding():
    signature = "(float[4] x, float w) => (float[4] y) <float w = {2}>"
    assert compare_pair("y = Mul(x, w)", "y = Mul(x, w)", signature, signature.replace("{2}", "{3}"))[0] == 1


@pytest.mark.parametrize(
    ("optimized_body", "optimized_signature", "symptom"),
    [
        (ORIGINAL.replace("two", "almost_two"), SIGNATURE, "wrong-value"),
        (ORIGINAL.replace("y =", "z ="), SIGNATURE.replace(" y)", " z)"), "wrong-interface"),
        (ORIGINAL.replace("Sin", "Unknown"), SIGNATURE, "load-error"),
    ],
)
def test_finding_reproduces(output_directory, optimized_body, optimized_signature, symptom):
    paths = save_pair(ORIGINAL, optimized_body, optimized_signature=optimized_signature)
    invoke_cli("compare", *paths, "--out", output_directory, status=1)
    (finding,) = read_findings(output_directory)
    assert finding["symptom"] == symptom
    assert run_repro_script(output_directory, finding) == 1
    assert symptom in invoke_cli("replay", output_directory, status=1).stdout
    directory = output_directory / "findings" / finding["id"]
    (directory / "optimized.onnx").write_bytes((directory / "model.onnx").read_bytes())
    assert run_repro_script(output_directory, finding) == 0
    invoke_cli("replay", output_directory, status=0)


def test_lossy_pair_is_measured_and_passes_a_fixed_tolerance():
    quantized = "a = Tanh(x) q = QuantizeLinear(a, scale, zero) d = DequantizeLinear(q, scale, zero) y = Mul(d, two)"
    signature = SIGNATURE.replace("<", "<float scale = {0.008}, int8 zero = {0}, ")
    paths = save_pair("a = Tanh(x) y = Mul(a, two)", quantized, signature)
    (answer,) = json.loads(invoke_cli("compare", *paths, "--json", status=1).stdout)["samples"]
    (error,) = answer["output_errors"]
    assert 0 < error["largest_difference"] < 0.01
    assert (error["cosine_similarity"], error["top1_agreement"]) == (pytest.approx(1, abs=1e-4), 1)
    assert (answer["detail"], answer["layer_errors"][0]["added_error"] > 1e-5) == ("wrong-value", True)
    invoke_cli("compare", *paths, "--atol", 0.01, "--rtol", 0, status=0)


def test_changed_attribute_is_printed():
    divergence = compare_pair("y = Softmax<axis=1>(x)", "y = Softmax<axis=0>(x)")[1].divergence
    assert divergence.original_nodes + divergence.optimized_nodes == [
        "y = Softmax(x, axis=1)",
        "y = Softmax(x, axis=0)",
    ]


@pytest.mark.parametrize(("factor_name", "status"), [("two", 0), ("almost_two", 1)])
def test_optimized_file_may_be_in_ort_format(factor_name, status):
    original_path, optimized_path = save_pair(ORIGINAL, ORIGINAL.replace("two", factor_name))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = "optimized.ort", 3
    onnxruntime.InferenceSession(optimized_path, options)
    invoke_cli("compare", original_path, "optimized.ort", "--samples", 1, status=status)


def test_truncated_ort_format_is_a_usage_error():
    Path("truncated.ort").write_bytes(b"\x14\0\0\0ORTM")
    assert "ORT format" in get_usage_error("compare", save_pair(ORIGINAL, ORIGINAL)[0], "truncated.ort")


def test_growth_is_noted():
    signature = "(float[1] x) => (float[?] y) <int64[1] count = {300000}, float[1] one = {1}>"
    paths = save_pair("w = Tile(one, count) y = Mul(x, w)", "y = Mul(x, w)", signature)
    model = onnx.load(paths[1])
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(300_000, np.float32), "w"))
    onnx.save(model, paths[1])
    assert "times as large" in invoke_cli("compare", *paths, "--samples", 1, status=0).stdout


def test_unusable_arguments_name_cause():
    original_path, optimized_path = save_pair(ORIGINAL, ORIGINAL)
    assert "--level does not apply" in get_usage_error("compare", original_path, optimized_path, "--level", "basic")
    assert "Cannot read absent.onnx" in get_usage_error("compare", original_path, "absent.onnx")
    Path("model.ort").write_bytes(b"\x14\0\0\0ORTM" + bytes(20))
    assert "ORT format" in get_usage_error("compare", original_path, "model.ort")
