"""Convolutions, and the operators that passes fuse into them."""

import math
from typing import Any

import numpy as np

from ...programs.reference import compute_effective_kernel_sizes, compute_same_pads
from ..attributes import NCHW_TO_NHWC, NHWC_TO_NCHW, draw_broadcastable_shape, draw_window_attributes, permute_shape
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import get_pad_value_key
from ..layers.linear import add_conv, add_conv_transpose, draw_conv_parameters
from ..layers.reductions import add_batch_norm
from ..layers.registry import add_random_layer, select_layers
from .activations import ACTIVATIONS

CONV_ACTIVATIONS = tuple(name for name in ACTIVATIONS if name not in ("elu", "exp", "sqrt"))
# The activations that ConvActivationFusion fuses.
FUSIBLE_ACTIVATIONS = ("relu", "sigmoid", "tanh", "leaky_relu", "relu6", "clip", "hard_sigmoid")
# An NCHWc block has 8 or 16 channels. A Conv is converted if it has less than one block, or a multiple of 4 channels.
CHANNEL_COUNTS = (1, 2, 3, 4, 1, 2, 3, 4, 5, 6, 7, 8, 8, 15, 16, 16, 17, 18, 20, 32)
# For kernel sizes, strides and dilations.
WINDOW_VALUES = (1, 1, 1, 2, 2, 3, 4, 5)
PAD_SIZES = (0, 0, 0, 1, 1, 2, 3, 4, 5)
LARGE_SIZE_ONE_IN = 40
MAX_SIZE = 100
CONV_WEIGHT_RANGE = (-0.5, 0.5)
# Above this, one program costs as much as a hundred small ones and finds no more bugs.
MAX_MULTIPLY_ADDS = 500_000
# `blocked-layout` adds no further operator once a dimension exceeds this, to bound the cost of a program.
MAX_BLOCKED_LAYOUT_SIZE = 64

WINDOW_LAYERS = select_layers("conv", "pool", "pool")
RESIDUAL_ACTIVATION_LAYERS = select_layers("activation", "activation", "clip")
POOL_LAYERS = select_layers("pool", "pool", "global-pool")
BLOCKED_LAYOUT_LAYERS = select_layers(
    "resize", "resize", "resize", "pool", "pool", "global-pool", "batch-norm", "activation", "binary", "transpose"
)


def _draw_size(builder: Builder, minimum: int, usual_excess: int) -> int:
    """Draw a size that usually exceeds `minimum` by at most `usual_excess`, and is rarely up to MAX_SIZE."""
    if builder.one_in(LARGE_SIZE_ONE_IN):
        return builder.integer(minimum, MAX_SIZE)
    return minimum + builder.integer(0, usual_excess)


def _draw_channels(builder: Builder, multiply_adds_per_channel_pair: int) -> tuple[int, int, int]:
    """Draw the group count, and the input and output channels per group."""
    group = builder.pick((1, 1, 1, 2, 3, None))
    input_channels = builder.pick(CHANNEL_COUNTS)
    output_channels = builder.pick(CHANNEL_COUNTS)
    if group is None:
        # A depthwise convolution.
        return input_channels, 1, 1
    max_channel_pairs = max(MAX_MULTIPLY_ADDS // (multiply_adds_per_channel_pair * group), 1)
    while input_channels * output_channels > max_channel_pairs:
        input_channels = max(input_channels // 2, 1)
        output_channels = max(output_channels // 2, 1)
    return group, input_channels, output_channels


def _build_conv_2d(builder: Builder) -> tuple[Value, bool]:
    """Add a 2-D Conv on a new input. Return its NCHW output, and whether the graph input is NHWC."""
    kernel_shape, strides, dilations = ([builder.pick(WINDOW_VALUES), builder.pick(WINDOW_VALUES)] for _ in range(3))
    effective_kernel_shape = compute_effective_kernel_sizes(kernel_shape, dilations)
    padding = builder.pick(("explicit", "explicit", "SAME_UPPER", "SAME_LOWER", "VALID"))
    pads = [builder.pick(PAD_SIZES) if padding == "explicit" else 0 for _ in range(4)]
    min_sizes = [
        1 if "SAME" in padding else max(1, size - pads[axis] - pads[axis + 2])
        for axis, size in enumerate(effective_kernel_shape)
    ]
    batch_size = _draw_size(builder, minimum=1, usual_excess=1)
    sizes = [_draw_size(builder, min_size, usual_excess=6) for min_size in min_sizes]
    attributes: dict[str, Any] = {"pads": pads} if padding == "explicit" else {"auto_pad": padding}
    if "SAME" in padding and max(dilations) > 1:
        # onnxruntime does not support SAME padding with dilations.
        attributes = {"pads": compute_same_pads(sizes, effective_kernel_shape, strides, padding)}
    group, input_channels, output_channels = _draw_channels(builder, batch_size * math.prod(sizes + kernel_shape))

    is_channels_last = builder.one_in(3)
    if is_channels_last:
        x = builder.Transpose(builder.input([batch_size, *sizes, group * input_channels]), perm=NHWC_TO_NCHW)
    else:
        x = builder.input([batch_size, group * input_channels, *sizes])
    weight = builder.weight([group * output_channels, input_channels, *kernel_shape], within=CONV_WEIGHT_RANGE)
    bias = builder.weight([group * output_channels]) if builder.one_in(2) else None
    y = builder.Conv(x, weight, bias, strides=strides, dilations=dilations, group=group, **attributes)
    return y, is_channels_last


@family("ConvActivationFusion", "NchwcTransformer", name="conv-act", since=9)
def build_conv_activation(builder: Builder) -> Value:
    """A 2-D Conv followed by one activation."""
    y, is_channels_last = _build_conv_2d(builder)
    activation_name = builder.pick(CONV_ACTIVATIONS)
    decompose = builder.one_in(3)
    if activation_name in FUSIBLE_ACTIVATIONS and not decompose:
        builder.expect("ConvActivationFusion")
    transposes_before_activation = is_channels_last and builder.one_in(2)
    if transposes_before_activation:
        y = builder.Transpose(y, perm=NCHW_TO_NHWC)
    activation = ACTIVATIONS[activation_name]
    y = activation.build(builder, y, builder.pick(activation.parameters), decompose)
    if is_channels_last and not transposes_before_activation:
        y = builder.Transpose(y, perm=NCHW_TO_NHWC)
    return y


def _draw_channel_constant(builder: Builder, x: Value) -> Value:
    """Add a constant that broadcasts to `x`, most often with one value per channel."""
    per_channel = [x.shape[1], *[1] * (x.rank - 2)]
    any_shape = draw_broadcastable_shape(builder, x.shape)
    return builder.weight(builder.pick((per_channel, [1, *per_channel], per_channel, [], [1], any_shape, x.shape[-1:])))


@family("ConvBNFusion", "ConvAddFusion", "ConvMulFusion", name="conv-fold", weight=2)
def build_conv_fold(builder: Builder) -> Value:
    """A Conv or ConvTranspose, with a BatchNormalization, Add or Mul that folds into its weights."""
    x = builder.draw_pattern_input(4, 4, 3, 5)
    if builder.one_in(8):
        x = x * _draw_channel_constant(builder, x)
    y = add_conv_transpose(builder, x) if x.rank < 5 and builder.one_in(6) else add_conv(builder, x)
    for _ in range(builder.usually(1, 2)):
        op = builder.pick(("Add", "Mul", "BatchNormalization"))
        if op == "BatchNormalization":
            y = add_batch_norm(builder, y)
        else:
            y = builder.op(op, y, _draw_channel_constant(builder, y))
    return y


@family("Pad_Fusion", name="pad-window", weight=1.5)
def build_padded_window(builder: Builder) -> Value:
    """A Pad followed by a Conv or a pool."""
    x = builder.draw_pattern_input(4, 4, 3)
    begin_pads, end_pads = ([builder.pick((1, 0, 2)) for _ in x.shape[2:]] for _ in range(2))
    channel_pad = builder.usually(0, 1) if builder.one_in(3) else 0
    if builder.opset >= 18 and builder.one_in(4):
        pads, axes = begin_pads + end_pads, builder.shuffled(range(2, x.rank))
    else:
        pads, axes = [0, channel_pad, *begin_pads, 0, 0, *end_pads], None
    fill_value = builder.usually(None, 0.0, 0.0, 1.0, -math.inf)
    padded = builder.Pad(x, pads=pads, axes=axes, **{get_pad_value_key(builder): fill_value})
    return add_random_layer(builder, padded, WINDOW_LAYERS)


@family("Pad_Fusion", name="pad-cast-window", since=13, composes=False, weight=0.4)
def build_padded_cast_window(builder: Builder) -> Value:
    """A Pad of another type, and a Cast in front of a Conv or a pool; or a Pad in front of an 8-bit MaxPool."""
    dtype = builder.pick(("uint8", "int8", "float16", "float64", "int32"))
    x = builder.input(builder.sizes(builder.pick((4, 3))), dtype)
    begins, ends = ([0, 0, *(builder.pick((1, 0, 2)) for _ in x.shape[2:])] for _ in range(2))
    padded = builder.Pad(x, begins + ends, builder.pick((None, np.zeros((), dtype))))
    if dtype in ("uint8", "int8") and builder.one_in(2):
        return builder.MaxPool(padded, **draw_window_attributes(builder, padded.shape[2:], is_pool=True))
    return add_random_layer(builder, builder.cast(padded, builder.float_dtype), WINDOW_LAYERS)


@family("ConvAddActivationFusion", "ConvActivationFusion", name="conv-residual")
def build_conv_residual(builder: Builder) -> Value:
    """A Conv, a residual addition, and an activation."""
    x = builder.draw_pattern_input(4, 4, 3, 5)
    weight_shape, attributes = draw_conv_parameters(builder, x)
    weight = builder.weight(weight_shape) if builder.one_in(2) else builder.input(weight_shape)
    bias = None if builder.one_in(5) else builder.weight(weight_shape[:1])
    y = builder.Conv(x, weight, bias, **attributes)
    if x.shape == y.shape and builder.one_in(2):
        residual = x
    else:
        residual = builder.input(builder.usually(list(y.shape), draw_broadcastable_shape(builder, y.shape)))
    # Sum broadcasts from opset 8.
    op = builder.usually("Add", "Sum") if builder.opset >= 8 else "Add"
    y = builder.op(op, *builder.shuffled([y, residual]))
    return y if builder.one_in(4) else add_random_layer(builder, y, RESIDUAL_ACTIVATION_LAYERS)


def _add_wide_conv(builder: Builder, x: Value) -> Value:
    """Add a Conv that usually has enough filters to fill an NCHWc block."""
    weight_shape, attributes = draw_conv_parameters(builder, x, filter_count=builder.pick((16, 32, 20, 3)))
    weight = builder.weight(weight_shape, within=CONV_WEIGHT_RANGE)
    bias = builder.weight(weight_shape[:1]) if builder.one_in(2) else None
    return builder.Conv(x, weight, bias, **attributes)


def _add_pointwise_conv(builder: Builder, x: Value) -> Value:
    """Add a 1x1 Conv that preserves the shape of `x`."""
    return builder.Conv(x, builder.weight([x.shape[1], x.shape[1], 1, 1], within=CONV_WEIGHT_RANGE))


def _add_blocked_layout_consumer(builder: Builder, x: Value) -> Value:
    """Add an operator that NchwcTransformer can keep in the blocked layout."""
    match builder.pick(("layer", "layer", "layer", "layer", "residual", "concat", "squeeze-excite", "conv", "swish")):
        case "layer":
            return add_random_layer(builder, x, BLOCKED_LAYOUT_LAYERS)
        case "residual":
            op = builder.pick(("Add", "Mul", "Sum"))
            return builder.op(op, *builder.shuffled([x, _add_pointwise_conv(builder, x)]))
        case "concat":
            last_axis = -1 if builder.opset >= 11 else 3
            return builder.Concat(x, _add_pointwise_conv(builder, x), axis=builder.usually(1, 0, 2, last_axis))
        case "squeeze-excite":
            op = builder.pick(("Mul", "Add"))
            return builder.op(op, *builder.shuffled([x, _add_pointwise_conv(builder, builder.GlobalAveragePool(x))]))
        case "conv":
            return _add_wide_conv(builder, x)
        case _:
            return x * builder.op(builder.pick(("HardSigmoid", "Sigmoid")), x)


@family("NchwcTransformer", name="blocked-layout", since=9, weight=2.5)
def build_blocked_layout(builder: Builder) -> Value:
    """A Conv or pool with enough channels for the blocked NCHWc layout, followed by operators that support it."""
    channel_count = builder.pick((16, 3, 16, 32, 20, 8))
    shape = [builder.usually(1, 2), channel_count, builder.size(), builder.size()]
    if builder.one_in(6):
        x = builder.Transpose(builder.input(permute_shape(shape, NCHW_TO_NHWC)), perm=NHWC_TO_NCHW)
    else:
        x = builder.input(shape)
    y = add_random_layer(builder, x, POOL_LAYERS) if builder.one_in(4) else _add_wide_conv(builder, x)
    for _ in range(builder.pick((1, 1, 2, 0))):
        y = _add_blocked_layout_consumer(builder, y)
        output_shape = builder.get_type(y.name).shape
        if not output_shape or not all(0 < size <= MAX_BLOCKED_LAYOUT_SIZE for size in output_shape):
            break
    return y
