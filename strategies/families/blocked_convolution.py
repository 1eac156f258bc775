"""Networks for the channel-blocked layout: joined branches, shared filters, and operators between blocked Convs."""

from typing import Any

import numpy as np

from ..attributes import filter_supported_attributes
from ..builder import Builder, Value
from ..family import family
from ..layers.elementwise import add_activation, add_clip
from ..layers.linear import draw_conv_parameters
from .convolution import CONV_WEIGHT_RANGE

# A multiple of both block sizes, 8 and 16.
FULL_BLOCK_CHANNEL_COUNT = 16
# The last two leave the last block partly empty.
CHANNEL_COUNTS = (FULL_BLOCK_CHANNEL_COUNT, FULL_BLOCK_CHANNEL_COUNT, 20, 12)
FUSED_ACTIVATIONS: tuple[dict[str, Any], ...] = (
    {},
    {"activation": "Relu"},
    {"activation": "LeakyRelu", "activation_params": [0.3]},
    {"activation": "Clip", "activation_params": [-1.0, 0.5]},
    {"activation": "HardSigmoid", "activation_params": [0.2, 0.5]},
)


def _add_pointwise_conv(builder: Builder, x: Value, channel_count: int, filter_count: int) -> Value:
    weight = builder.weight([filter_count, channel_count, 1, 1], within=CONV_WEIGHT_RANGE)
    return builder.Conv(x, weight, builder.weight([filter_count]) if builder.one_in(2) else None)


def _add_strided_branch(builder: Builder, x: Value, channel_count: int, strides: list[int]) -> Value:
    """Add a Conv or pool whose padding is one less than its kernel, so that it divides each size by the stride."""
    op = builder.pick(("Conv", "MaxPool", "AveragePool")) if channel_count == FULL_BLOCK_CHANNEL_COUNT else "Conv"
    kernel_size = builder.pick((1, 3, 2))
    attributes: dict[str, Any] = {"kernel_shape": [kernel_size] * 2, "strides": strides}
    # With a stride larger than the kernel, SAME can ask for negative padding, which onnxruntime's pools refuse.
    padding = builder.usually("explicit", "SAME_UPPER", "SAME_LOWER") if kernel_size > 1 else "explicit"
    if padding == "explicit":
        begin = builder.usually(kernel_size // 2, 0, kernel_size - 1)
        attributes["pads"] = [begin] * 2 + [kernel_size - 1 - begin] * 2
        # With padding in front, the additional window of ceil_mode starts inside the input.
        attributes["ceil_mode"] = builder.pick((None, 1)) if begin else None
    else:
        attributes["auto_pad"] = padding
    weight_shape = [channel_count, channel_count, kernel_size, kernel_size]
    weight = builder.weight(weight_shape, within=CONV_WEIGHT_RANGE) if op == "Conv" else None
    return builder.op(op, x, weight, **filter_supported_attributes(builder, op, attributes))


@family("NchwcTransformer", name="blocked-branches", since=10, composes=False, weight=0.8)
def build_blocked_branches(builder: Builder) -> Value:
    """Two strided branches from one blocked tensor, joined by Add, Sum, Mul or Concat. Their sizes may broadcast."""
    channel_count = builder.pick(CHANNEL_COUNTS)
    shape = [builder.usually(1, 2), 3, builder.pick((2, 4, 3, 1)), builder.pick((2, 4, 3, 1))]
    x = builder.input(shape)
    stem = _add_pointwise_conv(builder, x, 3, channel_count)
    strides = builder.usually([2, 2], [1, 1], [2, 1])
    first = _add_strided_branch(builder, stem, channel_count, strides)
    second = _add_strided_branch(builder, stem, channel_count, builder.usually(strides, [1, 1], [1, 2]))
    op = builder.pick(("Add", "Add", "Sum", "Mul", "Concat"))
    differing_sizes = [sizes for sizes in zip(first.shape, second.shape) if sizes[0] != sizes[1]]
    if any(op == "Concat" or 1 not in sizes for sizes in differing_sizes):
        second = _add_pointwise_conv(builder, first, channel_count, channel_count)
    if builder.one_in(3):
        first = _add_pointwise_conv(builder, first, channel_count, channel_count)
    y = builder.op(op, *builder.shuffled([first, second]), axis=1 if op == "Concat" else None)
    # Where inference cannot compare the sizes, the pass relies on its own tracking of strides.
    if builder.one_in(2):
        builder.declare_dims(x, *shape[:2], *builder.pick((("height", "width"), (None, None))))
    return builder.Relu(y) if builder.one_in(3) else y


def _add_upsample(builder: Builder, x: Value) -> Value:
    """Add an enlargement in the form that the opset has: Upsample, Resize-10, or the equivalent later Resize."""
    scales = np.array([1, builder.vary(1, 2), builder.pick((2, 3, 1)), builder.pick((2, 1, 1.5))], np.float32)
    mode = builder.pick((None, "linear")) if scales[1] == 1 else None
    if builder.opset <= 10:
        return builder.op("Upsample" if builder.opset == 9 else "Resize", x, scales, mode=mode)
    transformation = builder.pick(("asymmetric", "half_pixel", "align_corners")) if mode else "asymmetric"
    attributes = {
        "mode": mode,
        "nearest_mode": "floor",
        "coordinate_transformation_mode": transformation,
        "antialias": builder.usually(None, 1) if mode else None,
    }
    roi = np.zeros(0, np.float32)
    return builder.Resize(x, roi, scales, **filter_supported_attributes(builder, "Resize", attributes))


def _add_fused_conv(builder: Builder, x: Value, channel_count: int) -> Value:
    """Add a FusedConv that preserves the shape of `x`, with or without a tensor to add before its activation."""
    weight = builder.weight([channel_count, channel_count, 1, 1], within=CONV_WEIGHT_RANGE)
    bias = builder.usually(builder.weight([channel_count]), None)
    addend = builder.pick((x, _add_pointwise_conv(builder, x, channel_count, channel_count), None, -x))
    return builder.add_vendor_node("FusedConv", x, x, weight, bias, addend, **builder.pick(FUSED_ACTIVATIONS))


def _add_contrib_gelu(builder: Builder, x: Value) -> Value:
    op = builder.pick(("Gelu", "QuickGelu", "FastGelu"))
    return builder.add_vendor_node(op, x, x, alpha=builder.pick((None, 1.0)) if op == "QuickGelu" else None)


@family("NchwcTransformer", name="blocked-operators", since=9, opsets=(9, 10) * 2, composes=False, weight=0.8)
def build_blocked_operators(builder: Builder) -> Value:
    """Upsample, FusedConv, a com.microsoft Gelu or a scale behind a blocked Conv, and a consumer behind those."""
    channel_count = builder.pick(CHANNEL_COUNTS)
    y = _add_pointwise_conv(builder, builder.input([builder.usually(1, 2), 3, *builder.sizes(2)]), 3, channel_count)
    for _ in range(builder.pick((1, 2))):
        step = builder.pick(("fused conv", "gelu", "upsample", "fused conv", "scale"))
        if step == "upsample":
            return _add_upsample(builder, y)
        if step == "fused conv":
            y = _add_fused_conv(builder, y, channel_count)
        elif step == "gelu":
            y = _add_contrib_gelu(builder, y)
        else:
            y = builder.Relu(y) * builder.weight(builder.pick(([channel_count, 1, 1], [1, channel_count, 1, 1])))
    consumer = builder.pick(("none", "activation", "conv", "residual"))
    if consumer in ("none", "activation"):
        return y if consumer == "none" else add_activation(builder, y)
    following = _add_pointwise_conv(builder, y, channel_count, channel_count)
    return following + y if consumer == "residual" else following


@family("NchwcTransformer", name="shared-filter", composes=False, weight=0.3)
def build_shared_filter(builder: Builder) -> list[Value]:
    """Two Convs that share a filter and a bias but differ in `group`, and so may need different filter layouts."""
    filter_count, group_size = builder.pick((16, 32, 20)), builder.pick((1, 16, 8, 4))
    kernel_size = builder.pick((1, 2))
    weight = builder.weight([filter_count, group_size, kernel_size, kernel_size], within=CONV_WEIGHT_RANGE)
    bias = builder.weight([filter_count]) if builder.one_in(2) else None
    groups = builder.shuffled([1, filter_count if group_size == 1 else 2, 4])[:2]
    return [builder.Conv(builder.input([1, group * group_size, 2, 3]), weight, bias, group=group) for group in groups]


@family("ConvAddActivationFusion", name="conv-sum", composes=False, weight=0.6)
def build_conv_sum(builder: Builder) -> list[Value]:
    """The sum of two Convs whose weights are inputs, so that they stay outside the blocked layout."""
    x = builder.input(builder.sizes(4))
    weight_shape, attributes = draw_conv_parameters(builder, x)

    def add_operand() -> Value:
        data = x if builder.one_in(2) else builder.input(x.shape)
        bias = builder.usually(builder.weight(weight_shape[:1]), None)
        return builder.Conv(data, builder.input(weight_shape), bias, **attributes)

    operands = [add_operand(), add_operand()]
    y = builder.Add(*builder.shuffled(operands))
    if builder.one_in(2):
        y = builder.pick((add_activation, add_clip))(builder, y)
    # A pass must check the uses of the Conv that it fuses, which may be either.
    return [y, builder.pick(operands)] if builder.one_in(4) else [y]
