"""Recipes for the operators that change a shape."""

import math

from ...attributes import draw_axes, draw_broadcastable_shape, draw_factors
from ...builder import Builder
from ..call import Call, Tensor, draw_optional, draw_shape, has_option, register_recipe, replace_size


@register_recipe("Reshape")
def draw_reshape(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    target_shape = draw_factors(builder, math.prod(shape))
    if builder.one_in(3):
        target_shape[builder.integer(0, len(target_shape) - 1)] = -1
    elif builder.one_in(3):
        # A 0 copies the size of the input.
        target_shape = [0, -1]
    return Call(Tensor(shape), target_shape)


@register_recipe("Squeeze")
def draw_squeeze(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axes = draw_axes(builder, len(shape))
    for axis in axes:
        shape[axis] = 1
    return Call(Tensor(shape), axes=builder.pick((axes, axes[:1], None, [])))


@register_recipe("Unsqueeze")
def draw_unsqueeze(builder: Builder, op: str) -> Call:
    rank = builder.pick((3, 2, 4, 1))
    axes = builder.usually(draw_axes(builder, rank), [])
    return Call(Tensor(builder.sizes(rank - len(axes))), axes=axes)


@register_recipe("Expand")
def draw_expand(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    return Call(Tensor(draw_broadcastable_shape(builder, shape)), draw_broadcastable_shape(builder, shape))


@register_recipe("Tile")
def draw_tile(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    return Call(Tensor(shape), [builder.usually(1, 2, 3, 2, 0) for _ in shape])


@register_recipe("ConstantOfShape")
def draw_constant_of_shape(builder: Builder, op: str) -> Call:
    return Call(draw_shape(builder, (2, 1, 3, 0)))


@register_recipe("Concat")
def draw_concat(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    sizes = [builder.usually(builder.size(), 0) for _ in range(builder.pick((2, 3, 1)))]
    return Call(*(Tensor(replace_size(shape, axis, size)) for size in sizes), axis=axis)


@register_recipe("Split")
def draw_split(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis, part_count = builder.axis(len(shape)), builder.pick((2, 3, 1))
    if builder.one_in(2):
        sizes = builder.sizes(part_count)
        data = Tensor(replace_size(shape, axis, sum(sizes)))
        return Call(data, output_count=part_count, axis=axis, split=sizes, num_outputs=None)
    # With `num_outputs` the last part may be smaller than the others.
    deficit = builder.integer(0, 1) if has_option(builder, op, "num_outputs") else 0
    data = Tensor(replace_size(shape, axis, part_count * (builder.size() + 1) - deficit))
    return Call(data, output_count=part_count, axis=axis, split=None, num_outputs=part_count)


def _draw_optional_axes(builder: Builder, op: str, rank: int) -> list[int] | None:
    return draw_optional(builder, draw_axes(builder, rank)) if has_option(builder, op, "axes") else None


@register_recipe("Pad")
def draw_pad(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axes = _draw_optional_axes(builder, op, len(shape))
    sizes = shape if axes is None else [shape[axis] for axis in axes]
    pads = [builder.usually(builder.integer(0, size - 1), size + 1, -(size > 2)) for size in sizes * 2]
    return Call(Tensor(shape), pads=pads, constant_value=draw_optional(builder, 1), axes=axes)


@register_recipe("CenterCropPad")
def draw_center_crop_pad(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axes = _draw_optional_axes(builder, op, len(shape))
    return Call(Tensor(shape), builder.sizes(len(axes or shape)), axes=axes)


@register_recipe("DepthToSpace", "SpaceToDepth")
def draw_block_rearrangement(builder: Builder, op: str) -> Call:
    block_size = builder.pick((2, 3, 1))
    batch_size, channel_count, height, width = builder.sizes(4)
    if op == "DepthToSpace":
        return Call(Tensor([batch_size, channel_count * block_size**2, height, width]), blocksize=block_size)
    return Call(Tensor([batch_size, channel_count, height * block_size, width * block_size]), blocksize=block_size)
