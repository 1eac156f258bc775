"""Short patterns that graph simplifiers rewrite, and that the general families produce too rarely."""

import math

from ..attributes import draw_axes, draw_permutation
from ..builder import Builder, Value
from ..family import family
from ..layers.linear import add_conv_transpose
from ..layers.reductions import REDUCE_OPERATORS
from ..layers.registry import add_random_layer, select_layers
from .attention_blocks import add_dimension_vector, add_projection

VIEW_LAYERS = select_layers("unsqueeze", "squeeze", "reshape")
ELEMENTWISE_LAYERS = select_layers("activation", "binary", "unary", "clip", "where")


@family(name="gemm-reshape", weight=0.4)
def build_gemm_reshape(builder: Builder) -> Value:
    """A Gemm, a Reshape of its result, and a constant Mul or Add that a pass folds into the Gemm."""
    batch, rows, inner, columns = builder.sizes(4)
    bias = (
        builder.weight(builder.usually([columns], [], [batch * rows, 1]))
        if builder.opset < 11 or builder.one_in(2)
        else None
    )
    scales = builder.vary({}, {"alpha": 0.5}, {"beta": 2.0})
    y = builder.Gemm(builder.input([batch * rows, inner]), builder.weight([columns, inner]), bias, transB=1, **scales)
    shape = builder.usually([batch, rows, columns], [columns, batch, rows], [batch, columns, rows])
    operand = builder.weight(builder.usually(shape[-1:], [], [shape[-2], 1]))
    y = builder.op(builder.pick(("Mul", "Add")), builder.Reshape(y, shape), operand)
    return -y if builder.one_in(2) else y


@family(name="reshaped-elementwise", since=9, weight=0.4)
def build_reshaped_elementwise(builder: Builder) -> Value:
    """Elementwise operators between a Reshape that restores the batch and one that flattens it, between two Gemms."""
    batch, rows, inner, hidden = builder.sizes(4)
    x = builder.Gemm(builder.input([batch * rows, inner]), builder.weight([inner, hidden]), builder.weight([hidden]))
    y = builder.Reshape(x, [batch, rows, hidden])
    for _ in range(builder.pick((1, 2))):
        y = add_random_layer(builder, y, ELEMENTWISE_LAYERS)
    y = builder.Reshape(y, [builder.pick((-1, batch * rows)), hidden])
    return builder.Gemm(y, builder.weight([hidden, inner]), builder.weight([inner]))


@family(name="conv-transpose-fold", weight=0.3)
def build_conv_transpose_fold(builder: Builder) -> Value:
    """A ConvTranspose and a constant Add or Mul with one value per channel."""
    y = add_conv_transpose(builder, builder.draw_pattern_input(4, 3))
    column_shape = [y.shape[1], *[1] * (y.rank - 2)]
    return builder.op(builder.pick(("Add", "Mul")), y, builder.weight(builder.pick((column_shape, [1, *column_shape]))))


@family("TransposeOptimizer", name="transpose-view", since=11, weight=0.4)
def build_transposed_view(builder: Builder) -> Value:
    """A Squeeze, Unsqueeze or Reshape between two Transposes."""
    shape = builder.sizes(builder.pick((2, 3)))
    shape.insert(builder.integer(0, len(shape)), 1)
    x = builder.Transpose(builder.input(shape), perm=draw_permutation(builder, len(shape)))
    y = add_random_layer(builder, x, VIEW_LAYERS)
    return builder.Transpose(y, perm=draw_permutation(builder, y.rank)) if y.rank else y


@family(name="reduce-unsqueeze", since=11, weight=0.3)
def build_reduce_unsqueeze(builder: Builder) -> Value:
    """A reduction that drops its axes, and an Unsqueeze that restores them."""
    x = builder.draw_pattern_input(3, 2, 4)
    axes = draw_axes(builder, x.rank)
    op = "ReduceSum" if builder.one_in(2) else builder.pick(REDUCE_OPERATORS)
    y = builder.Unsqueeze(builder.op(op, x, axes=axes, keepdims=0), axes=builder.vary(axes, [0], [-1]))
    return -y if builder.one_in(2) else y


@family(name="reshape-as", since=11, composes=False, weight=0.3)
def build_reshape_as(builder: Builder) -> Value:
    """A Reshape or Expand to the shape of another tensor, which is put together again size by size."""
    shape = builder.sizes(builder.pick((2, 3)))
    other = builder.declare_dims(builder.input(shape), *(f"size{axis}" for axis in range(len(shape))))
    other_shape = builder.Shape(other)
    axes = builder.shuffled(range(len(shape))) if builder.one_in(6) else range(len(shape))
    target = builder.Concat(*(add_dimension_vector(builder, other_shape, axis) for axis in axes), axis=0)
    if builder.one_in(3):
        return builder.declare_rank(builder.Expand(builder.input([1]), target), len(shape))
    return builder.declare_rank(builder.Reshape(builder.input([math.prod(shape)]), target), len(shape))


@family(name="parallel-projections", weight=0.3)
def build_parallel_projections(builder: Builder) -> list[Value]:
    """Two or three MatMuls of one tensor, as for a query, key and value, which a pass can pack into one."""
    x = builder.draw_pattern_input(3, 2)
    x = builder.usually(builder.Relu(x), x)
    output_size, has_bias = builder.size(), builder.one_in(4)
    projections = [
        add_projection(builder, x, x.shape[-1], builder.vary(output_size, output_size + 1), has_bias=has_bias)
        for _ in range(builder.usually(3, 2))
    ]
    return [-projection for projection in projections] if builder.one_in(2) else projections
