"""Layout changes: Transposes around other operators, and the channel shuffle."""

from typing import Any

from ...programs.program import TensorType
from ...programs.validity import has_window_in_padding
from ..attributes import (
    NCHW_TO_NHWC,
    NHWC_TO_NCHW,
    draw_permutation,
    draw_window_attributes,
    invert_permutation,
    permute_shape,
)
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.registry import ALL_LAYERS, add_random_layer, select_layers
from ..layers.resampling import add_resize

TRANSPOSE_PASSES = ("TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider")
# The layers that TransposeOptimizer can push a Transpose through.
TRANSPOSABLE_LAYERS = select_layers(
    "softmax",
    "softmax",
    "reduce",
    "reduce",
    "arg-reduce",
    "pad",
    "pad",
    "slice",
    "tile",
    "split",
    "concat",
    "squeeze",
    "unsqueeze",
    "reshape",
    "gather",
    "unary",
    "binary",
    "where",
    "resize",
    "pool",
    "shape",
    "transpose",
)


def convert_to_nchw(builder: Builder, x: Value, is_channels_last: bool) -> Value:
    return builder.Transpose(x, perm=NHWC_TO_NCHW) if is_channels_last else x


def convert_from_nchw(builder: Builder, x: Value, is_channels_last: bool) -> Value:
    return builder.Transpose(x, perm=NCHW_TO_NHWC) if is_channels_last else x


def add_pool_and_transpose(
    builder: Builder, x: Value, op: str, perm: Shape, is_channels_last: bool, **attributes: Any
) -> Value:
    """Add the pooling operator `op` on `x` in either layout, followed by a Transpose by `perm`."""
    y = builder.op(op, convert_to_nchw(builder, x, is_channels_last), **attributes)
    return builder.Transpose(convert_from_nchw(builder, y, is_channels_last), perm=perm)


@family("NchwcTransformer", *TRANSPOSE_PASSES, name="pool-transpose", since=10, reference=True)
def build_pool_transpose(builder: Builder) -> Value:
    """An optional Conv, then max or average pooling in NCHW or NHWC, then a Transpose."""
    channel_count = builder.pick((2, 16, 3, 32, 8, 1, 20))
    sizes = [builder.integer(1, 9), builder.integer(1, 9)]
    is_channels_last = builder.one_in(2)
    batch_size = builder.usually(1, 2)
    x = builder.input([batch_size, *sizes, channel_count] if is_channels_last else [batch_size, channel_count, *sizes])
    if builder.one_in(2):
        x = convert_to_nchw(builder, x, is_channels_last)
        x = builder.Conv(x, builder.weight([builder.pick((16, 2, 20)), channel_count, 1, 1]))
        x = convert_from_nchw(builder, x, is_channels_last)
    op = builder.pick(("MaxPool", "AveragePool"))
    kernel_shape = [builder.integer(1, min(size, 4)) for size in sizes]
    strides = [builder.integer(1, 3), builder.integer(1, 3)]
    pads = [builder.integer(0, size - 1) for size in kernel_shape * 2] if builder.one_in(2) else None
    attributes = {
        "kernel_shape": kernel_shape,
        "strides": strides,
        "pads": pads,
        "ceil_mode": builder.pick((None, 1)),
        "count_include_pad": builder.pick((None, 1)) if op == "AveragePool" else None,
    }
    # Only opset 22 specifies that a window starting in the padding is dropped.
    if builder.opset < 22 and has_window_in_padding(sizes, kernel_shape, strides, pads or [0] * 4):
        attributes["ceil_mode"] = None
    return add_pool_and_transpose(builder, x, op, builder.shuffled(NCHW_TO_NHWC), is_channels_last, **attributes)


@family("channel_shuffle", name="channel-shuffle", reference=True, composes=False, weight=0.5)
def build_channel_shuffle(builder: Builder) -> Value:
    """Reshape, Transpose, Reshape: a channel shuffle, or a similar pattern that is not one."""
    batch, groups, group_size = builder.pick((2, 1, 3)), builder.pick((2, 3, 4, 1)), builder.pick((3, 2, 4, 1))
    channels = groups * group_size
    height, width = builder.sizes(2)
    x = builder.input([batch, channels, height, width])
    split_shape = [batch, groups, group_size, height, width]
    perm = [0, 2, 1, 3, 4]
    output_shape = [batch, channels, height, width]
    # Each case changes one part, so that the pattern is no longer a channel shuffle.
    match builder.pick((None,) * 7 + ("batch", "spatial", "perm", "output")):
        case "batch":
            split_shape = builder.pick(
                (
                    [1, groups, group_size, height * batch, width],
                    [1, groups * batch, group_size, height, width],
                    [groups, batch, group_size, height, width],
                )
            )
        case "spatial":
            split_shape = builder.pick(
                (
                    [batch, groups, group_size * height, 1, width],
                    [batch, channels, height, width, 1],
                    [batch, groups, group_size, width, height],
                )
            )
        case "perm":
            perm = builder.shuffled(range(5))
        case "output":
            output_shape = builder.pick(
                (
                    [batch, channels, width, height],
                    [batch, group_size, groups * height, width],
                    [1, batch * channels, height, width],
                )
            )
    for shape in (split_shape, output_shape):
        if shape[0] == batch and builder.one_in(4):
            shape[0] = 0
        if builder.one_in(4):
            shape[builder.integer(0, len(shape) - 1)] = -1
    # The batch size can be symbolic if neither target shape fixes it.
    if {split_shape[0], output_shape[0]} <= {0, -1} and builder.one_in(2):
        builder.program.symbolic_dims[x.name] = ("N", *x.shape[1:])
    return builder.Reshape(builder.Transpose(builder.Reshape(x, split_shape), perm=perm), output_shape)


@family(*TRANSPOSE_PASSES, name="transpose-through", opsets=(11, 12, 11, 18), weight=5)
def build_transpose_pair(builder: Builder) -> Value:
    """An operator between two Transposes, which cancel if the first is pushed through it."""
    x = builder.draw_pattern_input(3, 4, 2, 4)
    perm = draw_permutation(builder, x.rank)
    transposed_type = TensorType(builder.float_dtype, tuple(permute_shape(x.shape, perm)))
    y = builder.Transpose(x, perm=perm)
    for _ in range(builder.usually(1, 2)):
        if builder.one_in(8) and builder.get_type(y.name) == transposed_type:
            other = builder.Transpose(builder.input(x.shape), perm=perm)
            if builder.one_in(3):
                y = builder.Concat(y, other, axis=builder.axis(x.rank))
            else:
                y = builder.op(builder.pick(("Add", "Mul", "Sub")), y, other)
        else:
            y = add_random_layer(builder, y, ALL_LAYERS if builder.one_in(4) else TRANSPOSABLE_LAYERS)
    rank = len(builder.get_type(y.name).dims or ())
    if not rank or builder.one_in(8):
        return y
    if rank == x.rank and not builder.one_in(6):
        return builder.Transpose(y, perm=invert_permutation(perm))
    return builder.Transpose(y, perm=builder.shuffled(range(rank)))


@family(*TRANSPOSE_PASSES, "NhwcTransformer", name="channels-last", since=13)
def build_channels_last(builder: Builder) -> Value:
    """An 8-bit Resize or pool between the Transposes of a channels-last model."""
    dtype = builder.pick(("uint8", "int8"))
    x = builder.Transpose(builder.input(builder.sizes(4), dtype), perm=NHWC_TO_NCHW)
    if builder.one_in(2):
        y = builder.MaxPool(x, **draw_window_attributes(builder, x.shape[2:], is_pool=True))
    else:
        y = add_resize(builder, x)
    return builder.Transpose(y, perm=NCHW_TO_NHWC)
