"""Protobuf passes for patterns that no built-in family has. Each has one injected fault, unless `is_sound`."""

import functools

import numpy as np
import onnx
from onnx import helper, numpy_helper


class GraphIndex:
    def __init__(self, graph):
        input_names = {value.name for value in graph.input}
        self.constants = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in input_names}
        self.producers = {name: node for node in graph.node for name in node.output}

    def get_producer(self, name, op_type):
        node = self.producers.get(name)
        return node if node is not None and node.op_type == op_type and not node.domain else None

    def get_array(self, name):
        return numpy_helper.to_array(self.constants[name]) if name in self.constants else None

    def get_float(self, name):
        array = self.get_array(name)
        return array.item() if array is not None and array.dtype == np.float32 and array.ndim == 0 else None


def get_attribute(node, name, default=None):
    return next((helper.get_attribute_value(entry) for entry in node.attribute if entry.name == name), default)


def fuse_elu(model, is_sound):
    """where(x > 0, x, (exp(x) - 1) * alpha) to Elu, in place. Fault: `alpha` is dropped."""
    index = GraphIndex(model.graph)
    for node in model.graph.node:
        if node.op_type != "Where":
            continue
        x = node.input[1]
        comparison, product = index.get_producer(node.input[0], "Greater"), index.get_producer(node.input[2], "Mul")
        if not comparison or not product or comparison.input[0] != x or index.get_float(comparison.input[1]) != 0:
            continue
        difference = index.get_producer(product.input[0], "Sub")
        if not difference or index.get_float(difference.input[1]) != 1:
            continue
        exponential, alpha = index.get_producer(difference.input[0], "Exp"), index.get_float(product.input[1])
        if exponential and exponential.input[0] == x and alpha is not None and 0 < alpha < 10:
            node.CopyFrom(helper.make_node("Elu", [x], node.output, alpha=alpha if is_sound else None))


class TopOneToArgMax:
    """The indices of TopK with k=1 to ArgMax, as a callable object. Fault: `largest` is ignored."""

    def __init__(self, is_sound):
        self.is_sound = is_sound

    def __call__(self, model):
        index = GraphIndex(model.graph)
        for node in model.graph.node:
            top = index.get_producer(node.input[0], "TopK") if node.op_type == "Cast" else None
            if not top or node.input[0] != top.output[1] or len(top.input) != 2:
                continue
            count = index.get_array(top.input[1])
            if count is None or count.tolist() != [1] or not self.is_float_input(model.graph, top.input[0]):
                continue
            if self.is_sound and not get_attribute(top, "largest", 1):
                continue
            node.input[0] = name = f"{node.output[0]}_indices"
            arg_max = helper.make_node("ArgMax", top.input[:1], [name], axis=get_attribute(top, "axis", -1))
            model.graph.node.insert(0, arg_max)
            break
        return model

    def is_float_input(self, graph, name):
        return any(value.name == name and value.type.tensor_type.elem_type == 1 for value in graph.input)


class ResizeOptimizer:
    """Moves a pointwise Conv before a nearest upsampling, as a bound method. Fault: the Conv may have padding."""

    def __init__(self, is_sound):
        self.is_sound = is_sound

    def run(self, model: onnx.ModelProto):
        index = GraphIndex(model.graph)
        for position, conv in enumerate(model.graph.node):
            resize = index.get_producer(conv.input[0], "Resize") if conv.op_type == "Conv" else None
            if resize and self.is_upsampling(index, resize) and self.is_pointwise(index, conv):
                moved = helper.make_node("Resize", [f"{conv.output[0]}_small", *resize.input[1:]], conv.output)
                moved.attribute.extend(resize.attribute)
                conv.input[0], conv.output[0] = resize.input[0], moved.input[0]
                model.graph.node.insert(position + 1, moved)
                break
        return model

    def is_upsampling(self, index, resize):
        scales = index.get_array(resize.input[2]) if len(resize.input) == 3 else None
        if scales is None or scales.tolist() != [1, 1, 2, 2] or get_attribute(resize, "axes"):
            return False
        is_cropping = get_attribute(resize, "coordinate_transformation_mode") == b"tf_crop_and_resize"
        return get_attribute(resize, "mode", b"nearest") == b"nearest" and not is_cropping

    def is_pointwise(self, index, conv):
        weight = index.get_array(conv.input[1])
        if weight is None or weight.shape[2:] != (1, 1) or max(get_attribute(conv, "strides", [1])) > 1:
            return False
        return not (self.is_sound and any(get_attribute(conv, "pads", [])))


elu_faulty, elu_sound = functools.partial(fuse_elu, is_sound=False), functools.partial(fuse_elu, is_sound=True)
top_one_faulty, top_one_sound = TopOneToArgMax(False), TopOneToArgMax(True)
resize_faulty, resize_sound = ResizeOptimizer(False).run, ResizeOptimizer(True).run
