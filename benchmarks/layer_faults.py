"""Injects an error into one layer of a model. The passes select the layer whose result the environment names."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper

LAYER_OPERATORS = ("Conv", "MatMul", "Gemm")
LAYER_VARIABLE = "FAULTY_LAYER_RESULT"


def select_middle_layer(model: onnx.ModelProto) -> str:
    results = [node.output[0] for node in model.graph.node if node.op_type in LAYER_OPERATORS]
    return results[len(results) // 2]


def scale_layer(model: onnx.ModelProto, factor: float) -> onnx.ModelProto:
    """A model that has been reduced to other nodes is returned unchanged."""
    graph, result = model.graph, os.environ[LAYER_VARIABLE]
    for index, node in enumerate(graph.node):
        if node.op_type in LAYER_OPERATORS and node.output[0] == result:
            node.output[0] = "fault_input"
            graph.node.insert(index + 1, helper.make_node("Mul", ["fault_input", "fault_factor"], [result]))
            constant = helper.make_tensor("fault_factor", onnx.TensorProto.FLOAT, [], [factor])
            graph.node.insert(index + 1, helper.make_node("Constant", [], ["fault_factor"], value=constant))
            break
    return model


def zero_layer(model: onnx.ModelProto) -> onnx.ModelProto:
    return scale_layer(model, 0.0)


def add_one_percent(model: onnx.ModelProto) -> onnx.ModelProto:
    return scale_layer(model, 1.01)


def insert_known_bug(graph: onnx.GraphProto, result: str) -> None:
    """Scale the tensor `result` by the mean of |Transpose(result) @ vector|, which MatmulTransposeFusion gets wrong."""
    node_index = next(index for index, node in enumerate(graph.node) if node.output[0] == result)
    graph.node[node_index].output[0] = "bug_input"
    constants = {"bug_vector": np.float32([1, -2, 3, 1]), "bug_shape": [4, -1]}
    graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    nodes = [
        helper.make_node("Reshape", ["bug_input", "bug_shape"], ["bug_rows"]),
        helper.make_node("Transpose", ["bug_rows"], ["bug_columns"], perm=[1, 0]),
        helper.make_node("MatMul", ["bug_columns", "bug_vector"], ["bug_product"]),
        helper.make_node("Abs", ["bug_product"], ["bug_magnitude"]),
        helper.make_node("ReduceMean", ["bug_magnitude"], ["bug_gain"]),
        helper.make_node("Mul", ["bug_input", "bug_gain"], [result]),
    ]
    for offset, node in enumerate(nodes, 1):
        graph.node.insert(node_index + offset, node)
