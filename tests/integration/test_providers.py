"""--provider, on onnxruntime's WebGPU plugin. .ci/run installs a software Vulkan driver for it."""

import importlib.util
import os
import shlex
from pathlib import Path

import onnx
import pytest
from support import (
    FAULTY,
    OLD_PYTHON,
    check_model,
    compile_graph,
    create_evaluator,
    get_label,
    parse_model,
    read_findings,
    read_summary,
    requires_old_python,
    run_cli,
    run_repro_script,
)

from fusefuzz import Target, UsageError
from fusefuzz.records.summary import CPU_PROVIDER
from fusefuzz.replay import replay_finding
from fusefuzz.targets.jobs import UnfusedJob

pytestmark = pytest.mark.slow

PLUGIN_MODULE, WEBGPU = "onnxruntime_ep_webgpu", "WebGpuExecutionProvider"
OPTIONS = ("--provider", "webgpu", "--provider-library", PLUGIN_MODULE)
TARGET = Target(provider="webgpu", provider_library=PLUGIN_MODULE)
CONV_GRAPH = "(float[1,1,2,2] x) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}> { t = Conv(x, w) y = Relu(t) }"

requires_webgpu = pytest.mark.skipif(
    not (importlib.util.find_spec(PLUGIN_MODULE) and os.environ.get("VK_DRIVER_FILES")),
    reason="requires onnxruntime-ep-webgpu, and a Vulkan driver in VK_DRIVER_FILES: see docs/providers.md",
)


@requires_webgpu
def test_both_sides_run_on_the_provider_with_its_passes():
    evaluator = create_evaluator(TARGET)
    verdict = evaluator.evaluate_program(compile_graph(CONV_GRAPH, x=[[[[1, -2], [3, -4]]]]))
    assert (get_label(verdict), "ConvActivationFusion" in verdict.fired_passes) == ("equivalent", True)
    assert list(verdict.node_counts) == [WEBGPU]
    gpu_passes = {"GroupQueryAttentionPreNormFusion", "MatMulNBitsMlpFusion"}
    assert gpu_passes <= set(evaluator.enabled_passes) - set(create_evaluator().enabled_passes)


@requires_webgpu
def test_campaign_reports_the_nodes_that_the_provider_ran(output_directory):
    options = ("--family", "gelu", "--max-programs", 3, "--seed", 0, "--jobs", 1, "--out", output_directory)
    output = run_cli("run", *OPTIONS, *options, status=0).stdout
    summary = read_summary(output_directory)
    assert (summary["provider"], summary["programs"]) == (WEBGPU, 3)
    assert f"{WEBGPU} ran {summary['nodes'][WEBGPU]} of" in output


@requires_webgpu
def test_finding_records_the_provider(output_directory):
    onnx.save(parse_model("(float[4] x) => (float[4] y) { y = Relu(x) }"), "model.onnx")
    target, settings = f"{FAULTY}:wrong_value", (*OPTIONS[2:], "--provider-option", "preferredLayout=NCHW")
    options = ("--target", target, *OPTIONS[:2], *settings, "--samples", 1, "--out", output_directory)
    output = run_cli("check", "model.onnx", *options, status=1).stdout
    (finding,) = read_findings(output_directory)
    assert (finding["provider"], finding["provider_options"]) == (WEBGPU, {"preferredLayout": "NCHW"})
    assert "the unoptimized CPU result agrees with: unfused" in output
    assert shlex.join(["--provider", WEBGPU, *settings]) in output
    assert run_repro_script(output_directory, finding) == 1

    overrides = {"name": target, "provider_library": PLUGIN_MODULE, "provider_options": finding["provider_options"]}
    assert replay_finding(output_directory / "findings" / finding["id"], overrides).status == "still fails"


@requires_webgpu
def test_provider_option_reaches_the_provider():
    # The library is given by path here.
    library = importlib.import_module(PLUGIN_MODULE).get_library_path()
    target = Target(provider=WEBGPU, provider_library=library, provider_options={"preferredLayout": "diagonal"})
    with pytest.raises(UsageError, match=r"Cannot use --provider .*Invalid preferred layout: diagonal"):
        create_evaluator(target).runner.executor.validate_target()


@requires_webgpu
def test_check_of_a_model_that_falls_back_entirely_exits_2():
    # WebGPU has no float64.
    onnx.save(parse_model("(double[2] x) => (double[2] y) { y = Neg(x) }"), "model.onnx")
    result = run_cli("check", "model.onnx", *OPTIONS, "--samples", 1, "--out", "out", status=2)
    assert f"Nothing was tested on {WEBGPU}" in result.stderr
    assert read_summary(Path("out"))["nodes"] == {CPU_PROVIDER: 2}


@requires_webgpu
def test_check_compares_the_provider_with_the_cpu():
    onnx.save(parse_model(CONV_GRAPH), "model.onnx")
    findings, text = check_model(Path("model.onnx"), target=TARGET, sample_count=1)
    assert (findings, "equivalent" in text) == ([], True)


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"provider": "abacus"}, "Cannot use --provider abacus: .* has only .*CPUExecutionProvider"),
        ({"provider": "webgpu", "provider_library": "missing.so"}, "Cannot load --provider-library .*missing.so"),
        pytest.param({"provider": "azure", "python": OLD_PYTHON}, "needs onnxruntime 1.24", marks=requires_old_python),
    ],
)
def test_unavailable_provider_is_a_usage_error(fields, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        create_evaluator(Target(**fields)).runner.executor.validate_target()


@requires_webgpu
def test_program_that_the_cpu_refuses_is_rejected():
    compiled = compile_graph("() => (int32 y) <int32 a = {2}, int32 b = {0}> { y = Div(a, b) }")
    evaluator = create_evaluator(TARGET)
    assert not evaluator.runner.run_job(UnfusedJob(compiled.serialized_model, {})).error
    assert get_label(evaluator.evaluate_program(compiled)) == "fails-unfused"


@requires_webgpu
def test_process_is_replaced_once_its_caches_are_large(monkeypatch):
    evaluator, compiled = create_evaluator(TARGET), compile_graph(CONV_GRAPH, x=[[[[1, -2], [3, -4]]]])

    def run_and_get_process_id():
        assert not evaluator.run_fused(compiled).error
        return evaluator.runner.executor._process._handler.pid

    process_id = run_and_get_process_id()
    assert run_and_get_process_id() == process_id
    monkeypatch.setattr("fusefuzz.targets.executor.MAX_PROVIDER_CACHE_BYTES", -(1 << 40))
    assert run_and_get_process_id() != process_id
