"""`check` and `compare` on a large model whose output rounding alone changes completely."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import FAULTY, check_model, parse_model
from support.in_process import invoke_cli

from fusefuzz.check import chaotic_outputs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

# onnxruntime rewrites this to one Div, which rounds differently.
FIRST_NODES = "inverse = Div(one, divisor) x0 = Mul(inverse, x)"
LAYERS = " ".join(f"a{index} = Mul(x{index}, four) x{index + 1} = Sin(a{index})" for index in range(60))
# The output is large at a few elements, and rounding decides at which ones.
SPIKES = "scaled = Mul(x60, gain) spikes = Exp(scaled)"
SIGNATURE = (
    "(float[4096] x, float[4096] divisor) => (float[4096] y) <float one = {1}, float four = {4}, float gain = {80}>"
)


@pytest.fixture(autouse=True)
def treat_every_model_as_large(monkeypatch):
    monkeypatch.setattr("fusefuzz.programs.model_io.MAX_IN_MEMORY_NODES", 0)


def save_model(name, first_nodes=FIRST_NODES, last_nodes="y = Identity(spikes)"):
    onnx.save(parse_model(f"{SIGNATURE} {{ {first_nodes} {LAYERS} {SPIKES} {last_nodes} }}"), name)
    return Path(name)


@pytest.mark.parametrize("is_large", [True, False])
def test_check_tolerates_rounding(monkeypatch, is_large):
    monkeypatch.setattr("fusefuzz.programs.model_io.MAX_IN_MEMORY_NODES", 0 if is_large else np.inf)
    findings, text = check_model(save_model("model.onnx"), sample_count=1)
    assert (findings, "tolerated: amplified-rounding" in text) == ([], True)


def test_check_tolerates_rounding_beside_a_random_operator():
    path = save_model("model.onnx", last_nodes="noise = RandomUniformLike(spikes) y = Add(spikes, noise)")
    findings, text = check_model(path, sample_count=1)
    assert (findings, "tolerated: amplified-rounding" in text) == ([], True)


def test_envelope_alone_does_not_explain_rounding(monkeypatch):
    monkeypatch.setattr(chaotic_outputs, "MIN_OUTLIER_COUNT", np.inf)
    paths = (save_model("model.onnx"), save_model("optimized.onnx", "x0 = Div(x, divisor)"))
    invoke_cli("compare", *paths, "--samples", 1, status=1)


def test_check_finds_a_bug_downstream_of_a_chaotic_value():
    path = save_model("model.onnx", last_nodes="t = Neg(spikes) y = Relu(t)")
    (finding,), _ = check_model(path, target=f"{FAULTY}:wrong_value", sample_count=1)
    assert finding.operators == ["Relu"]


@pytest.mark.parametrize(("first_nodes", "status"), [("x0 = Div(x, divisor)", 0), ("x0 = Mul(x, divisor)", 1)])
def test_compare_distinguishes_rounding_from_a_changed_node(first_nodes, status):
    paths = save_model("model.onnx"), save_model("optimized.onnx", first_nodes)
    invoke_cli("compare", *paths, "--samples", 1, status=status)
