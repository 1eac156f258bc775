"""Recipes for convolutions, poolings, resampling and object detection."""

import math
from typing import Any

import numpy as np

from ....programs.operators import GLOBAL_POOLS, POOLS
from ...attributes import draw_axes, draw_window_attributes
from ...builder import Builder
from ..call import POSITIVE_RANGE, Call, Tensor, draw_optional, draw_shape, has_option, register_recipe
from .linear_algebra import QUANTIZED_RANGE, SCALE, ZERO_POINT

# The shape of DeformConv's `offset` depends on these attributes, so they keep their defaults.
DEFORMABLE_DEFAULTS: dict[str, Any] = dict.fromkeys(("strides", "pads", "dilations", "group", "offset_group"))


def _draw_image_shape(builder: Builder, spatial_ranks: tuple[int, ...] = (2, 1, 2, 3)) -> list[int]:
    return [*builder.sizes(2), *(size + 1 for size in draw_shape(builder, spatial_ranks))]


@register_recipe("Conv", "ConvTranspose", "ConvInteger", "QLinearConv")
def draw_convolution(builder: Builder, op: str) -> Call:
    batch_size, group_input_count, *spatial_sizes = _draw_image_shape(builder)
    group, group_output_count = builder.pick((1, 2, 1, 3)), builder.size()
    options = draw_window_attributes(builder, spatial_sizes, is_pool=False)
    options["group"] = group
    data_shape = [batch_size, group * group_input_count, *spatial_sizes]
    weight_shape = [group * group_output_count, group_input_count, *options["kernel_shape"]]
    bias = draw_optional(builder, Tensor(weight_shape[:1]))
    if op == "ConvTranspose":
        weight_shape[:2] = group * group_input_count, group_output_count
    if op in ("Conv", "ConvTranspose"):
        return Call(Tensor(data_shape), Tensor(weight_shape), bias, **options)
    data, weight = Tensor(data_shape, QUANTIZED_RANGE), Tensor(weight_shape, QUANTIZED_RANGE)
    if op == "ConvInteger":
        return Call(data, weight, draw_optional(builder, ZERO_POINT), draw_optional(builder, ZERO_POINT), **options)
    output_scale = Tensor([], POSITIVE_RANGE)
    return Call(data, SCALE, ZERO_POINT, weight, SCALE, ZERO_POINT, output_scale, ZERO_POINT, bias, **options)


@register_recipe("DeformConv")
def draw_deformable_convolution(builder: Builder, op: str) -> Call:
    batch_size, channel_count, *spatial_sizes = shape = _draw_image_shape(builder, (2,))
    kernel_shape = [builder.pick((2, 1)) for _ in spatial_sizes]
    output_sizes = [size - kernel_size + 1 for size, kernel_size in zip(spatial_sizes, kernel_shape)]
    output_count, sample_count = builder.size(), math.prod(kernel_shape)
    return Call(
        Tensor(shape),
        Tensor([output_count, channel_count, *kernel_shape]),
        Tensor([batch_size, 2 * sample_count, *output_sizes]),
        draw_optional(builder, Tensor([output_count])),
        draw_optional(builder, Tensor([batch_size, sample_count, *output_sizes], (0, 1))),
        **DEFORMABLE_DEFAULTS,
    )


@register_recipe(*POOLS)
def draw_pool(builder: Builder, op: str) -> Call:
    shape = _draw_image_shape(builder)
    return Call(Tensor(shape), **draw_window_attributes(builder, shape[2:], is_pool=True))


@register_recipe(*GLOBAL_POOLS, "GlobalLpPool")
def draw_global_pool(builder: Builder, op: str) -> Call:
    return Call(Tensor(_draw_image_shape(builder)))


@register_recipe("LRN", "MeanVarianceNormalization")
def draw_image_normalization(builder: Builder, op: str) -> Call:
    return Call(Tensor(_draw_image_shape(builder, (2,))), size=builder.pick((3, 1, 5)))


@register_recipe("MaxUnpool")
def draw_unpool(builder: Builder, op: str) -> Call:
    shape = _draw_image_shape(builder, (2, 1))
    window = [2] * (len(shape) - 2)
    indices = builder.rng.permutation(math.prod(shape) * math.prod(window))[: math.prod(shape)].reshape(shape)
    output_shape = draw_optional(builder, [*shape[:2], *(2 * size for size in shape[2:])])
    return Call(Tensor(shape), indices, output_shape, kernel_shape=window, strides=window, pads=None)


@register_recipe("Col2Im")
def draw_columns_to_image(builder: Builder, op: str) -> Call:
    batch_size, channel_count, *image_shape = _draw_image_shape(builder, (2,))
    block_shape = [builder.pick((2, 1)) for _ in image_shape]
    stride, pad = builder.pick((1, 2)), builder.pick((0, 1))
    block_count = math.prod((size + 2 * pad - block) // stride + 1 for size, block in zip(image_shape, block_shape))
    columns = Tensor([batch_size, channel_count * math.prod(block_shape), block_count])
    return Call(columns, image_shape, block_shape, strides=[stride] * 2, pads=[pad] * 4, dilations=None)


@register_recipe("Resize", "Upsample")
def draw_resize(builder: Builder, op: str) -> Call:
    """Resize the last two axes, by `scales` or to `sizes`."""
    shape = _draw_image_shape(builder, (2, 2, 2, 0))
    factors = (2.0, 1.0, 1.5, 3.0) if op == "Upsample" else (2.0, 0.5, 1.5, 1.0, 0.7)
    scales = [1.0] * (len(shape) - 2) + [builder.pick(factors), builder.pick(factors)]
    if not has_option(builder, op, "sizes"):
        return Call(Tensor(shape), scales=scales)
    axes = None
    if has_option(builder, op, "axes") and builder.one_in(3):
        axes = builder.usually([len(shape) - 2, len(shape) - 1], draw_axes(builder, len(shape)))
    resized_axes = axes or range(len(shape))
    # Opsets 11 and 12 require `roi` and `scales`, and take an empty tensor for "omitted".
    omitted = np.zeros(0, np.float32) if builder.opset < 13 else None
    options: dict[str, Any] = {"roi": omitted, "scales": [scales[axis] for axis in resized_axes], "axes": axes}
    if builder.one_in(2):
        options |= {"scales": omitted, "sizes": [math.ceil(shape[axis] * scales[axis]) for axis in resized_axes]}
    return Call(Tensor(shape), **options)


@register_recipe("GridSample")
def draw_grid_sample(builder: Builder, op: str) -> Call:
    shape = _draw_image_shape(builder, (2,))
    return Call(Tensor(shape), Tensor([shape[0], *builder.sizes(2), 2], (-1.3, 1.3)))


@register_recipe("AffineGrid")
def draw_affine_grid(builder: Builder, op: str) -> Call:
    shape = _draw_image_shape(builder, (2, 3))
    spatial_rank = len(shape) - 2
    return Call(Tensor([shape[0], spatial_rank, spatial_rank + 1]), shape)


@register_recipe("RoiAlign", "MaxRoiPool")
def draw_region_pool(builder: Builder, op: str) -> Call:
    """A region is [x1, y1, x2, y2]. MaxRoiPool puts the batch index first, and RoiAlign has it in another input."""
    shape = _draw_image_shape(builder, (2,))
    regions = [[0, builder.integer(0, 1), shape[3] - 1, shape[2] - 1] for _ in range(builder.size())]
    if op == "MaxRoiPool":
        return Call(Tensor(shape), [[0, *region] for region in regions], pooled_shape=builder.sizes(2))
    batch_indices = Tensor([len(regions)], (0, shape[0] - 1))
    return Call(Tensor(shape), regions, batch_indices)


@register_recipe("NonMaxSuppression")
def draw_non_max_suppression(builder: Builder, op: str) -> Call:
    batch_size, class_count, box_count = builder.sizes(3)
    boxes, scores = Tensor([batch_size, box_count, 4], (0, 1)), Tensor([batch_size, class_count, box_count], (0, 1))
    return Call(boxes, scores, [builder.size()], draw_optional(builder, [0.5]), draw_optional(builder, [0.2]))
