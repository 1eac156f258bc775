"""onnx_ir passes for patterns that no built-in family has. Each has one injected fault, unless `is_sound`."""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common


def get_constant(value):
    tensor = None if value is None or value.is_graph_input() else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def get_producer(value, op_type):
    node = value.producer()
    return node if node is not None and node.op_type == op_type and node.domain == "" else None


def is_static_float(value):
    if value.dtype != ir.DataType.FLOAT or value.shape is None:
        return False
    return value.shape.is_static() and 0 not in value.shape.dims


def create_constant(array):
    return ir.node("Constant", [], {"value": ir.tensor(np.ascontiguousarray(array))})


class NodeFusion(ir.passes.InPlacePass):
    """`fuse_node` returns the nodes that replace a node, or None."""

    def __init__(self, is_sound):
        super().__init__()
        self.is_sound = is_sound

    def call(self, model):
        is_modified = False
        for node in list(model.graph):
            if node.domain == "" and (new_nodes := self.fuse_node(node)):
                outputs = new_nodes[-1].outputs
                ir.convenience.replace_nodes_and_values(model.graph, node, [node], new_nodes, node.outputs, outputs)
                is_modified = True
        return ir.passes.PassResult(model, is_modified)


class ReverseCumSumFusion(NodeFusion):
    """Flip, CumSum, flip to a reversed CumSum. Fault: `exclusive` is dropped."""

    def fuse_node(self, node):
        total = get_producer(node.inputs[0], "CumSum") if node.op_type == "Slice" else None
        flip = total and get_producer(total.inputs[0], "Slice")
        if flip is None or not is_static_float(flip.inputs[0]):
            return None
        axis = get_constant(total.inputs[1])
        if axis is None or not all(self.is_flip(entry, axis.item()) for entry in (flip, node)):
            return None
        attributes = {"reverse": 1 - total.attributes.get_int("reverse", 0)}
        if self.is_sound:
            attributes["exclusive"] = total.attributes.get_int("exclusive", 0)
        return [ir.node("CumSum", [flip.inputs[0], total.inputs[1]], attributes)]

    def is_flip(self, node, axis):
        operands = [get_constant(value) for value in node.inputs[1:]]
        if len(operands) != 4 or any(operand is None or operand.size != 1 for operand in operands):
            return False
        start, end, slice_axis, step = (operand.item() for operand in operands)
        return start == -1 and end <= -2147483647 and slice_axis == axis and step == -1


class PatchEmbeddingFusion(NodeFusion):
    """SpaceToDepth and a pointwise Conv to one strided Conv. Fault: the strides of the Conv are ignored."""

    def fuse_node(self, node):
        blocks = get_producer(node.inputs[0], "SpaceToDepth") if node.op_type == "Conv" else None
        weight = blocks and get_constant(node.inputs[1])
        if weight is None or weight.shape[2:] != (1, 1) or not is_static_float(blocks.inputs[0]):
            return None
        if node.attributes.get_int("group", 1) != 1 or any(node.attributes.get_ints("pads", [])):
            return None
        if node.attributes.get_string("auto_pad", "NOTSET") != "NOTSET" or set(blocks.attributes) != {"blocksize"}:
            return None
        size = blocks.attributes.get_int("blocksize")
        strides = node.attributes.get_ints("strides", [1, 1]) if self.is_sound else [1, 1]
        constant = create_constant(weight.reshape(len(weight), size, size, -1).transpose(0, 3, 1, 2))
        operands = [blocks.inputs[0], constant.outputs[0], *node.inputs[2:]]
        return [constant, ir.node("Conv", operands, {"strides": [size * stride for stride in strides]})]


class BoxFilterFusion(NodeFusion):
    """A depthwise Conv with equal weights to AveragePool and Mul. Fault: count_include_pad is not set."""

    def fuse_node(self, node):
        if node.op_type != "Conv" or len(node.inputs) != 2 or not is_static_float(node.inputs[0]):
            return None
        weight = get_constant(node.inputs[1])
        if weight is None or weight.shape[1:] != (1, 3, 3) or not 0 < weight.min() == weight.max() < 100:
            return None
        if node.attributes.get_int("group", 1) != len(weight) or max(node.attributes.get_ints("pads", [0])) > 1:
            return None
        if node.attributes.get_string("auto_pad", "NOTSET") != "NOTSET":
            return None
        if max(node.attributes.get_ints("dilations", [1])) > 1:
            return None
        attributes = {key: list(node.attributes.get_ints(key)) for key in ("pads", "strides") if key in node.attributes}
        attributes |= {"kernel_shape": [3, 3], "count_include_pad": int(self.is_sound)}
        pool, scale = ir.node("AveragePool", node.inputs[:1], attributes), create_constant(weight[0].sum())
        return [pool, scale, ir.node("Mul", [pool.outputs[0], scale.outputs[0]])]


class MaskedMeanFusion(NodeFusion):
    """sum(x * mask) / max(sum(mask), minimum) for a constant mask, to a weighted sum. Fault: `minimum` is ignored."""

    def fuse_node(self, node):
        if node.op_type != "Div":
            return None
        total, bound = get_producer(node.inputs[0], "ReduceSum"), get_producer(node.inputs[1], "Max")
        product = total and bound and get_producer(total.inputs[0], "Mul")
        count = product and get_producer(bound.inputs[0], "ReduceSum")
        if count is None or count.inputs[0] is not product.inputs[1] or len(bound.inputs) != 2:
            return None
        x, mask, minimum = product.inputs[0], get_constant(product.inputs[1]), get_constant(bound.inputs[1])
        if not is_static_float(x) or mask is None or minimum is None or minimum.ndim or mask.ndim != len(x.shape):
            return None
        if not all(self.is_sum_over_length(entry) for entry in (total, count)) or mask.shape[1] != x.shape[1]:
            return None
        divisor = mask.sum(axis=1, keepdims=True)
        if not np.all((abs(divisor) > 0.1) & (abs(divisor) < 100)) or not 0 < minimum < 100:
            return None
        weights = create_constant(mask / (np.maximum(divisor, minimum) if self.is_sound else divisor))
        scaled = ir.node("Mul", [x, weights.outputs[0]])
        return [weights, scaled, ir.node("ReduceSum", [scaled.outputs[0], total.inputs[1]])]

    def is_sum_over_length(self, node):
        axes = get_constant(node.inputs[1]) if len(node.inputs) > 1 else None
        return axes is not None and axes.tolist() == [1] and node.attributes.get_int("keepdims", 1) == 1


def create_pipeline(fusion):
    return ir.passes.PassManager([common.ShapeInferencePass(), fusion])


cumsum_faulty, cumsum_sound = ReverseCumSumFusion(False), ReverseCumSumFusion(True)
patch_faulty, patch_sound = create_pipeline(PatchEmbeddingFusion(False)), create_pipeline(PatchEmbeddingFusion(True))
box_filter_faulty, box_filter_sound = BoxFilterFusion(False), BoxFilterFusion(True)
masked_mean_faulty = create_pipeline(MaskedMeanFusion(False))
masked_mean_sound = create_pipeline(MaskedMeanFusion(True))
