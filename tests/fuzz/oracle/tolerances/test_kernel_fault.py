"""onnx.reference ignores the `sequence_lens` input of LSTM, so it cannot clear a pass that changes it."""

from dataclasses import replace

import numpy as np
import pytest
from support import compile_graph, get_label
from support.graph_edits import evaluate_rewrite
from support.stubs import create_stub_evaluator, return_outputs, run_on_onnxruntime

from fusefuzz import Target
from fusefuzz.targets.jobs import OutputBoundsJob, UnfusedJob

LSTM = """(float[3,2,1] x) => (float[1,2,1] y) <float[1,4,1] w = {{0.1, -0.6, 0.6, 1.3}},
    float[1,4,1] r = {{-0.7, -1.2, -0.6, 0.4}}, int32[2] short = {{1, 2}}, int32[2] full = {{3, 3}}> {{ {} }}"""
WITHOUT_LENGTHS = "all, y = LSTM<hidden_size=1>(x, w, r)"
SHORT, FULL = (f'all, y = LSTM<hidden_size=1>(x, w, r, "", {lengths})' for lengths in ("short", "full"))


@pytest.mark.parametrize("target_name", ["onnxoptimizer", "openvino"])
@pytest.mark.parametrize(("original", "fault"), [(SHORT, WITHOUT_LENGTHS), (WITHOUT_LENGTHS, SHORT), (FULL, SHORT)])
def test_input_that_reference_ignores(original, fault, target_name):
    inputs = {"x": np.arange(6).reshape(3, 2, 1) / 3}
    assert evaluate_rewrite(LSTM.format(original), [fault], inputs, Target(target_name)) == "wrong-value"


@pytest.mark.parametrize(("values", "expected"), [([1, 2], "runtime-fault"), ([1, 3], "wrong-value")])
def test_float64_reference_overrules_unfused_kernel(values, expected):
    def run_on_faulty_kernel(job):
        return run_on_onnxruntime(replace(job, inputs={"x": np.float32([-1.5, -2])}))

    handlers = dict.fromkeys([UnfusedJob, OutputBoundsJob], run_on_faulty_kernel)
    evaluator = create_stub_evaluator(return_outputs(values), handlers=handlers)
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Abs(x) }", x=[-1, -2])
    assert get_label(evaluator.evaluate_program(compiled)) == expected
