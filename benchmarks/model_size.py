"""Measure how the time and the memory of `check` and `compare` grow with the nodes and the bytes of a model.

Usage: python benchmarks/model_size.py [NAME]...    (needs 12 GB of memory, and as much temporary disk space)

With names, only the rows that contain one of them are measured, such as "50000 nodes" or "check with a bug".
"""

import contextlib
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import psutil
from harness import MB, CommandResult, create_temporary_directory, run_fusefuzz
from layer_faults import insert_known_bug
from onnx import helper


class ModelSize(NamedTuple):
    name: str
    layer_count: int
    width: int
    has_bug_rows: bool = False


MODEL_SIZES = (
    ModelSize("100 nodes", 25, 16, has_bug_rows=True),
    ModelSize("1000 nodes", 250, 16),
    ModelSize("10000 nodes", 2_500, 16),
    ModelSize("50000 nodes", 12_500, 16, has_bug_rows=True),
    ModelSize("10 MB", 38, 264, has_bug_rows=True),
    ModelSize("240 MB", 38, 1_288),
    ModelSize("2.4 GB", 38, 4_096, has_bug_rows=True),
)


def write_weights(size: ModelSize, path: Path) -> list[onnx.TensorProto]:
    """Write the weights as external data, one at a time, and return the initializers that refer to them."""
    rng, initializers = np.random.default_rng(0), []
    with path.open("wb") as file:
        for index in range(size.layer_count):
            for name, shape in ((f"w{index}", (size.width, size.width)), (f"b{index}", (size.width,))):
                value = (rng.random(shape, np.float32) - 0.5) / np.float32(size.width**0.5)
                tensor = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT, dims=shape)
                tensor.data_location = onnx.TensorProto.EXTERNAL
                for key, entry in (("location", path.name), ("offset", file.tell()), ("length", value.nbytes)):
                    tensor.external_data.add(key=key, value=str(entry))
                value.tofile(file)
                initializers.append(tensor)
    return initializers


def build_model(size: ModelSize, initializers: list[onnx.TensorProto], *, uses_gemm: bool = False) -> onnx.ModelProto:
    """Return layers of h + Tanh(h @ w + b). The residual connection carries an error in any layer to the output."""
    nodes = []
    for index in range(size.layer_count):
        state, weight, bias, product, biased, activation = (f"{prefix}{index}" for prefix in "hwbmat")
        if uses_gemm:
            nodes.append(helper.make_node("Gemm", [state, weight, bias], [biased]))
        else:
            nodes.append(helper.make_node("MatMul", [state, weight], [product]))
            nodes.append(helper.make_node("Add", [product, bias], [biased]))
        nodes.append(helper.make_node("Tanh", [biased], [activation]))
        nodes.append(helper.make_node("Add", [state, activation], [f"h{index + 1}"]))
    graph_input, graph_output = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, size.width])
        for name in ("h0", f"h{size.layer_count}")
    )
    graph = helper.make_graph(nodes, "residual", [graph_input], [graph_output], initializers)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def write_models(size: ModelSize, directory: Path) -> None:
    """Write the original, an equivalent of it, and a faulty copy of each. They share one file of weights."""
    initializers, middle_result = write_weights(size, directory / "weights.bin"), f"h{size.layer_count // 2}"
    original, optimized = build_model(size, initializers), build_model(size, initializers, uses_gemm=True)
    onnx.save(original, directory / "original.onnx")
    onnx.save(optimized, directory / "optimized.onnx")
    insert_known_bug(original.graph, middle_result)
    next(node for node in optimized.graph.node if middle_result in node.output).op_type = "Mul"
    onnx.save(original, directory / "with_bug.onnx")
    onnx.save(optimized, directory / "changed.onnx")


def print_row(name: str, command: str, *model_paths: Path) -> None:
    cpu_seconds = 0.0

    def sample_cpu_seconds(result: CommandResult, process_bytes: int) -> None:
        nonlocal cpu_seconds
        with contextlib.suppress(psutil.Error):
            processes = psutil.Process().children(recursive=True)
            cpu_seconds = max(cpu_seconds, sum(sum(process.cpu_times()[:4]) for process in processes))

    output_directory = create_temporary_directory() / "out"
    arguments = (command, *model_paths, "--out", output_directory)
    result = run_fusefuzz(
        *arguments, output_directory=output_directory, sample_memory=True, on_sample=sample_cpu_seconds
    )
    findings = [f"{' + '.join(finding['culprit'])} in {finding['nodes']} nodes" for finding in result.findings]
    print(
        f"{name}: status {result.exit_status}, {result.seconds:.1f} s, {cpu_seconds:.1f} s of CPU time, "
        f"{result.peak_total_bytes / MB:.0f} MB in all processes",
        *findings,
        sep=", ",
        flush=True,
    )


def print_rows(names: Sequence[str] = ()) -> None:
    """Print the rows whose name contains one of `names`, or all rows."""
    for size in MODEL_SIZES:
        rows = {"check": ("check", "original"), "compare": ("compare", "original", "optimized")}
        if size.has_bug_rows:
            rows["check with a bug"] = ("check", "with_bug")
            rows["compare with a changed node"] = ("compare", "original", "changed")
        rows = {f"{size.name}, {name}": row for name, row in rows.items()}
        selected_names = [row_name for row_name in rows if any(name in row_name for name in names or [""])]
        if not selected_names:
            continue
        directory = create_temporary_directory()
        write_models(size, directory)
        for row_name in selected_names:
            command, *stems = rows[row_name]
            print_row(row_name, command, *(directory / f"{stem}.onnx" for stem in stems))
        shutil.rmtree(directory)


if __name__ == "__main__":
    print_rows(sys.argv[1:])
