"""Compare fusefuzz with NNSmith, and `check` with Polygraphy's `debug reduce`, on one core each.

Usage: python benchmarks/peers.py PYTHON [SECONDS]
PYTHON has nnsmith==0.1.0, a CPU build of torch, polygraphy, onnx_graphsurgeon, onnx and onnxruntime. Linux only.
"""

import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from harness import ROOT, build_dense_model, create_temporary_directory, pin_to_one_core, run_fusefuzz
from onnx import helper, numpy_helper

from fusefuzz import Target, UsageError
from fusefuzz.oracle.evaluator import create_evaluator
from fusefuzz.programs import model_io
from fusefuzz.programs.input_generation import generate_inputs

# Polygraphy runs this on each candidate. It exits 0 if both sides agree.
COMPARISON_SCRIPT = """
import numpy as np, onnxruntime as ort
outputs = []
for level in (0, 99):
    options, rng = ort.SessionOptions(), np.random.default_rng(0)
    options.graph_optimization_level = ort.GraphOptimizationLevel(level)
    session = ort.InferenceSession("polygraphy_debug.onnx", options)
    inputs = {i.name: np.asarray(rng.standard_normal(i.shape), "f") for i in session.get_inputs()}
    outputs.append(session.run(None, inputs))
raise SystemExit(not all(np.allclose(a, b, atol=1e-4) for a, b in zip(*outputs)))
"""


def evaluate_models(paths: list[Path]) -> tuple[set[str], Counter[str]]:
    """Return the passes that fire and the count of each verdict. NNSmith pickles its inputs, so new ones are used."""
    evaluator, fired_passes, verdict_counts = create_evaluator(Target()), set(), Counter()
    for path in paths:
        try:
            model = model_io.read_model(path)
            inputs = generate_inputs(model, {}, np.random.default_rng(0))
            compiled = model_io.load_compiled_program(model, path, inputs, create_temporary_directory())
        except UsageError:
            continue
        verdict = evaluator.evaluate_program(compiled, traced_passes=evaluator.enabled_passes)
        fired_passes.update(verdict.fired_passes)
        verdict_counts[f"{type(verdict).__name__} {getattr(verdict, 'reason', '')}".strip()] += 1
    return fired_passes, verdict_counts


def run_nnsmith(python: str, seconds: int, *, save_programs: bool) -> tuple[Path, str]:
    """Return NNSmith's output directory and its log."""
    directory = create_temporary_directory()
    options = [f"fuzz.time={seconds}s", "model.type=onnx", "backend.type=onnxruntime"]
    # Without `crash_safe`, a crash of onnxruntime ends the run.
    options += [f"fuzz.root={directory}/bugs", "fuzz.seed=1", "fuzz.crash_safe=true"]
    if save_programs:
        options.append(f"fuzz.save_test={directory}/all")
    command = [python, ROOT / "benchmarks" / "run_nnsmith.py", *options]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"NNSmith exited with status {process.returncode}:\n{process.stderr}")
    return directory, process.stdout + process.stderr


def benchmark_nnsmith(python: str, seconds: int) -> None:
    directory, log = run_nnsmith(python, seconds, save_programs=False)
    totals = [line.partition("Total ")[2] for line in log.splitlines() if "Total " in line]
    reports = list(directory.glob("bugs/*/model.onnx"))
    node_counts = [len(onnx.load(path).graph.node) for path in reports] or [0]
    print(f"NNSmith, {seconds} s: {totals}")
    print(
        f"  verdicts on its reports: {dict(evaluate_models(reports)[1])}; median {statistics.median(node_counts)} nodes"
    )
    # Saving every program slows NNSmith down, so the fired passes come from a separate run.
    directory, _ = run_nnsmith(python, seconds, save_programs=True)
    models = list(directory.glob("all/*/model.onnx"))
    print(f"  {len(evaluate_models(models)[0])} passes fired on {len(models)} saved programs")


def write_model_with_bug(layer_count: int) -> Path:
    """Write a dense model in whose middle a Relu feeds a Clip's upper bound, which FuseReluClip gets wrong."""
    model, node_index = build_dense_model(layer_count, 8), 3 * (layer_count // 2)
    graph = model.graph
    source, graph.node[node_index].input[0] = graph.node[node_index].input[0], "clipped"
    graph.initializer.append(numpy_helper.from_array(np.float32(-5), "lower"))
    graph.node.insert(node_index, helper.make_node("Clip", [source, "lower", "upper"], ["clipped"]))
    graph.node.insert(node_index, helper.make_node("Relu", ["minimum"], ["upper"]))
    graph.node.insert(node_index, helper.make_node("ReduceMin", [source], ["minimum"], keepdims=0))
    path = create_temporary_directory() / "model.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def benchmark_polygraphy(python: str) -> None:
    for layer_count in (5, 17):
        path = write_model_with_bug(layer_count)
        (path.parent / "compare.py").write_text(COMPARISON_SCRIPT)
        command = [Path(python).with_name("polygraphy"), "debug", "reduce", path, "-o", "reduced.onnx"]
        start_time = time.perf_counter()
        subprocess.run([*command, "--check", python, "compare.py"], cwd=path.parent, capture_output=True)
        seconds, result = time.perf_counter() - start_time, run_fusefuzz("check", path)
        before, after = (len(onnx.load(file).graph.node) for file in (path, path.with_name("reduced.onnx")))
        print(f"{before} nodes: Polygraphy leaves {after} in {seconds:.1f} s; ", end="")
        print(f"check leaves {result.findings[0]['nodes']} in {result.seconds:.1f} s")


def benchmark_fusefuzz(seconds: int) -> None:
    result = run_fusefuzz("run", "--seed", 1, "--max-time", seconds)
    findings = result.findings
    print(
        f"fusefuzz, {seconds} s: {result.programs_per_second:.0f} programs/s, {len(result.summary['passes'])} passes, "
        f"{len(findings)} findings in {len(result.summary['issues'])} issues, "
        f"median {statistics.median(finding['nodes'] for finding in findings)} nodes"
    )


@pin_to_one_core()
def main(python: str, seconds: int) -> None:
    benchmark_fusefuzz(seconds)
    benchmark_nnsmith(python, seconds)
    benchmark_polygraphy(python)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 360)
