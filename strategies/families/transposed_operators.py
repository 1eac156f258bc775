"""Operators between Transposes that have their own handler or attribute branch in a transpose optimizer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from ..attributes import (
    NCHW_TO_NHWC,
    NHWC_TO_NCHW,
    draw_broadcastable_shape,
    draw_permutation,
    draw_window_attributes,
    invert_permutation,
    permute_shape,
)
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.resampling import add_resize
from ..quantization import draw_quantization
from .layouts import TRANSPOSE_PASSES

# QLinearSoftmax expects an output range of 0 to 1.
SOFTMAX_SCALE = 1 / 256


def add_transposed_input(builder: Builder, shape: Shape, perm: Shape, dtype: DTypeLike | None = None) -> Value:
    """Add an input and a Transpose by `perm` whose result has `shape`."""
    return builder.Transpose(builder.input(permute_shape(shape, invert_permutation(perm)), dtype), perm=perm)


def _draw_scale_and_zero_point(builder: Builder, x: Value) -> tuple[Value, Value]:
    parameters = draw_quantization(builder, x.dtype)
    return parameters.scale, parameters.zero_point


def _add_qlinear_binary(builder: Builder, x: Value, perm: Shape) -> Value:
    op = builder.pick(("QLinearAdd", "QLinearMul", "QLinearConcat"))
    if builder.one_in(2):
        other = add_transposed_input(builder, x.shape, perm, x.dtype)
    else:
        other_shape = x.shape if op == "QLinearConcat" else draw_broadcastable_shape(builder, x.shape)
        other = builder.weight(other_shape, x.dtype)
    operands: list[Value] = []
    for operand in builder.shuffled([x, other]):
        operands += [operand, *_draw_scale_and_zero_point(builder, x)]
    output_parameters = _draw_scale_and_zero_point(builder, x)
    if op == "QLinearConcat":
        return builder.add_vendor_node(op, x, *output_parameters, *operands, axis=builder.axis(x.rank))
    return builder.add_vendor_node(op, x, *operands, *output_parameters)


def _add_qlinear_unary(builder: Builder, x: Value) -> Value:
    op = builder.pick(("QLinearSoftmax", "QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"))
    operands = (x, *_draw_scale_and_zero_point(builder, x))
    if op != "QLinearSoftmax":
        return builder.add_vendor_node(op, x, *operands, *_draw_scale_and_zero_point(builder, x))
    output = draw_quantization(builder, x.dtype, SOFTMAX_SCALE, "minimum")
    # The attribute `opset`, not that of the model, selects which definition of Softmax applies.
    attributes = {"axis": builder.usually(builder.axis(x.rank), None), "opset": builder.pick((13, 11))}
    return builder.add_vendor_node(op, x, *operands, output.scale, output.zero_point, **attributes)


def _add_qlinear_pool(builder: Builder, x: Value) -> Value:
    channels_last = builder.pick((0, 1))
    operands = (x, *_draw_scale_and_zero_point(builder, x), *_draw_scale_and_zero_point(builder, x))
    if builder.one_in(2):
        return builder.add_vendor_node("QLinearGlobalAveragePool", x, *operands, channels_last=channels_last)
    window = draw_window_attributes(builder, x.shape[1:-1] if channels_last else x.shape[2:], is_pool=True)
    # QLinearAveragePool has no dilations, and does not define a last window of ceil_mode that lies in the padding.
    attributes = {key: value for key, value in window.items() if key not in ("dilations", "ceil_mode")}
    attributes["count_include_pad"] = builder.pick((None, 1))
    return builder.add_vendor_node("QLinearAveragePool", x, *operands, channels_last=channels_last, **attributes)


@family("TransposeOptimizer", name="transpose-qlinear", since=11, opsets=(11, 12) * 3, composes=False, weight=0.8)
def build_transposed_qlinear(builder: Builder) -> Value:
    """A com.microsoft QLinear operator between two Transposes that cancel."""
    rank = builder.pick((4, 3))
    perm = draw_permutation(builder, rank)
    x = add_transposed_input(builder, builder.sizes(rank), perm, builder.pick(("uint8", "int8")))
    if builder.one_in(3):
        y = _add_qlinear_binary(builder, x, perm)
    else:
        y = builder.pick((_add_qlinear_unary, _add_qlinear_pool))(builder, x)
    return builder.Transpose(y, perm=invert_permutation(perm))


@family(
    "TransposeOptimizer_CPUExecutionProvider", name="channels-last-resize", since=11, opsets=(18, 19) * 4, weight=0.8
)
def build_channels_last_resize(builder: Builder) -> Value:
    """A float Resize between the Transposes of a channels-last model."""
    x = builder.Transpose(builder.draw_pattern_input(4), perm=NHWC_TO_NCHW)
    return builder.Transpose(add_resize(builder, x), perm=NCHW_TO_NHWC)


def _add_dequantized_operand(builder: Builder, x: Value) -> Value:
    """Combine `x` with a quantized constant, which the pass unsqueezes and transposes behind its dequantizer."""
    shape = draw_broadcastable_shape(builder, x.shape)
    if shape and builder.opset >= 13 and builder.one_in(2):
        axis = builder.axis(len(shape))
        scales = builder.weight([shape[axis]], within=(0.01, 0.1))
        operand = builder.DequantizeLinear(builder.weight(shape, "int8"), scales, axis=axis)
    else:
        operand = draw_quantization(builder).add_dequantized_weight(shape)
    if builder.one_in(3):
        builder.output(operand + builder.input(shape))
    return builder.op(builder.pick(("Add", "Mul")), x, operand)


def _add_shared_operand(builder: Builder, x: Value) -> Value:
    """Combine `x` with a constant that a second node also reads, under another Transpose."""
    operand = builder.weight(draw_broadcastable_shape(builder, x.shape))
    perm = draw_permutation(builder, x.rank)
    other = add_transposed_input(builder, x.shape, perm) * operand
    builder.output(builder.Transpose(other, perm=invert_permutation(perm)) if builder.one_in(2) else other)
    return x + operand


def _add_tile_or_pad(builder: Builder, x: Value) -> Value:
    """Add a Tile or Pad whose second operand is an input, so that the pass must permute it with a Gather."""
    if builder.one_in(2):
        return builder.Tile(x, builder.fed(np.array([builder.pick((1, 2)) for _ in range(x.rank)])))
    return builder.Pad(x, builder.fed(np.array([builder.pick((0, 1, 2)) for _ in range(2 * x.rank)])))


def _add_splitting_reshape(builder: Builder, x: Value) -> Value:
    """Add a Reshape that splits one axis of `x` into two."""
    shape = list(x.shape)
    axis = builder.integer(0, x.rank - 1)
    factor = builder.pick([size for size in (2, 1, shape[axis]) if shape[axis] % size == 0])
    shape[axis : axis + 1] = [factor, shape[axis] // factor]
    return builder.Reshape(x, shape)


def _add_cast_like(builder: Builder, x: Value) -> Value:
    dtype = builder.pick(("float64", "float16", "int32", "float32"))
    if builder.opset < 15:
        return builder.cast(x, dtype)
    other = builder.input(builder.pick((x.shape, (), (2,))), dtype)
    return builder.CastLike(*builder.shuffled([x, other])) if other.shape == x.shape else builder.CastLike(x, other)


def _add_contrib_activation(builder: Builder, x: Value) -> Value:
    op = builder.pick(("FastGelu", "Gelu", "QuickGelu"))
    return builder.add_vendor_node(
        op, x, x, builder.weight(x.shape[-1:]) if op == "FastGelu" and builder.one_in(2) else None
    )


OPERAND_FORMS: tuple[Callable[[Builder, Value], Value], ...] = (
    _add_shared_operand,
    _add_dequantized_operand,
    _add_dequantized_operand,
    _add_tile_or_pad,
    _add_splitting_reshape,
    _add_cast_like,
    _add_contrib_activation,
)


@family(*TRANSPOSE_PASSES, name="transpose-operands", since=11)
def build_transposed_operands(builder: Builder) -> Value:
    """An operator between Transposes whose other operand is shared, quantized or fed, or that splits an axis."""
    x = builder.draw_pattern_input(3, 4, 2)
    perm = draw_permutation(builder, x.rank)
    add_operator = builder.pick(OPERAND_FORMS)
    y = add_operator(builder, builder.Transpose(x, perm=perm))
    if add_operator is _add_splitting_reshape:
        return builder.Transpose(y, perm=draw_permutation(builder, y.rank))
    return builder.Transpose(y, perm=invert_permutation(perm))
