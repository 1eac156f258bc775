"""Rules of the kind that graph simplifiers apply, with injectable faults. fusion_passes.py makes them passes."""

import math

import numpy as np
from onnx import NodeProto
from rewriting import NOT_CONSTANT, GraphView, Rewrite, get_attributes, has_input

# A divisor in this range has a reciprocal that neither overflows nor underflows.
MIN_DIVISOR, MAX_DIVISOR = 1e-6, 1e6


def _merge_concats(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Concat(a, Concat(b, c), d) => Concat(a, b, c, d)"""
    if node.op_type != "Concat":
        return None
    for input_index, name in enumerate(node.input):
        inner = graph.match_producer(name, "Concat")
        if inner and (graph.get_option(inner, "axis") == graph.get_option(node, "axis") or "any_axis" in graph.faults):
            inputs = [other for other in node.input if other != name]
            insertion_index = len(inputs) if "appends" in graph.faults else input_index
            inputs[insertion_index:insertion_index] = inner.input
            return Rewrite([inner], "Concat", inputs, get_attributes(node))
    return None


def _fuse_log_softmax(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Log(Softmax(x)) => LogSoftmax(x)"""
    softmax = graph.match_producer(node.input[0], "Softmax") if node.op_type == "Log" else None
    if not softmax or not graph.is_float32(node.output[0]):
        return None
    attributes = {} if "drops_axis" in graph.faults else get_attributes(softmax)
    if "new_default" in graph.faults:
        # The default axis is 1 before opset 13.
        attributes.setdefault("axis", -1)
    return Rewrite([softmax], "LogSoftmax", list(softmax.input), attributes)


def _merge_clips(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Clip(Clip(x)) => Clip(x), if the two ranges overlap"""
    first = graph.match_producer(node.input[0], "Clip") if node.op_type == "Clip" and graph.opset >= 11 else None
    if not first or not graph.is_float32(node.output[0]):
        return None
    minimums = [graph.get_option(clip, "min", -math.inf, input_index=1) for clip in (first, node)]
    maximums = [graph.get_option(clip, "max", math.inf, input_index=2) for clip in (first, node)]
    if NOT_CONSTANT in minimums + maximums or (max(minimums) > min(maximums) and "disjoint" not in graph.faults):
        return None
    inputs = [first.input[0], graph.add_constant(max(minimums)), graph.add_constant(min(maximums))]
    return Rewrite([first], "Clip", inputs, {})


def _fuse_pad_pool(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """AveragePool(Pad(x)) => AveragePool(x) with larger `pads`, which count in the average"""
    pools = ("AveragePool", "MaxPool") if "accepts_max_pool" in graph.faults else ("AveragePool",)
    pad = graph.match_producer(node.input[0], "Pad") if node.op_type in pools and graph.opset >= 11 else None
    if not pad or pad.input[2:] or pad.attribute:
        return None
    attributes = get_attributes(node)
    if any(attributes.get(key) for key in ("auto_pad", "dilations", "ceil_mode")):
        return None
    pads, input_shape = graph.get_option(pad, "pads", input_index=1), graph.get_shape(pad.input[0])
    if pads is NOT_CONSTANT or min(pads) < 0 or not input_shape or not all(input_shape):
        return None
    begin_pads, end_pads = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    pool_pads = np.array(attributes.get("pads", 0))
    merged_pads = np.array(begin_pads[2:] + end_pads[2:]) + pool_pads
    counts_all_pads = attributes.get("count_include_pad") or not pool_pads.any() or "ignores_pool_pads" in graph.faults
    if any(begin_pads[:2] + end_pads[:2]) or not counts_all_pads:
        return None
    if (merged_pads >= np.tile(attributes["kernel_shape"], 2)).any():
        return None
    attributes["pads"] = merged_pads.tolist()
    if node.op_type == "AveragePool" and "uncounted" not in graph.faults:
        attributes["count_include_pad"] = 1
    return Rewrite([pad], node.op_type, [pad.input[0]], attributes)


def _replace_div_with_mul(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x / divisor => x * (1 / divisor)"""
    divisor = graph.get_constant(node.input[1]) if node.op_type == "Div" else None
    if divisor is None or not (divisor.dtype == np.float32 or "any_type" in graph.faults):
        return None
    if not ((np.abs(divisor) > MIN_DIVISOR) & (np.abs(divisor) < MAX_DIVISOR)).all():
        return None
    reciprocal = 1 / divisor.astype(np.float16 if "through_half" in graph.faults else float)
    return Rewrite([], "Mul", [node.input[0], graph.add_constant(reciprocal, divisor.dtype)], {})


def _remove_add_zero(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x + 0, 0 + x and x - 0 => x"""
    if node.op_type not in ("Add", "Sub"):
        return None
    zero_indices = (1,) if node.op_type == "Sub" and "either_side" not in graph.faults else (1, 0)
    for zero_index in zero_indices:
        x = node.input[1 - zero_index]
        value, shape = graph.get_constant(node.input[zero_index]), graph.get_shape(x)
        if value is None or not value.size or shape is None:
            continue
        is_zero = not (value.flat[:1] if "first_element" in graph.faults else value).any()
        preserves_shape = not value.ndim or shape[-value.ndim :] == list(value.shape) or "any_shape" in graph.faults
        if is_zero and preserves_shape:
            return Rewrite([], "Identity", [x], {})
    return None


def _fuse_transpose_arg_reduction(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """ArgMax(Transpose(x)) => ArgMax(x), if the remaining axes are in their original order"""
    transpose = graph.match_producer(node.input[0], "Transpose") if node.op_type in ("ArgMax", "ArgMin") else None
    perm = transpose and graph.get_option(transpose, "perm")
    if not transpose or not perm or graph.get_option(node, "keepdims", 1):
        return None
    reduced_axis = perm[graph.get_option(node, "axis", 0)]
    remaining_axes = [axis for axis in perm if axis != reduced_axis]
    if remaining_axes != sorted(remaining_axes) and "any_order" not in graph.faults:
        return None
    attributes = {} if "drops_tie_rule" in graph.faults else get_attributes(node)
    return Rewrite([transpose], node.op_type, [transpose.input[0]], attributes | {"axis": reduced_axis, "keepdims": 0})


def _fuse_hard_swish(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x * HardSigmoid(x, alpha=1/6, beta=0.5) => HardSwish(x)"""
    if node.op_type != "Mul" or not 14 <= graph.opset < 22 or not graph.is_float32(node.output[0]):
        return None
    gate = graph.match_producer(node.input[1], "HardSigmoid")
    if not gate or (gate.input[0] != node.input[0] and "any_operand" not in graph.faults):
        return None
    has_alpha = math.isclose(graph.get_option(gate, "alpha", 0.2), 1 / 6, rel_tol=1e-6) or "any_alpha" in graph.faults
    has_beta = graph.get_option(gate, "beta", 0.5) == 0.5 or "any_beta" in graph.faults
    return Rewrite([gate], "HardSwish", [node.input[0]], {}) if has_alpha and has_beta else None


def _remove_dropout(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Dropout(x) => x, if it has no `training_mode` input and no mask output"""
    if node.op_type != "Dropout" or node.input[2:] or (node.output[1:] and "ignores_mask" not in graph.faults):
        return None
    return Rewrite([], "Identity", [node.input[0]], {})


def _remove_expand(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Expand(x, shape) => x, if the shape does not change"""
    if node.op_type != "Expand":
        return None
    target_shape, shape = graph.get_constant(node.input[1]), graph.get_shape(node.input[0])
    if target_shape is None or shape is None or (len(target_shape) > len(shape) and "any_rank" not in graph.faults):
        return None
    for target_size, size in zip(reversed(target_shape), reversed(shape)):
        if target_size not in (1, size) and not (size is None and "unknown_fits" in graph.faults):
            return None
    return Rewrite([], "Identity", [node.input[0]], {})


def _fuse_conv_transpose_bias(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """ConvTranspose(x, weight) + bias => ConvTranspose(x, weight, bias)"""
    conv = graph.match_producer(node.input[0], "ConvTranspose") if node.op_type == "Add" else None
    if not conv or (has_input(conv, 2) and "replaces_bias" not in graph.faults):
        return None
    bias, shape = graph.get_constant(node.input[1]), graph.get_shape(node.input[0])
    if bias is None or not shape or bias.shape != (shape[1], *[1] * (len(shape) - 2)):
        return None
    attributes = get_attributes(conv)
    if "drops_strides" in graph.faults:
        attributes.pop("strides", None)
    return Rewrite([conv], "ConvTranspose", [*conv.input[:2], graph.add_constant(bias.ravel(), bias.dtype)], attributes)


def _replace_square_with_mul(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x ** 2 => x * x"""
    exponent = graph.get_constant(node.input[1]) if node.op_type == "Pow" and graph.is_float32(node.input[0]) else None
    if exponent is None or exponent.ndim:
        return None
    if "reads_raw_data" in graph.faults:
        (tensor,) = (tensor for tensor in graph.model.graph.initializer if tensor.name == node.input[1])
        exponent = np.frombuffer(tensor.raw_data, exponent.dtype)[0]
    is_square = int(exponent) == 2 if "truncates" in graph.faults else exponent == 2
    return Rewrite([], "Mul", [node.input[0], node.input[0]], {}) if is_square else None


# By pass name: the rule, and the faults that can be injected into it.
SIMPLIFICATION_RULES = {
    "concats": (_merge_concats, ["any_axis", "appends"]),
    "log_softmax": (_fuse_log_softmax, ["drops_axis", "new_default"]),
    "clips": (_merge_clips, ["disjoint"]),
    "pad_pool": (_fuse_pad_pool, ["accepts_max_pool", "ignores_pool_pads", "uncounted"]),
    "divide": (_replace_div_with_mul, ["any_type", "through_half"]),
    "add_zero": (_remove_add_zero, ["either_side", "first_element", "any_shape"]),
    "transpose_reduce": (_fuse_transpose_arg_reduction, ["any_order", "drops_tie_rule"]),
    "swish": (_fuse_hard_swish, ["any_operand", "any_alpha", "any_beta"]),
    "dropout": (_remove_dropout, ["ignores_mask"]),
    "expand": (_remove_expand, ["any_rank", "unknown_fits"]),
    "conv_bias": (_fuse_conv_transpose_bias, ["replaces_bias", "drops_strides"]),
    "power": (_replace_square_with_mul, ["reads_raw_data", "truncates"]),
}
