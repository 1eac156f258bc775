"""`fusefuzz check` and `compare` on a model whose input is a sequence."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import FAULTY, check_model, parse_model, read_findings, run_repro_script
from support.in_process import invoke_cli

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("reduce_check_overhead")]

SIGNATURE = "(seq(float[N,2]) items) => (float[?,2] y)"
BODY = "t = ConcatFromSequence<axis=0>(items) y = Relu(t)"
# Wrong for any length but 1, and only if the sequence is an input, so reduction cannot replace it by tensors.
SEQUENCE_PASS_SOURCE = """
import onnx

def take_first_item(model):
    graph = model.graph
    if graph.input[0].type.HasField("sequence_type"):
        graph.initializer.append(onnx.helper.make_tensor("zero", onnx.TensorProto.INT64, [], [0]))
        graph.node[0].CopyFrom(onnx.helper.make_node("SequenceAt", ["items", "zero"], ["t"]))
    return model
"""


def save_graph(body, name="model.onnx", signature=SIGNATURE):
    onnx.save(parse_model(f"{signature} {{ {body} }}"), name)
    return Path(name)


def test_generated_sequences_vary_in_length():
    stdout = invoke_cli("check", save_graph(BODY), "--dim", "items.length=1:9", "--json", status=0).stdout
    assert {1, 6, 9} <= {len(sample["shapes"]) for sample in json.loads(stdout)["samples"]}


def test_empty_sequence():
    np.savez("inputs.npz", items=[])
    path = save_graph("y = SequenceLength(items)", signature="(seq(float[N,2]) items) => (int64 y)")
    assert "equivalent" in check_model(path, [Path("inputs.npz")])[1]


def test_bug_behind_ragged_sequence_is_reduced():
    np.savez("inputs.npz", **{"items[0]": -np.ones((1, 2)), "items[1]": -np.ones((3, 2))})
    (finding,), _ = check_model(save_graph(BODY), [Path("inputs.npz")], f"{FAULTY}:wrong_value")
    assert finding.operators == ["Relu"]


def test_bug_that_needs_the_sequence_input_reproduces(output_directory):
    Path("sequence_pass.py").write_text(SEQUENCE_PASS_SOURCE)
    target = ("--target", "sequence_pass.py:take_first_item")
    invoke_cli("check", save_graph(BODY), *target, "--samples", 1, "--out", output_directory, status=1)
    (finding,) = read_findings(output_directory)
    assert (finding["symptom"], run_repro_script(output_directory, finding)) == ("wrong-shape", 1)
    invoke_cli("replay", output_directory, *target, status=1)


def test_compare_locates_change_behind_sequence(output_directory):
    path, changed_path = save_graph(BODY), save_graph(BODY.replace("Relu", "Abs"), "changed.onnx")
    invoke_cli("compare", path, path, "--samples", 3, status=0)
    stdout = invoke_cli("compare", path, changed_path, "--out", output_directory, status=1).stdout
    assert "first divergence at y" in stdout
    invoke_cli("replay", output_directory, status=1)
