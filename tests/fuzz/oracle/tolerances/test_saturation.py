import numpy as np
import onnx
import pytest
from support import compile_graph, create_evaluator, get_label
from support.stubs import create_stub_evaluator, run_on_onnxruntime

from fusefuzz import Target
from fusefuzz.oracle.verdict import is_acceptable
from fusefuzz.targets.jobs import ExecutionResult, UnfusedJob

GRAPH = """(float[1,2] x) => (float[1,1] y) <float[2,1] w = {100, 120}, float s = {1}, int8 z = {0}>
    { q = QuantizeLinear(w, s, z)  d = DequantizeLinear(q, s, z)  y = MatMul(x, d) }"""


def saturate_unless_weight_has_7_bits(job):
    result = run_on_onnxruntime(UnfusedJob(job.model, job.inputs))
    initializers = map(onnx.numpy_helper.to_array, onnx.ModelProto.FromString(job.model).graph.initializer)
    if any(value.tolist() == [[50], [60]] for value in initializers):
        return result
    return ExecutionResult({"0": result.outputs["0"] / 4})


@pytest.mark.parametrize(("target_name", "expected"), [("openvino", "saturation"), ("onnxoptimizer", "wrong-value")])
def test_weight_that_program_quantizes_is_reduced_to_7_bits(target_name, expected):
    evaluator = create_stub_evaluator(saturate_unless_weight_has_7_bits, Target(target_name))
    assert get_label(evaluator.evaluate_program(compile_graph(GRAPH, x=[[1, 1]]))) == expected


@pytest.mark.parametrize(("sign", "expected"), [(1, "saturation"), (-1, "wrong-value")])
def test_saturation_explains_only_outputs_behind_a_product(sign, expected):
    def run_fused(job):
        outputs = run_on_onnxruntime(UnfusedJob(job.model, job.inputs)).outputs
        saturates = job.inputs["w"].max() > 64
        return ExecutionResult({"0": outputs["0"] / 4, "1": outputs["1"] * sign} if saturates else outputs)

    graph = """(int8[2,1] w, float[1,2] x) => (float[1,1] y, float[2,1] d) <float s = {1}>
        { d = DequantizeLinear(w, s)  y = MatMul(x, d) }"""
    evaluator = create_stub_evaluator(run_fused, Target("openvino"))
    assert get_label(evaluator.evaluate_program(compile_graph(graph, w=[[127], [127]], x=[[1, 1]]))) == expected


def test_float_weight_that_target_quantizes_may_saturate():
    """WeightBiasQuantization converts `w` to int8, so the fused kernel saturates on x86 without VNNI."""
    weights = ", ".join(["1.2"] * 64)
    graph = f"""(uint8[1,64,1] x) => (uint8[1,1,1] y)
        <float[1,64,1] w = {{{weights}}}, float input_scale = {{0.005}}, float output_scale = {{1}}, uint8 z = {{0}}>
        {{ d = DequantizeLinear(x, input_scale, z)  c = Conv(d, w)  y = QuantizeLinear(c, output_scale, z) }}"""
    assert is_acceptable(create_evaluator().evaluate_program(compile_graph(graph, x=np.full((1, 64, 1), 255))))
