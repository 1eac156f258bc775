"""Shared by the benchmarks: runs the fusefuzz command, and measures its time and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import psutil
from onnx import helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).parent.parent
FUSION_PASSES = ROOT / "tests" / "support" / "fusion_passes.py"
MB = 2**20
# Sampling memory costs CPU time, so a long command is sampled less often after its first minute.
FAST_SAMPLE_SECONDS, SLOW_SAMPLE_SECONDS, FAST_SAMPLING_SECONDS = 0.2, 2.0, 60.0
COMMANDS_WITH_OUTPUT_DIRECTORY = ("run", "check", "merge")

_temporary_root = tempfile.TemporaryDirectory(prefix="fusefuzz-benchmark-")


@dataclass
class CommandResult:
    output_directory: Path
    exit_status: int = 0
    output: str = ""
    seconds: float = 0.0
    # Peak bytes of the largest process, and of all processes with shared pages counted once.
    peak_process_bytes: int = 0
    peak_total_bytes: int = 0

    @property
    def summary(self) -> Any:
        return json.loads((self.output_directory / "summary.json").read_bytes())

    @property
    def findings(self) -> list[Any]:
        return [json.loads(path.read_bytes()) for path in self.output_directory.glob("findings/*/finding.json")]

    @property
    def programs_per_second(self) -> float:
        return self.summary["programs"] / self.seconds


def create_temporary_directory() -> Path:
    return Path(tempfile.mkdtemp(dir=_temporary_root.name))


def run_fusefuzz(
    *arguments: object,
    output_directory: Path | None = None,
    package_directory: Path | None = None,
    sample_memory: bool = False,
    on_sample: Callable[[CommandResult, int], object] | None = None,
) -> CommandResult:
    """Run a command, of the release in `package_directory` if that is given.

    With `sample_memory`, `on_sample` receives the bytes of the largest process at each sample.
    """
    environment = os.environ | ({"PYTHONPATH": str(package_directory)} if package_directory else {})
    result = CommandResult(output_directory or create_temporary_directory() / "out")
    command = [sys.executable, "-m", "fusefuzz", *map(str, arguments)]
    if arguments[0] in COMMANDS_WITH_OUTPUT_DIRECTORY:
        command += ["--out", str(result.output_directory)]
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=environment)
        while sample_memory and process.poll() is None:
            try:
                usages = [member.memory_full_info() for member in (process, *process.children(recursive=True))]
            except psutil.Error:
                continue
            result.seconds = time.perf_counter() - start_time
            process_bytes = max(usage.rss for usage in usages)
            total_bytes = sum(getattr(usage, "pss", usage.uss) for usage in usages)
            result.peak_process_bytes = max(result.peak_process_bytes, process_bytes)
            result.peak_total_bytes = max(result.peak_total_bytes, total_bytes)
            if on_sample:
                on_sample(result, process_bytes)
            time.sleep(FAST_SAMPLE_SECONDS if result.seconds < FAST_SAMPLING_SECONDS else SLOW_SAMPLE_SECONDS)
        result.exit_status, result.seconds = process.wait(), time.perf_counter() - start_time
        log.seek(0)
        result.output = log.read()
    return result


@contextlib.contextmanager
def pin_to_one_core():
    """Restrict this process and its children to one core, on systems that support CPU affinity."""
    process = psutil.Process()
    with contextlib.ExitStack() as stack:
        if hasattr(process, "cpu_affinity"):
            stack.callback(process.cpu_affinity, process.cpu_affinity())
            process.cpu_affinity(process.cpu_affinity()[-1:])
        yield


def build_dense_model(layer_count: int, width: int) -> onnx.ModelProto:
    """Return a chain of MatMul, Add and Tanh layers, which onnxruntime fuses correctly."""
    rng, nodes, weights, result = np.random.default_rng(0), [], [], "x"
    for index in range(layer_count):
        weight = rng.standard_normal((width, width), np.float32) / np.float32(width**0.5)
        weights += [numpy_helper.from_array(weight, f"w{index}"), numpy_helper.from_array(weight[0], f"b{index}")]
        nodes += [
            helper.make_node("MatMul", [result, f"w{index}"], [f"m{index}"]),
            helper.make_node("Add", [f"m{index}", f"b{index}"], [f"a{index}"]),
            helper.make_node("Tanh", [f"a{index}"], [f"t{index}"]),
        ]
        result = f"t{index}"
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, width]) for name in ("x", result))
    model = helper.make_model(helper.make_graph(nodes, "dense", [x], [y]), ir_version=8)
    model.opset_import[0].version = 17
    for tensor in weights:
        model.graph.initializer.add().CopyFrom(tensor)
    return model
