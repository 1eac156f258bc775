"""Reshapes whose target is computed from the sizes of another tensor, or by arithmetic on sizes."""

import math

from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..family import family
from .attention_blocks import add_dimension, add_dimension_vector


def _add_symbolic_input(builder: Builder, shape: list[int]) -> Value:
    """Add an input whose sizes are unnamed, named by their value, or static except for the first."""
    form = builder.pick(("unnamed", "named", "first"))
    x = builder.input(shape)
    if form == "first":
        return builder.declare_dims(x, f"n{shape[0]}", *shape[1:])
    return builder.declare_dims(x, *(f"n{size}" if form == "named" else None for size in shape))


@family("ReshapeFusion", name="reshape-like-source", since=9, composes=False, weight=0.6)
def build_reshape_like_source(builder: Builder) -> Value:
    """A Reshape of a pooled or projected tensor, whose target copies sizes from the input of that layer."""
    is_pooled = builder.one_in(3)
    shape = builder.sizes(builder.pick((4, 3)) if is_pooled else builder.pick((3, 2)))
    source = _add_symbolic_input(builder, shape)
    # The matcher of the projected form requires the measured tensor to have a producer.
    source = builder.usually(-source, source)
    if is_pooled:
        data = builder.GlobalAveragePool(source)
        data_shape = shape[:2]
    else:
        # The projected tensor is usually the measured one, and otherwise has its sizes in another order.
        data_shape = builder.shuffled(shape) if builder.one_in(3) else shape
        operand = source if data_shape is shape else _add_symbolic_input(builder, data_shape)
        hidden = data_shape[-1]
        data = operand @ builder.weight([hidden, hidden]) + builder.weight([hidden])
    copied_count = builder.integer(1, 2 if is_pooled else len(shape) - 1)
    source_shape = builder.Shape(source)
    parts = [add_dimension_vector(builder, source_shape, axis) for axis in range(copied_count)]
    remaining_size = math.prod(data_shape) // math.prod(shape[:copied_count])
    tail = builder.pick(([-1], [remaining_size], [1, -1]))
    return builder.declare_rank(builder.Reshape(data, builder.Concat(*parts, tail, axis=0)), copied_count + len(tail))


def _add_scalar_size(builder: Builder, x: Value, axis: int, rank: int) -> Value:
    """Add the size of `axis` as a scalar: by Gather, by Slice and Squeeze, or by Shape's own bounds."""
    form = builder.pick(("slice", "gather", "slice from end", "shape bounds"))
    if form == "gather":
        return add_dimension(builder, builder.Shape(x), axis)
    if form == "shape bounds" and builder.opset >= 15:
        return builder.Squeeze(builder.Shape(x, start=axis, end=axis + 1), axes=[0])
    start = axis - rank if form == "slice from end" else axis
    end = INT64_MAX if start == -1 else start + 1
    return builder.Squeeze(builder.Slice(builder.Shape(x), starts=[start], ends=[end], axes=[0]), axes=[0])


@family("ReshapeFusion", name="reshape-arithmetic", since=9, opsets=(9, 9), composes=False, weight=0.6)
def build_reshape_arithmetic(builder: Builder) -> Value:
    """A Reshape that splits or merges the last axes, with a quotient or a product of sizes in its target."""
    factor = builder.pick((2, 3, 1))
    shape = [*builder.sizes(builder.pick((2, 1, 3))), factor * builder.size()]
    rank = len(shape)
    x = _add_symbolic_input(builder, shape)
    last_size = _add_scalar_size(builder, x, rank - 1, rank)
    form = builder.pick(("split", "merge", "keep", "merge by constant"))
    kept_count = rank - 2 if form.startswith("merge") else rank - 1
    if form == "split":
        last_size = last_size / factor
    elif form == "merge":
        last_size = last_size * _add_scalar_size(builder, x, rank - 2, rank)
    elif form == "merge by constant":
        last_size = builder.Mul(*builder.shuffled([last_size, shape[-2]]))
    tail = [builder.Unsqueeze(last_size, axes=[0]), *([builder.constant([factor])] if form == "split" else [])]

    def add_kept_size(axis: int) -> Value:
        if builder.one_in(3):
            return builder.constant([builder.pick((0, shape[axis]))])
        return add_dimension_vector(builder, builder.Shape(x), axis)

    parts = [*map(add_kept_size, range(kept_count)), *builder.shuffled(tail)]
    return builder.declare_rank(builder.Reshape(x, builder.Concat(*parts, axis=0)), len(parts))
