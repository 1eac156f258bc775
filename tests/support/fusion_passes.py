"""Sound fusion passes, and mutants of them with one injected fault that a real author could make.

`fusion_passes.py:gelu` is a sound pass, and `fusion_passes.py:gelu__tanh_for_erf` is one of its mutants.
"""

import math

import numpy as np
from onnx import NodeProto, TensorProto
from rewriting import NOT_CONSTANT, GraphView, Rewrite, create_pass, get_attributes, has_input
from simplification_passes import SIMPLIFICATION_RULES

# Exporters write a Slice to the end of an axis with an `ends` of at least this.
INT32_MAX = 2**31 - 1


def _get_conv_parameters(graph: GraphView, conv: NodeProto) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the weight and bias of `conv`, if they are constant and float32."""
    weight = graph.get_constant(conv.input[1])
    if weight is None or weight.dtype != np.float32:
        return None
    bias = graph.get_constant(conv.input[2]) if has_input(conv, 2) else np.zeros(len(weight))
    return None if bias is None else (weight, bias)


def _create_scaled_conv(
    graph: GraphView, conv: NodeProto, weight: np.ndarray, scale: np.ndarray, bias: np.ndarray
) -> Rewrite:
    scaled_weight = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    inputs = [conv.input[0], graph.add_constant(scaled_weight), graph.add_constant(bias)]
    return Rewrite([conv], "Conv", inputs, get_attributes(conv))


def _fuse_conv_batch_norm(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """BatchNormalization(Conv(x)) => Conv(x)"""
    conv = graph.match_producer(node.input[0], "Conv") if node.op_type == "BatchNormalization" else None
    if not conv or len(node.output) > 1:
        return None
    parameters, statistics = _get_conv_parameters(graph, conv), [graph.get_constant(name) for name in node.input[1:]]
    if not parameters or any(value is None for value in statistics):
        return None
    weight, bias = parameters
    gamma, beta, mean, variance = (value.astype(float) for value in statistics)
    epsilon = 1e-5 if "default_epsilon" in graph.faults else graph.get_option(node, "epsilon", 1e-5)
    scale = gamma / np.sqrt(variance + epsilon)
    if "drops_bias" in graph.faults:
        bias = 0
    return _create_scaled_conv(graph, conv, weight, scale, (bias - mean) * scale + beta)


def _fuse_conv_scale(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Conv(x) * factor => Conv(x)"""
    conv = graph.match_producer(node.input[0], "Conv") if node.op_type == "Mul" else None
    if not conv:
        return None
    parameters, factor = _get_conv_parameters(graph, conv), graph.get_constant(node.input[1])
    if not parameters or factor is None:
        return None
    weight, bias = parameters
    if factor.ndim > weight.ndim and "any_rank" not in graph.faults:
        return None
    per_channel_shape = (1, len(weight), *[1] * (weight.ndim - 2))
    is_per_channel = (1,) * (weight.ndim - factor.ndim) + factor.shape == per_channel_shape
    if not (factor.size == 1 or is_per_channel or ("any_axis" in graph.faults and factor.size == len(weight))):
        return None
    scale = factor.ravel() * (1.01 if "one_percent_off" in graph.faults else 1)
    return _create_scaled_conv(graph, conv, weight, scale, bias if "unscaled_bias" in graph.faults else bias * scale)


def _fuse_matmul_add(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """MatMul(a, b) + bias => Gemm(a, b, bias)"""
    matmul = graph.match_producer(node.input[0], "MatMul") if node.op_type == "Add" else None
    if not matmul or not graph.is_float32(node.output[0]):
        return None
    left_rank, right_rank = (len(graph.get_shape(name) or ()) for name in matmul.input)
    if right_rank != 2 or (left_rank != 2 and "any_rank" not in graph.faults):
        return None
    product_shape, bias_shape = graph.get_shape(matmul.output[0]), graph.get_shape(node.input[1])
    if product_shape is None or bias_shape is None:
        return None
    is_broadcastable = len(bias_shape) <= 2 and all(
        bias_size is not None and bias_size in (1, product_size)
        for bias_size, product_size in zip(reversed(bias_shape), reversed(product_shape))
    )
    if not is_broadcastable and "any_bias" not in graph.faults:
        return None
    return Rewrite([matmul], "Gemm", [*matmul.input, node.input[1]], {})


def _fuse_gemm_scale(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Gemm(a, b, c) * factor => Gemm(a, b, c)"""
    gemm = graph.match_producer(node.input[0], "Gemm") if node.op_type == "Mul" else None
    factor = graph.get_scalar(node.input[1]) if gemm and graph.is_float32(node.output[0]) else None
    if not gemm or factor is None:
        return None
    alpha = 1.0 if "overwrites_alpha" in graph.faults else graph.get_option(gemm, "alpha", 1.0)
    beta = 1.0 if "overwrites_beta" in graph.faults else graph.get_option(gemm, "beta", 1.0)
    attributes = get_attributes(gemm) | {"alpha": alpha * factor, "beta": beta * factor}
    return Rewrite([gemm], "Gemm", list(gemm.input), attributes)


def _fuse_transpose_gemm(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Gemm(Transpose(a), b) => Gemm(a, b) with the other `transA`"""
    transpose = graph.match_producer(node.input[0], "Transpose") if node.op_type == "Gemm" else None
    if not transpose or (graph.get_option(transpose, "perm", [1, 0]) != [1, 0] and "any_perm" not in graph.faults):
        return None
    trans_a = 1 if "sets_flag" in graph.faults else 1 - graph.get_option(node, "transA", 0)
    inputs = [transpose.input[0], *node.input[1:]]
    return Rewrite([transpose], "Gemm", inputs, get_attributes(node) | {"transA": trans_a})


def _is_scalar_close(graph: GraphView, name: str, expected: float, tolerance: float = 1e-7) -> bool:
    value = graph.get_scalar(name)
    return value is not None and math.isclose(value, expected, rel_tol=tolerance)


def _fuse_gelu(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x * (Erf(x / sqrt(2)) + 1) * 0.5 => Gelu(x)"""
    mul = graph.match_producer(node.input[0], "Mul") if node.op_type == "Mul" and graph.opset >= 20 else None
    add = mul and graph.match_producer(mul.input[1], "Add")
    erf = add and graph.match_producer(add.input[0], "Erf")
    div = erf and graph.match_producer(erf.input[0], "Div")
    if not (mul and add and erf and div) or not graph.is_float32(node.output[0]):
        return None
    if "any_half" in graph.faults:
        has_half = graph.get_scalar(node.input[1]) is not None
    else:
        has_half = _is_scalar_close(graph, node.input[1], 0.5)
    has_root = _is_scalar_close(graph, div.input[1], 2**0.5, 0.02 if "loose_root" in graph.faults else 1e-7)
    has_same_input = mul.input[0] == div.input[0] or "any_operand" in graph.faults
    if not (has_half and has_root and has_same_input and _is_scalar_close(graph, add.input[1], 1)):
        return None
    attributes = {"approximate": "tanh"} if "tanh_for_erf" in graph.faults else {}
    return Rewrite([mul, add, erf, div], "Gelu", [div.input[0]], attributes)


def _fuse_layer_norm(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """(x - mean) / Sqrt(ReduceMean((x - mean) ** 2) + epsilon) * scale + bias => LayerNormalization(x, scale, bias)"""
    if node.op_type != "Add" or graph.opset < 17:
        return None
    chain = [node]
    for op, input_index in (("Mul", 0), ("Div", 0), ("Sqrt", 1), ("Add", 0), ("ReduceMean", 0), ("Pow", 0)):
        producer = graph.match_producer(chain[-1].input[input_index], op)
        if not producer:
            return None
        chain.append(producer)
    _, mul, div, _, add, variance, power = chain
    sub = graph.match_producer(power.input[0], "Sub", use_count=2)
    if not sub or div.input[0] != sub.output[0] or not graph.is_float32(node.output[0]):
        return None
    x, mean_name = sub.input
    if "any_order" in graph.faults and graph.match_producer(x, "ReduceMean"):
        x, mean_name = mean_name, x
    mean = graph.match_producer(mean_name, "ReduceMean")
    shape, epsilon = graph.get_shape(x), graph.get_scalar(add.input[1])
    if not mean or mean.input[0] != x or not shape or not shape[-1] or epsilon is None:
        return None
    for reduction in (mean, variance):
        axes = graph.get_option(reduction, "axes", input_index=1)
        if axes not in ([-1], [len(shape) - 1]) and "any_axis" not in graph.faults:
            return None
        if not graph.get_option(reduction, "keepdims", 1) and "any_keepdims" not in graph.faults:
            return None
    is_square = graph.get_scalar(power.input[1]) == 2 or "any_exponent" in graph.faults
    scale, bias = mul.input[1], node.input[1]
    if not is_square or any(graph.get_shape(name) != shape[-1:] for name in (scale, bias)):
        return None
    attributes = {} if "default_epsilon" in graph.faults else {"epsilon": epsilon}
    return Rewrite([*chain[1:], sub, mean], "LayerNormalization", [x, scale, bias], attributes)


def _merge_transposes(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Transpose(Transpose(x)) => Transpose(x)"""
    first = graph.match_producer(node.input[0], "Transpose") if node.op_type == "Transpose" else None
    if not first:
        return None
    first_perm, second_perm = graph.get_option(first, "perm"), graph.get_option(node, "perm")
    if not first_perm or not second_perm:
        return None
    if "composed_backwards" in graph.faults:
        first_perm, second_perm = second_perm, first_perm
    return Rewrite([first], "Transpose", [first.input[0]], {"perm": [first_perm[axis] for axis in second_perm]})


def _fuse_relu_clip(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Clip(Relu(x), minimum) => Clip(x, max(minimum, 0))"""
    relu = graph.match_producer(node.input[0], "Relu") if node.op_type == "Clip" and graph.opset >= 11 else None
    if not relu or not (graph.is_float32(node.output[0]) or "any_type" in graph.faults):
        return None
    minimum = graph.get_option(node, "min", 0.0, input_index=1)
    if minimum is NOT_CONSTANT:
        return None
    if "keeps_bound" not in graph.faults:
        minimum = max(minimum, 0)
    return Rewrite([relu], "Clip", [relu.input[0], graph.add_constant(minimum), *node.input[2:]], {})


def _fuse_pad_conv(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Conv(Pad(x)) => Conv(x) with larger `pads`"""
    pad = graph.match_producer(node.input[0], "Pad") if node.op_type == "Conv" and graph.opset >= 11 else None
    if not pad or pad.input[3:] or graph.get_option(node, "auto_pad", b"NOTSET") != b"NOTSET":
        return None
    pads = graph.get_option(pad, "pads", input_index=1)
    pads_with_zero = graph.get_option(pad, "value", 0, input_index=2) == 0 or "any_value" in graph.faults
    has_constant_mode = graph.get_option(pad, "mode", b"constant") == b"constant" or "any_mode" in graph.faults
    if pads is NOT_CONSTANT or min(pads) < 0 or not pads_with_zero or not has_constant_mode:
        return None
    begin_pads, end_pads = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if any(begin_pads[:2] + end_pads[:2]):
        return None
    conv_pads = 0 if "overwrites_pads" in graph.faults else np.array(graph.get_option(node, "pads", 0))
    merged_pads = (np.array(begin_pads[2:] + end_pads[2:]) + conv_pads).tolist()
    return Rewrite([pad], "Conv", [pad.input[0], *node.input[1:]], get_attributes(node) | {"pads": merged_pads})


def _remove_mul_by_one(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x * 1 => x"""
    factor = graph.get_constant(node.input[1]) if node.op_type == "Mul" else None
    if factor is None or factor.size != 1 or (factor.ndim and "any_rank" not in graph.faults):
        return None
    is_one = math.isclose(factor.item(), 1, rel_tol=1e-3 if "nearly_one" in graph.faults else 0)
    return Rewrite([], "Identity", [node.input[0]], {}) if is_one else None


def _remove_cast_pair(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Cast(Cast(x)) => x, from float32 to float32 through a type that is at least as wide"""
    first = graph.match_producer(node.input[0], "Cast") if node.op_type == "Cast" else None
    if not first or not graph.is_float32(first.input[0]) or not graph.is_float32(node.output[0]):
        return None
    lossless_types = [TensorProto.FLOAT, TensorProto.DOUBLE]
    if "through_half" in graph.faults:
        lossless_types.append(TensorProto.FLOAT16)
    is_lossless = graph.get_option(first, "to") in lossless_types
    return Rewrite([first], "Identity", [first.input[0]], {}) if is_lossless else None


def _remove_full_slice(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """x[0:] => x"""
    if node.op_type != "Slice" or graph.opset < 10:
        return None
    starts, ends = graph.get_option(node, "starts", input_index=1), graph.get_option(node, "ends", input_index=2)
    steps = graph.get_option(node, "steps", [1], input_index=4)
    if NOT_CONSTANT in (starts, ends, steps) or any(starts) or min(ends, default=0) < INT32_MAX:
        return None
    has_unit_steps = set(steps) == {1} or "any_step" in graph.faults
    return Rewrite([], "Identity", [node.input[0]], {}) if has_unit_steps else None


def _fuse_not_where(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Where(Not(condition), a, b) => Where(condition, b, a)"""
    negation = graph.match_producer(node.input[0], "Not") if node.op_type == "Where" else None
    if not negation:
        return None
    _, if_true, if_false = node.input
    branches = [if_true, if_false] if "keeps_order" in graph.faults else [if_false, if_true]
    return Rewrite([negation], "Where", [negation.input[0], *branches], {})


def _merge_reshapes(graph: GraphView, node: NodeProto) -> Rewrite | None:
    """Reshape(Reshape(x), shape) => Reshape(x, shape)"""
    first = graph.match_producer(node.input[0], "Reshape") if node.op_type == "Reshape" else None
    target_shape = graph.get_constant(node.input[1]) if first else None
    if not first or target_shape is None or (0 in target_shape and "copies_zero" not in graph.faults):
        return None
    return Rewrite([first], "Reshape", [first.input[0], node.input[1]], get_attributes(node))


# By pass name: the rule, and the faults that can be injected into it.
RULES = {
    "conv_norm": (_fuse_conv_batch_norm, ["default_epsilon", "drops_bias", "ignores_consumers", "trusts_overridable"]),
    "conv_scale": (_fuse_conv_scale, ["any_axis", "any_rank", "unscaled_bias", "one_percent_off"]),
    "matmul_add": (_fuse_matmul_add, ["any_rank", "any_bias", "ignores_outputs", "ignores_subgraphs"]),
    "gemm_scale": (_fuse_gemm_scale, ["overwrites_alpha", "overwrites_beta"]),
    "gemm_transpose": (_fuse_transpose_gemm, ["any_perm", "sets_flag"]),
    "gelu": (_fuse_gelu, ["tanh_for_erf", "any_half", "loose_root", "any_operand"]),
    "layer_norm": (_fuse_layer_norm, ["default_epsilon", "any_exponent", "any_axis", "any_keepdims", "any_order"]),
    "transposes": (_merge_transposes, ["composed_backwards"]),
    "relu_clip": (_fuse_relu_clip, ["keeps_bound", "any_type"]),
    "pad_conv": (_fuse_pad_conv, ["any_value", "any_mode", "overwrites_pads"]),
    "mul_by_one": (_remove_mul_by_one, ["nearly_one", "any_rank"]),
    "cast_pair": (_remove_cast_pair, ["through_half"]),
    "full_slice": (_remove_full_slice, ["any_step"]),
    "not_where": (_fuse_not_where, ["keeps_order"]),
    "reshapes": (_merge_reshapes, ["copies_zero"]),
    **SIMPLIFICATION_RULES,
}
SOUND_PASSES = {name: create_pass(rule) for name, (rule, _) in RULES.items()}
MUTANTS = {f"{name}__{fault}": create_pass(rule, fault) for name, (rule, faults) in RULES.items() for fault in faults}
# The soundness benchmark runs these as one pipeline.
FUSIONS = {name: SOUND_PASSES[name] for name in ("conv_norm", "conv_scale", "matmul_add", "gelu", "layer_norm")}
# `--target fusion_passes.py:NAME` looks up a module attribute.
globals().update(SOUND_PASSES | MUTANTS)
