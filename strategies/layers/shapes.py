"""Layers that rearrange a tensor or read its shape."""

import math

from ..attributes import draw_factors, draw_permutation, maybe_make_axes_negative
from ..builder import Builder, Value
from .layer import register_layer


@register_layer(key="transpose")
def add_transpose(builder: Builder, x: Value) -> Value:
    return builder.Transpose(x, perm=None if builder.one_in(8) else draw_permutation(builder, x.rank))


@register_layer(key="reshape")
def add_reshape(builder: Builder, x: Value) -> Value:
    form = builder.pick(("any", "move unit axis", "same"))
    shape = draw_factors(builder, math.prod(x.shape)) if form == "any" else list(x.shape)
    if form == "move unit axis":
        shape = [size for size in shape if size != 1]
        shape.insert(builder.integer(0, len(shape)), 1)
    # In a target shape, 0 copies the input's size and -1 is inferred.
    if builder.one_in(3):
        shape = [0 if x.shape[axis : axis + 1] == (size,) else size for axis, size in enumerate(shape)]
    if builder.one_in(3):
        shape[builder.integer(0, len(shape) - 1)] = -1
    return builder.Reshape(x, shape)


@register_layer(key="flatten")
def add_flatten(builder: Builder, x: Value) -> Value:
    return builder.Flatten(x, axis=builder.pick((None, builder.axis(x.rank), x.rank)))


@register_layer(key="unsqueeze", ranks=(1, 2, 3, 4))
def add_unsqueeze(builder: Builder, x: Value) -> Value:
    axis_count = builder.usually(1, 2)
    output_rank = x.rank + axis_count
    axes = builder.shuffled(range(output_rank))[:axis_count]
    return builder.Unsqueeze(x, axes=maybe_make_axes_negative(builder, axes, output_rank))


@register_layer(key="squeeze", ranks=(1, 2, 3, 4))
def add_squeeze(builder: Builder, x: Value) -> Value:
    if 1 not in x.shape:
        x = add_unsqueeze(builder, x)
    unit_axes = builder.shuffled(axis for axis, size in enumerate(x.shape) if size == 1)
    axes = unit_axes[: builder.pick((1, 2))]
    negative_axes = [axis - x.rank for axis in axes] if builder.opset >= 11 else axes
    return builder.Squeeze(x, axes=builder.pick((axes, None, negative_axes)))


@register_layer(key="shape")
def add_shape(builder: Builder, x: Value) -> Value:
    # Shape clamps `start` and `end`, so out-of-range values are valid.
    bounds = [None, *range(-x.rank - 1, x.rank + 2)]
    if builder.opset >= 15 and builder.one_in(2):
        return builder.Shape(x, start=builder.pick(bounds), end=builder.pick(bounds))
    return builder.Shape(x)


@register_layer(key="depth-to-space", ranks=(4,))
def add_depth_to_space(builder: Builder, x: Value) -> Value:
    _, channel_count, height, width = x.shape
    if channel_count % 4 == 0:
        mode = builder.pick((None, "CRD")) if builder.opset >= 11 else None
        return builder.DepthToSpace(x, blocksize=2, mode=mode)
    if height % 2 == 0 and width % 2 == 0:
        return builder.SpaceToDepth(x, blocksize=2)
    return builder.DepthToSpace(x, blocksize=1)
