"""Passes that are wrong only for certain input sizes or values."""

import numpy as np
from onnx import helper, numpy_helper


def drop_squeeze_axes(model):
    """Wrong if another axis has size 1."""
    for node in model.graph.node:
        if node.op_type == "Squeeze":
            del node.input[1:]
    return model


def limit_slice_end(model):
    """Wrong if the axis is longer than 128."""
    for tensor in model.graph.initializer:
        if tensor.name == "end":
            tensor.CopyFrom(numpy_helper.from_array(np.int64([128]), "end"))
    return model


def assume_right_padding(model):
    """Replaces the maximum of a mask row by its first element."""
    for node in model.graph.node:
        if node.op_type == "ReduceMax":
            node.CopyFrom(helper.make_node("Gather", [node.input[0], "first"], node.output, axis=1))
            model.graph.initializer.append(numpy_helper.from_array(np.int64([0]), "first"))
    return model


def replace_relu6_by_relu(model):
    for node in model.graph.node:
        if node.op_type == "Clip":
            node.CopyFrom(helper.make_node("Relu", node.input[:1], node.output))
    return model


def negate_then_branch(model):
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "then_branch":
            attribute.g.node[-1].op_type = "Neg"
    return model


def break_short_and_long_axes(model):
    return limit_slice_end(drop_squeeze_axes(model))
