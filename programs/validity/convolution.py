"""Rules for the channels of convolutions, and for the sliding windows of convolutions and poolings."""

import math
from dataclasses import dataclass

from ..operators import POOLS
from ..program import Dims, Node, Shape, get_static_shape
from ..reference import Ints, compute_effective_kernel_sizes
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

# The input indices of each convolution's weight and bias. ConvInteger has no bias, so its index is past the end.
WEIGHT_AND_BIAS_INDICES = {"Conv": (1, 2), "ConvTranspose": (1, 2), "ConvInteger": (1, 4), "QLinearConv": (3, 8)}
CONVOLUTIONS = tuple(WEIGHT_AND_BIAS_INDICES)
WINDOW_OPERATORS = (*CONVOLUTIONS, *POOLS)
# The window of a ConvTranspose slides over its output, so the size of its input does not limit the window.
INPUT_WINDOW_OPERATORS = tuple(op for op in WINDOW_OPERATORS if op != "ConvTranspose")
# Before this opset the output size formula of `ceil_mode` counts a window that starts in the end padding.
# Runtimes omit that window in every opset.
CEIL_MODE_CORRECTION_OPSET = 22


@dataclass(slots=True)
class Window:
    """The operand shapes and window attributes of a node, with defaults applied."""

    input_dims: Dims | None
    # None for a pooling, or if the weight's shape is not static.
    weight_shape: Shape | None
    # Empty if it is unknown.
    kernel_shape: Ints
    strides: Ints
    dilations: Ints
    pads: Ints
    has_same_padding: bool


def _get_window(node: Node, context: ValidationContext) -> Window:
    window: Window | None = context.node_cache.get(node)
    if window is None:
        attrs = node.attrs
        weight_shape = None
        if node.op in WEIGHT_AND_BIAS_INDICES:
            weight_shape = context.get_input_shape(node, WEIGHT_AND_BIAS_INDICES[node.op][0])
        kernel_shape = attrs.get("kernel_shape") or (weight_shape or ())[2:]
        rank = len(kernel_shape)
        window = context.node_cache[node] = Window(
            context.get_input_dims(node, 0),
            weight_shape,
            kernel_shape,
            attrs.get("strides", [1] * rank),
            attrs.get("dilations", [1] * rank),
            attrs.get("pads", [0, 0] * rank),
            attrs.get("auto_pad", "NOTSET").startswith("SAME"),
        )
    return window


def _has_wrong_weight_rank(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    if window.input_dims is None or window.weight_shape is None:
        return False
    return len(window.input_dims) != len(window.weight_shape) or len(window.input_dims) < 3


def _has_wrong_channel_count(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    if window.input_dims is None or window.weight_shape is None:
        return False
    group = node.attrs.get("group", 1)
    if group < 1 or window.weight_shape[0] % group:
        return True
    expected_channels = window.weight_shape[0] if node.op == "ConvTranspose" else window.weight_shape[1] * group
    return isinstance(window.input_dims[1], int) and window.input_dims[1] != expected_channels


def _has_empty_weight(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    return window.input_dims is not None and window.weight_shape is not None and 0 in window.weight_shape


def _has_wrong_bias_shape(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    if window.input_dims is None or window.weight_shape is None:
        return False
    group = node.attrs.get("group", 1)
    output_channels = window.weight_shape[1] * group if node.op == "ConvTranspose" else window.weight_shape[0]
    return context.get_input_shape(node, WEIGHT_AND_BIAS_INDICES[node.op][1]) not in (None, (output_channels,))


def _has_wrong_kernel_shape(node: Node, context: ValidationContext) -> bool:
    if "kernel_shape" not in node.attrs:
        return False
    window = _get_window(node, context)
    if window.input_dims is None or window.weight_shape is None:
        return False
    return tuple(node.attrs["kernel_shape"]) != window.weight_shape[2:]


def _has_pads_and_auto_pad(node: Node, context: ValidationContext) -> bool:
    return "pads" in node.attrs and node.attrs.get("auto_pad", "NOTSET") != "NOTSET"


def _has_wrong_window_rank(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    rank = len(window.kernel_shape)
    if not rank:
        return False
    if window.input_dims and len(window.input_dims) != rank + 2:
        return True
    return len(window.strides) != rank or len(window.dilations) != rank or len(window.pads) != 2 * rank


def _has_non_positive_window(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    if not window.kernel_shape:
        return False
    return min(*window.kernel_shape, *window.strides, *window.dilations) < 1 or min(window.pads) < 0


def _has_oversized_output_padding(node: Node, context: ValidationContext) -> bool:
    window = _get_window(node, context)
    axes = zip(node.attrs.get("output_padding", ()), window.strides, window.dilations)
    return any(padding >= max(stride, dilation) for padding, stride, dilation in axes)


def _find_axis_violation(node: Node, context: ValidationContext) -> ValidityReason | None:
    """Return the reason for the first static spatial axis that the window does not fit."""
    window = _get_window(node, context)
    if not window.kernel_shape or window.input_dims is None:
        return None
    rank = len(window.kernel_shape)
    for axis, size in enumerate(window.input_dims[2:]):
        if not isinstance(size, int):
            continue
        kernel_size, dilation = window.kernel_shape[axis], window.dilations[axis]
        pad_begin, pad_end = window.pads[axis], window.pads[axis + rank]
        # `ceil_mode` rounds the window count up, so the last window may overhang by less than one stride.
        overhang = window.strides[axis] - 1 if node.attrs.get("ceil_mode") else 0
        available_size = size + pad_begin + pad_end + overhang
        if size == 0 or (not window.has_same_padding and dilation * (kernel_size - 1) >= available_size):
            return ValidityReason.KERNEL_LARGER_THAN_PADDED_INPUT
        # The result of a pooling window that contains no input element is undefined.
        if node.op in POOLS and (max(pad_begin, pad_end) >= kernel_size or dilation > size):
            return ValidityReason.WINDOW_WHOLLY_IN_PADDING
    return None


def _has_oversized_kernel(node: Node, context: ValidationContext) -> bool:
    return _find_axis_violation(node, context) is ValidityReason.KERNEL_LARGER_THAN_PADDED_INPUT


def _pools_only_padding(node: Node, context: ValidationContext) -> bool:
    return _find_axis_violation(node, context) is ValidityReason.WINDOW_WHOLLY_IN_PADDING


def _has_ceil_mode_window_in_padding(node: Node, context: ValidationContext) -> bool:
    if not node.attrs.get("ceil_mode") or context.opset >= CEIL_MODE_CORRECTION_OPSET:
        return False
    window = _get_window(node, context)
    input_shape = get_static_shape(window.input_dims)
    if not input_shape:
        return False
    kernel_sizes = compute_effective_kernel_sizes(window.kernel_shape, window.dilations)
    return has_window_in_padding(input_shape[2:], kernel_sizes, window.strides, window.pads)


def has_window_in_padding(sizes: Ints, effective_kernel_sizes: Ints, strides: Ints, pads: Ints) -> bool:
    """Return whether rounding the window count up, as `ceil_mode` does, starts a window after the input's end."""
    axes = zip(sizes, effective_kernel_sizes, strides, pads, pads[len(sizes) :])
    for size, kernel_size, stride, pad_begin, pad_end in axes:
        last_window_start = math.ceil((size + pad_begin + pad_end - kernel_size) / stride) * stride
        if last_window_start >= size + pad_begin:
            return True
    return False


def _has_dilation_with_same_padding(node: Node, context: ValidationContext) -> bool:
    """This is valid ONNX, but onnxruntime rejects it for Conv, and ignores the dilation when it pads a pooling."""
    window = _get_window(node, context)
    if not window.has_same_padding or not window.kernel_shape or window.input_dims is None:
        return False
    return max(window.dilations) > 1


RULES = (
    ValidityRule(ValidityReason.KERNEL_RANK_DIFFERS_FROM_INPUT, CONVOLUTIONS, _has_wrong_weight_rank),
    ValidityRule(ValidityReason.CHANNELS_DO_NOT_MATCH_GROUPS, CONVOLUTIONS, _has_wrong_channel_count),
    ValidityRule(ValidityReason.KERNEL_IS_EMPTY, CONVOLUTIONS, _has_empty_weight),
    ValidityRule(ValidityReason.BIAS_DOES_NOT_MATCH_CHANNELS, CONVOLUTIONS, _has_wrong_bias_shape),
    ValidityRule(ValidityReason.KERNEL_SHAPE_DIFFERS_FROM_WEIGHT, CONVOLUTIONS, _has_wrong_kernel_shape),
    ValidityRule(ValidityReason.PADS_TOGETHER_WITH_AUTO_PAD, WINDOW_OPERATORS, _has_pads_and_auto_pad),
    ValidityRule(ValidityReason.WINDOW_RANK_DIFFERS_FROM_INPUT, WINDOW_OPERATORS, _has_wrong_window_rank),
    ValidityRule(ValidityReason.WINDOW_NOT_POSITIVE, WINDOW_OPERATORS, _has_non_positive_window),
    ValidityRule(ValidityReason.OUTPUT_PADDING_TOO_LARGE, ["ConvTranspose"], _has_oversized_output_padding),
    ValidityRule(ValidityReason.KERNEL_LARGER_THAN_PADDED_INPUT, INPUT_WINDOW_OPERATORS, _has_oversized_kernel),
    ValidityRule(ValidityReason.WINDOW_WHOLLY_IN_PADDING, POOLS, _pools_only_padding),
    ValidityRule(ValidityReason.WINDOW_WHOLLY_IN_PADDING, INPUT_WINDOW_OPERATORS, _has_ceil_mode_window_in_padding),
    ValidityRule(ValidityReason.UNSUPPORTED, INPUT_WINDOW_OPERATORS, _has_dilation_with_same_padding),
)
