"""Passes that lower precision on purpose, with and without an injected fault."""

import itertools

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def convert_to_float16(model, keep_io_types=False):
    converted = OnnxModel(convert_float_to_float16(model, keep_io_types=keep_io_types))
    # The converter appends its Casts, whichever node reads them.
    converted.topological_sort()
    return converted.model


def convert_inner_values(model):
    return convert_to_float16(model, keep_io_types=True)


def _round_values(model, precision):
    """Round each float32 input, weight and result. onnxruntime runs many float16 kernels in float32, and skips that."""
    graph, inferred = model.graph, shape_inference.infer_shapes(model).graph
    infos = (*inferred.input, *inferred.value_info, *inferred.output)
    float_names = {info.name for info in infos if info.type.tensor_type.elem_type == TensorProto.FLOAT}
    float_names.update(tensor.name for tensor in graph.initializer if tensor.data_type == TensorProto.FLOAT)
    nodes, suffixes = [], itertools.count()

    def add_rounding(name, rounded_name):
        narrow_name = f"narrow{next(suffixes)}"
        nodes.append(helper.make_node("Cast", [name], [narrow_name], to=precision))
        nodes.append(helper.make_node("Cast", [narrow_name], [rounded_name], to=TensorProto.FLOAT))
        return rounded_name

    for node in graph.node:
        node.input[:] = [
            add_rounding(name, f"rounded{next(suffixes)}") if name in float_names else name for name in node.input
        ]
        nodes.append(node)
        for index, name in enumerate(node.output):
            if name in float_names:
                node.output[index] = f"exact{next(suffixes)}"
                add_rounding(node.output[index], name)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    return model


def round_values_to_float16(model):
    return _round_values(model, TensorProto.FLOAT16)


def round_values_to_bfloat16(model):
    return _round_values(model, TensorProto.BFLOAT16)


def convert_and_drop_mantissa_bits(model):
    """Keep 5 of the 10 mantissa bits of each weight: an error of at most 3%."""
    model = convert_to_float16(model)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            bits = numpy_helper.to_array(tensor).view(np.uint16) & 0xFFE0
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(bits).view(np.float16), tensor.name))
    return model
