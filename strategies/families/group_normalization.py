"""Group normalization and RMS normalization in the forms that current exporters write."""

import math

from ..attributes import NCHW_TO_NHWC, NHWC_TO_NCHW
from ..builder import Builder, Value
from ..family import family
from .decoder import TRANSFORMER_OPERATORS_OPSET
from .normalization import EPSILONS

# From this opset, GroupNormalization has one scale and one bias per channel.
GROUP_NORMALIZATION_OPSET = 21


def _add_normalized_groups(builder: Builder, x: Value, group_count: int, epsilon: float) -> Value:
    """Reshape `x` to [batch, groups, rest], normalize the last axis, and restore the shape."""
    groups = builder.Reshape(x, [builder.pick((0, x.shape[0])), group_count, -1])
    if builder.one_in(3):
        centered = groups - builder.ReduceMean(groups, axes=[2])
        normalized = centered / builder.Sqrt(builder.ReduceMean(centered * centered, axes=[2]) + epsilon)
    else:
        scale = builder.weight([group_count], within=builder.vary((1, 1), (0.5, 2)))
        bias = builder.weight([group_count], within=builder.vary((0, 0), (0.5, 2)))
        normalized = builder.InstanceNormalization(groups, scale, bias, epsilon=epsilon)
    return builder.Reshape(normalized, builder.Shape(x) if builder.one_in(2) else x.shape)


@family(name="group-norm", since=11, opsets=(GROUP_NORMALIZATION_OPSET,) * 4, weight=0.4)
def build_group_norm(builder: Builder) -> Value:
    """GroupNorm as one operator or through InstanceNormalization, in either layout, with an optional SiLU."""
    group_count = builder.pick((2, 1, 3))
    channel_count = group_count * builder.pick((2, 1, 3))
    batch, spatial_sizes = builder.pick((1, 2)), [builder.pick((2, 3)), *builder.sizes(builder.usually(1, 0, 2))]
    is_channels_last = len(spatial_sizes) == 2 and builder.one_in(4)
    if is_channels_last:
        x = builder.Transpose(builder.input([batch, *spatial_sizes, channel_count]), perm=NHWC_TO_NCHW)
    else:
        x = builder.input([batch, channel_count, *spatial_sizes])
    rank, epsilon = x.rank, builder.pick(EPSILONS)
    if builder.opset >= GROUP_NORMALIZATION_OPSET and builder.one_in(2):
        scale, bias = builder.weight([channel_count]), builder.weight([channel_count])
        y = builder.GroupNormalization(x, scale, bias, num_groups=group_count, epsilon=epsilon)
    else:
        column_shape = [channel_count, *[1] * len(spatial_sizes)]
        affine_shape = builder.usually(column_shape, [1, *column_shape], spatial_sizes[-1:])
        y = _add_normalized_groups(builder, x, group_count, epsilon)
        y = y * builder.weight(affine_shape) + builder.weight(affine_shape)
    y = y * builder.Sigmoid(y) if builder.one_in(2) else y
    return builder.declare_rank(builder.Transpose(y, perm=NCHW_TO_NHWC) if is_channels_last else y, rank)


def _add_rms_division(builder: Builder, x: Value, epsilon: float) -> Value:
    """Divide `x` by its root mean square along the last axis."""
    hidden = x.shape[-1]
    form = builder.pick(("divide", "reciprocal", "power", "divide", "sum", "norm"))
    if form == "norm":
        return x / (builder.ReduceL2(x, axes=[-1]) * (1 / math.sqrt(hidden)) + epsilon)
    squares = x * x if builder.one_in(3) else x**2.0
    if form == "sum":
        return x / builder.Sqrt(builder.ReduceSum(squares, axes=[-1]) / float(hidden) + epsilon)
    mean_square = builder.ReduceMean(squares, axes=[-1]) + epsilon
    if form == "power":
        return x * mean_square**-0.5
    return x / builder.Sqrt(mean_square) if form == "divide" else x * builder.Reciprocal(builder.Sqrt(mean_square))


@family(
    "SimplifiedLayerNormFusion",
    name="residual-rms-norm",
    since=13,
    opsets=(TRANSFORMER_OPERATORS_OPSET,) * 8,
    weight=0.5,
)
def build_residual_rms_norm(builder: Builder) -> list[Value]:
    """An RMS normalization of a residual sum, which the next layer also reads. Gemma adds 1 to the scale."""
    x = builder.draw_pattern_input(3, 2, 4)
    total = x + builder.input(builder.usually(x.shape, x.shape[1:]))
    scale, epsilon = builder.weight(x.shape[-1:]), builder.pick(EPSILONS)
    scale = builder.usually(scale, scale + 1.0)
    if builder.opset >= TRANSFORMER_OPERATORS_OPSET and builder.one_in(2):
        y = builder.RMSNormalization(total, scale, axis=builder.usually(None, builder.axis(x.rank)), epsilon=epsilon)
    else:
        y = builder.Mul(*builder.shuffled([_add_rms_division(builder, total, epsilon), scale]))
    if builder.one_in(2):
        y = y @ builder.weight([x.shape[-1], builder.size()])
    return [y, total] if builder.one_in(2) else [y]
