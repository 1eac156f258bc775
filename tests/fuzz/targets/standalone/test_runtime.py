import numpy as np
import onnx
import onnxruntime
import pytest
from support import create_evaluator, parse_model, skip_unless_installed

from fusefuzz import Target
from fusefuzz.targets.jobs import FusedJob, UnfusedJob
from fusefuzz.targets.standalone import runtime
from fusefuzz.targets.standalone.protocol import SettingError
from fusefuzz.targets.standalone.runtime import Runtime

INPUTS = {"x": np.float32([1, 2])}


def test_unread_input_is_required_as_in_the_public_api():
    model = parse_model("(float[2] x, float[2] z) => (float[2] y) { y = Neg(x) }").SerializeToString()
    assert "Required inputs (['z'])" in create_evaluator().runner.run_job(UnfusedJob(model, INPUTS)).message


def test_fused_side_loads_exactly_if_the_public_api_does():
    weights = ", ".join(["0.5"] * 17)
    model = parse_model(
        "(float[1, 17, 1, 1] x) => (float[1, 1, 1, 1] y, float[1, 1, 1, 1] a)"
        f" <float[1, 17, 1, 1] w = {{{weights}}}, float[1] b = {{1}}, float[1] c = {{2}}>"
        " { a = Conv(x, w, b) s = Conv(x, w, c) y = Add(a, s) }"
    ).SerializeToString()
    try:
        onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"], enable_fallback=0)
        expected_error = ""
    except Exception:
        expected_error = "load-error"
    job = FusedJob(model, {"x": np.ones((1, 17, 1, 1), np.float32)})
    assert create_evaluator().runner.run_job(job).error == expected_error


def test_telemetry_events_are_disabled(monkeypatch):
    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("disabled"))
    Runtime(Target().get_server_settings())
    assert calls == ["disabled"]


def test_provider_needs_a_release_that_reports_its_nodes(monkeypatch):
    provider_runtime = Runtime(Target(provider="azure").get_server_settings())
    monkeypatch.setattr(runtime, "NativeSession", type("SessionWithoutAssignmentInfo", (), {}))
    with pytest.raises(SettingError, match=r"needs onnxruntime 1\.24 or later"):
        provider_runtime.start_provider()


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="requires a CPU build")
def test_listed_provider_that_cannot_be_created_does_not_fall_back_to_the_cpu(monkeypatch):
    # A GPU build lists CUDA even without its libraries. The session then has only the CPU provider, as it has here.
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(SettingError, match="could not create CUDAExecutionProvider, and would run on the CPU"):
        Runtime(Target(provider="cuda").get_server_settings()).start_provider()


def test_rewrite_rules_are_traced_for_a_model_file(tmp_path):
    onnx.save(parse_model("(float[2] x) => (float[2] y) { t = Identity(x) y = Neg(t) }"), tmp_path / "model.onnx")
    job = FusedJob(tmp_path / "model.onnx", INPUTS, traced_passes=["EliminateIdentity"])
    assert create_evaluator().runner.run_job(job).fired_passes == ["EliminateIdentity"]


@pytest.mark.slow
def test_rewriter_reports_a_changed_weight_and_returns_the_result_for_a_file(tmp_path):
    skip_unless_installed("onnxoptimizer")
    graph = "(float[2] x) => (float[2] y) <float[2] a = {1, 2}, float[2] b = {1, 2}> { t = Add(x, a) y = Mul(t, b) }"
    onnx.save(parse_model(graph), tmp_path / "model.onnx")
    result = create_evaluator("onnxoptimizer").runner.run_job(FusedJob(tmp_path / "model.onnx", INPUTS))
    optimized = onnx.ModelProto.FromString(result.optimized_model).graph
    assert (result.model_changed, len(optimized.node), len(optimized.initializer)) == (True, 2, 1)


def test_openvino_does_not_quantize_activations():
    skip_unless_installed("openvino")
    from fusefuzz.targets.standalone.adapters import openvino_calls

    model = parse_model("(float[2] x) => (float[2] y) { y = Neg(x) }").SerializeToString()
    compiled_model = openvino_calls.compile_model(openvino_calls.create_core(), model)
    assert compiled_model.get_property("DYNAMIC_QUANTIZATION_GROUP_SIZE") == 0
