import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from support import parse_model

from fusefuzz.passes.channel_shuffle import add_function, channel_shuffle

X = np.arange(48, dtype=np.float32).reshape(2, 6, 2, 2)


def create_model(grouped_shape="2,2,3,2,2", output_shape="2,6,2,2", batch_size=2, perm="0,2,1,3,4", opset=17):
    graph = f"""(float[{batch_size},6,2,2] x) => (float[?,?,?,?] y)
        <int64[5] grouped_shape = {{{grouped_shape}}}, int64[4] output_shape = {{{output_shape}}}>
        {{ r = Reshape(x, grouped_shape) t = Transpose<perm=[{perm}]>(r) y = Reshape(t, output_shape) }}"""
    return parse_model(graph, opset)


def run_model(model):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"opset": 9},
        {"grouped_shape": "0,2,-1,2,2", "output_shape": "0,-1,2,2", "batch_size": "N"},
        {"grouped_shape": "-1,3,2,2,2", "output_shape": "-1,6,2,2", "batch_size": "N"},
    ],
)
def test_shuffle_is_fused_and_equivalent(options):
    model = create_model(**options)
    fused = channel_shuffle(model)
    onnx.checker.check_model(fused, full_check=True)
    assert ([node.op_type for node in fused.graph.node], len(fused.graph.initializer)) == (["ShuffleChannel"], 0)
    assert model == create_model(**options)
    np.testing.assert_array_equal(run_model(fused), run_model(model))


@pytest.mark.parametrize(
    "options",
    [
        {"opset": 8},
        {"perm": "0,2,1,4,3"},
        {"grouped_shape": "1,2,3,4,2"},
        {"output_shape": "2,6,4,1"},
        {"batch_size": "N"},
        {"grouped_shape": "-1,3,1,2,2", "output_shape": "-1,6,2,2", "batch_size": "N"},
    ],
)
def test_near_miss_is_unchanged(options):
    assert channel_shuffle(create_model(**options)) == create_model(**options)


def test_intermediate_that_is_output_prevents_fusion():
    model = create_model()
    model.graph.output.append(helper.make_empty_tensor_value_info("t"))
    assert channel_shuffle(model) == model


@pytest.mark.parametrize(("ir_version", "expected_node_count"), [(3, 1), (4, 3)])
def test_overridable_shape_prevents_fusion(ir_version, expected_node_count):
    model = create_model()
    model.ir_version = ir_version
    for tensor in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims))
    assert len(channel_shuffle(model).graph.node) == expected_node_count


def test_add_function_is_idempotent():
    model = create_model()
    add_function(model)
    add_function(model)
    assert (len(model.functions), len(model.opset_import)) == (1, 2)
