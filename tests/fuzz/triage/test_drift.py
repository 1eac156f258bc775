from functools import partial

import numpy as np
from onnx import numpy_helper
from support.triage import create_state

from fusefuzz.programs import edits


def set_operator(operator, program):
    program.nodes[0].op = operator


def test_step_that_changes_created_operator_is_refused():
    def replace_activation(model):
        node = model.graph.node[0]
        node.op_type = {"Relu": "Abs", "Tanh": "Exp"}[node.op_type]
        return model

    state = create_state("(float[2] x) => (float[2] y) { y = Relu(x) }", replace_activation, x=[-1, -2])
    assert not state.try_edit(partial(set_operator, "Tanh"))
    assert state.try_edit(partial(edits.set_tensor_value, name="x", value=np.float32([-3, 4])))


def test_step_that_changes_error_is_refused():
    def invalidate_node(model):
        node = model.graph.node[0]
        if node.op_type == "Tanh":
            node.op_type = "Missing"
        else:
            node.input[0] = f"lost_{node.op_type}"
        return model

    state = create_state("(float[2] x) => (float[2] y) { y = Relu(x) }", invalidate_node, x=[-1, -2])
    assert not state.try_edit(partial(set_operator, "Tanh"))
    assert state.try_edit(partial(set_operator, "Elu"))


def test_edit_of_constant_that_pass_ignores_is_refused():
    def assume_constants(model):
        for tensor in model.graph.initializer:
            tensor.CopyFrom(numpy_helper.from_array(np.float32({"fill": -1000, "scale": 2}[tensor.name]), tensor.name))
        return model

    graph = """(float[2] x) => (float[2] y) <float fill = {-1000}, float scale = {30}>
        { t = Mul(x, scale) y = Add(t, fill) }"""
    state = create_state(graph, assume_constants, x=[1, 2])
    assert not state.try_edit(partial(edits.set_tensor_value, name="fill", value=np.array(1, np.float32)))
    assert state.try_edit(partial(edits.set_tensor_value, name="x", value=np.float32([3, 4])))
