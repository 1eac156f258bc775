"""Verify that real models give no finding, that an error in one layer does, and that a bug is reduced to its nodes.

Usage: python benchmarks/real_models.py [NAME]...    (needs huggingface_hub, and downloads 900 MB)

With names, only the rows that contain one of them are measured, such as "verdict: Piper" or "1% error". distilgpt2 is
exported with torch and transformers, unless the variable EXPORTED_DECODER names the result of export_decoder.py.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest import mock

import onnx
import psutil
from harness import MB, create_temporary_directory, run_fusefuzz
from layer_faults import LAYER_VARIABLE, insert_known_bug, select_middle_layer
from model_zoo import MODELS, RealModel, download_minilm

from fusefuzz import Target
from fusefuzz.check.config import CheckConfig
from fusefuzz.check.model_loader import LoadedModel
from fusefuzz.check.runner import stream_check
from fusefuzz.programs.program import Array
from fusefuzz.records.summary import Summary
from fusefuzz.targets.executor import close_executors, get_executor

LAYER_FAULTS = Path(__file__).with_name("layer_faults.py")


def measure_cpu_seconds() -> float:
    """Return the CPU time of this process and its descendants, those that have exited included."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in (process, *process.children(recursive=True)))


def run_check(config: CheckConfig) -> tuple[Summary, list[str], float]:
    """Return the summary, the outcome of each sample, and the CPU seconds without start-up."""
    executor, answers = get_executor(config.target), []
    executor.validate_target()
    start_seconds = measure_cpu_seconds()
    *_, event = stream_check(config, lambda message: None, lambda stage: None, answers.append)
    seconds = measure_cpu_seconds() - start_seconds
    close_executors()
    return event.summary, [answer.tolerance_reason or str(answer.outcome) for answer in answers], seconds


def measure_baseline_seconds(model_path: Path, samples: list[dict[str, Array]]) -> float:
    """Return the CPU time to load the model and run it on `samples`, without and then with optimization."""
    import onnxruntime as ort

    start_seconds = time.process_time()
    for level in (ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
        options = ort.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 3
        session = ort.InferenceSession(model_path, options)
        for inputs in samples:
            session.run(None, inputs)
    return time.process_time() - start_seconds


def print_verdict(model: RealModel) -> None:
    with mock.patch.object(LoadedModel, "bind_sample", autospec=True, side_effect=LoadedModel.bind_sample) as spy:
        summary, outcomes, seconds = run_check(CheckConfig(model_path=model.path, sample_count=model.sample_count))
    baseline_seconds = measure_baseline_seconds(model.path, [call.args[1].inputs for call in spy.call_args_list])
    print(
        f"{model.name}: status {summary.exit_status}, {dict(Counter(outcomes))}, "
        f"{seconds:.1f} s, {seconds / baseline_seconds:.1f} times the baseline of {baseline_seconds:.2f} s",
        *(finding.title for finding in summary.findings),
        flush=True,
    )


def print_fault_detection(model: RealModel, fault: str) -> None:
    os.environ[LAYER_VARIABLE] = select_middle_layer(onnx.load(model.path))
    target = Target(f"{LAYER_FAULTS}:{fault}")
    summary, _, seconds = run_check(CheckConfig(model_path=model.path, target=target, sample_count=1))
    findings = [f"{finding.symptom} in {finding.nodes} nodes" for finding in summary.findings]
    print(f"{model.name} with {fault}: status {summary.exit_status}, {findings}, {seconds:.1f} s", flush=True)


def write_model_with_bug(model_path: Path) -> Path:
    model, copy_path = onnx.load(model_path), create_temporary_directory() / "with_bug.onnx"
    results = [
        node.output[0] for node in model.graph.node if node.op_type == "Add" and "LayerNorm.bias" in node.input[1]
    ]
    insert_known_bug(model.graph, results[len(results) // 2])
    onnx.save(model, copy_path)
    return copy_path


def print_reduction(variant: str) -> None:
    model_path = write_model_with_bug(download_minilm(variant))
    result = run_fusefuzz("check", model_path, "--samples", 1, sample_memory=True)
    print(
        f"a bug in {len(onnx.load(model_path).graph.node)} nodes, {model_path.stat().st_size / MB:.0f} MB: "
        f"{result.seconds:.1f} s, {result.peak_total_bytes / MB:.0f} MB in all processes"
    )
    for finding in result.findings:
        print(f"  {finding['culprit']}: {[node[0] for node in finding['graph']]}")


def list_rows() -> dict[str, Callable[[], None]]:
    rows = {f"verdict: {model.name}": partial(print_verdict, model) for model in MODELS}
    for model in MODELS:
        if model.is_trained_float32:
            rows[f"1% error: {model.name}"] = partial(print_fault_detection, model, "add_one_percent")
        if model.name == "Piper":
            rows["zeroed layer: Piper"] = partial(print_fault_detection, model, "zero_layer")
    return rows | {f"reduction: {name}": partial(print_reduction, name) for name in ("model", "model_quantized")}


def main(names: list[str]) -> None:
    rows = list_rows()
    for row_name in dict.fromkeys(row_name for name in names or [""] for row_name in rows if name in row_name):
        rows[row_name]()


if __name__ == "__main__":
    main(sys.argv[1:])
