"""Small passes with deliberate faults: wrong results, exceptions, crashes, hangs and unbounded memory use."""

import ctypes
import os
import sys

from onnx import helper, numpy_helper


def _create_pass(op, action):
    """Return a pass that calls `action(model, node)` for each `op` node of the main graph."""

    def run_pass(model):
        for node in model.graph.node:
            if node.op_type == op:
                action(model, node)
        return model

    return run_pass


def _create_operator_setter(op):
    """Return an action that changes the operator of its node to `op`."""
    return lambda model, node: setattr(node, "op_type", op)


def _replace_with_flatten(model, node):
    # Skip a node with a consumer, which would turn the wrong shape into a load error.
    if any(node.output[0] in other.input for other in model.graph.node):
        return

    node.op_type = "Flatten"
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")


def _raise_error_with_markup(model, node):
    raise ValueError("<b>no</b> & never")


def _loop_forever(model, node):
    while True:
        pass


def _exhaust_memory(model, node):
    buffers = []
    while True:
        buffers.append(b"x" * 50_000_000)


def _use_standard_streams(model, node):
    print("pass output")
    os.write(2, b"pass output")
    node.name = input() if sys.stdin.isatty() else "renamed"
    node.op_type = "Relu"


wrong_value = _create_pass("Relu", _create_operator_setter("Abs"))
wrong_tanh = _create_pass("Tanh", _create_operator_setter("Sigmoid"))
wrong_shape = _create_pass("Relu", _replace_with_flatten)
exception = _create_pass("Relu", _raise_error_with_markup)
segfault = _create_pass("Relu", lambda model, node: ctypes.string_at(0))
infinite_loop = _create_pass("Relu", _loop_forever)
memory_exhaustion = _create_pass("Relu", _exhaust_memory)
use_standard_streams = _create_pass("Relu", _use_standard_streams)


def no_op(model):
    return model


def append_identity(model):
    """A sound pass that changes every model."""
    model.graph.node.append(helper.make_node("Identity", [model.graph.output[0].name], ["appended"]))
    return model


def perturb_first_weight(model):
    """Multiply the last element of the first initializer by 1.01."""
    for tensor in model.graph.initializer[:1]:
        value = numpy_helper.to_array(tensor).copy()
        value.flat[-1] *= 1.01
        tensor.CopyFrom(numpy_helper.from_array(value, tensor.name))
    return model


PIPELINE = {"identity": append_identity, "relu": wrong_value, "rest": no_op}
