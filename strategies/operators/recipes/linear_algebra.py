"""Recipes for matrix products, normalizations and quantizers."""

import string

from ....programs import dtypes
from ...attributes import draw_broadcastable_shape
from ...builder import Builder
from ..call import POSITIVE_RANGE, Call, Tensor, draw_flag, draw_optional, draw_shape, has_option, register_recipe

SCALE_RANGE = (0.02, 0.3)
# The product of two such integers, summed in pairs, fits the 16-bit intermediates of AVX2 kernels.
QUANTIZED_RANGE = (0, 100)
SCALE, ZERO_POINT = Tensor([], SCALE_RANGE), Tensor([], (0, 1))


def _draw_matmul_shapes(builder: Builder) -> tuple[list[int], list[int]]:
    batch_shape = draw_shape(builder, (0, 1, 2))
    row_count, inner_size, column_count = builder.sizes(3)
    left_shape = builder.usually([*batch_shape, row_count, inner_size], [inner_size])
    right_shape = [*draw_broadcastable_shape(builder, batch_shape), inner_size, column_count]
    return left_shape, builder.usually(right_shape, [inner_size])


@register_recipe("MatMul")
def draw_matmul(builder: Builder, op: str) -> Call:
    return Call(*map(Tensor, _draw_matmul_shapes(builder)))


@register_recipe("MatMulInteger", "QLinearMatMul")
def draw_integer_matmul(builder: Builder, op: str) -> Call:
    left, right = (Tensor(shape, QUANTIZED_RANGE) for shape in _draw_matmul_shapes(builder))
    if op == "MatMulInteger":
        return Call(left, right, draw_optional(builder, ZERO_POINT), draw_optional(builder, ZERO_POINT))
    return Call(left, SCALE, ZERO_POINT, right, SCALE, ZERO_POINT, Tensor([], POSITIVE_RANGE), ZERO_POINT)


@register_recipe("Gemm")
def draw_gemm(builder: Builder, op: str) -> Call:
    row_count, inner_size, column_count = builder.sizes(3)
    transposes_left, transposes_right = draw_flag(builder, op, "transA"), draw_flag(builder, op, "transB")
    left = Tensor([inner_size, row_count] if transposes_left else [row_count, inner_size])
    right = Tensor([column_count, inner_size] if transposes_right else [inner_size, column_count])
    bias = Tensor(draw_broadcastable_shape(builder, [row_count, column_count]))
    optional_bias = draw_optional(builder, bias) if builder.opset >= 11 else bias
    return Call(left, right, optional_bias, transA=transposes_left, transB=transposes_right)


@register_recipe("Det")
def draw_determinant(builder: Builder, op: str) -> Call:
    size = builder.size()
    return Call(Tensor([*draw_shape(builder, (0, 1, 2)), size, size]))


@register_recipe("Einsum")
def draw_einsum(builder: Builder, op: str) -> Call:
    """Draw any equation: with contractions, diagonals, an ellipsis, an implicit output and sizes that broadcast."""
    sizes = {label: builder.size() for label in builder.usually("ijkb", string.ascii_uppercase[:2] + "ij")}
    terms = []
    for _ in range(builder.pick((2, 2, 1, 3))):
        labels = builder.shuffled(sizes)[: builder.pick((2, 3, 1))]
        terms.append("".join(labels + labels[:1] if builder.one_in(8) else labels))
    batch_shape = draw_shape(builder, (1, 2)) if builder.one_in(4) else []
    operands = []
    for term in terms:
        term_sizes = sizes | ({builder.pick(term): 1} if builder.one_in(3) else {})
        operands.append(Tensor([*batch_shape, *(term_sizes[label] for label in term)]))
    prefix = "..." if batch_shape else ""
    equation = builder.usually(",", ", ").join(prefix + term for term in terms)
    used_labels = builder.shuffled(dict.fromkeys("".join(terms)))
    if not builder.one_in(4):
        equation += "->" + prefix + "".join(used_labels[builder.integer(0, min(2, len(used_labels))) :])
    return Call(*operands, equation=equation)


@register_recipe("BatchNormalization", "InstanceNormalization", "GroupNormalization")
def draw_channel_normalization(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder, (4, 3))
    group_count = shape[1]
    shape[1] *= builder.pick((1, 2))
    vector = Tensor(shape[1:2])
    statistics = (vector, Tensor(shape[1:2], POSITIVE_RANGE)) if op == "BatchNormalization" else ()
    return Call(Tensor(shape), vector, vector, *statistics, num_groups=group_count)


@register_recipe("LayerNormalization", "RMSNormalization")
def draw_layer_normalization(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    scale = Tensor(builder.usually(shape[axis:], draw_broadcastable_shape(builder, shape)))
    return Call(Tensor(shape), scale, B=draw_optional(builder, scale), axis=axis)


@register_recipe("QuantizeLinear", "DequantizeLinear")
def draw_quantizer(builder: Builder, op: str) -> Call:
    """Draw a scale per tensor, per axis or per block."""
    shape = draw_shape(builder)
    axis = draw_optional(builder, builder.axis(len(shape))) if has_option(builder, op, "axis") else None
    block_size = None
    scale_shape = builder.usually([], [1]) if axis is None else [shape[axis]]
    if axis is not None and has_option(builder, op, "block_size") and builder.one_in(2):
        block_size, scale_shape = 2, list(shape)
        scale_shape[axis] = (shape[axis] + 1) // block_size
    # A zero point of 0 is valid in every type.
    zero_point = builder.usually(Tensor(scale_shape, (0, 0)), None)
    return Call(Tensor(shape), Tensor(scale_shape, SCALE_RANGE), zero_point, axis=axis, block_size=block_size)


@register_recipe("DynamicQuantizeLinear")
def draw_dynamic_quantizer(builder: Builder, op: str) -> Call:
    return Call(Tensor(draw_shape(builder), dtype=dtypes.FLOAT32), output_count=3)
