"""Layers that multiply by a weight: Conv, ConvTranspose and MatMul."""

from typing import Any

from ..attributes import draw_operand, draw_optional_bias, draw_window_attributes
from ..builder import Builder, Value
from .layer import register_layer


def draw_conv_parameters(
    builder: Builder, x: Value, filter_count: int | None = None
) -> tuple[list[int], dict[str, Any]]:
    """Draw the weight shape and the attributes of a Conv on `x`. `filter_count` is used if `group` divides it."""
    channel_count = x.shape[1]
    attributes = draw_window_attributes(builder, x.shape[2:], is_pool=False)
    group = builder.usually(1, channel_count, 1 if channel_count % 2 else 2)
    if not filter_count or filter_count % group:
        filter_count = group * builder.pick((channel_count // group, 1, 2, 3))
    kernel_shape = attributes["kernel_shape"]
    if builder.one_in(2):
        del attributes["kernel_shape"]
    attributes["group"] = group if group > 1 else None
    return [filter_count, channel_count // group, *kernel_shape], attributes


@register_layer(key="conv", ranks=(3, 4, 5))
def add_conv(builder: Builder, x: Value) -> Value:
    weight_shape, attributes = draw_conv_parameters(builder, x)
    return builder.Conv(x, builder.weight(weight_shape), draw_optional_bias(builder, weight_shape[0]), **attributes)


@register_layer(key="conv-transpose", ranks=(3, 4))
def add_conv_transpose(builder: Builder, x: Value) -> Value:
    channel_count, spatial_rank = x.shape[1], x.rank - 2
    group = builder.usually(1, channel_count)
    filters_per_group = builder.pick((channel_count, 1, 2))
    kernel_shape = [builder.pick((2, 1, 3)) for _ in range(spatial_rank)]
    weight = builder.weight([channel_count, filters_per_group, *kernel_shape])
    bias = draw_optional_bias(builder, filters_per_group * group)
    strides = builder.usually(None, [2] * spatial_rank)
    return builder.ConvTranspose(x, weight, bias, group=group if group > 1 else None, strides=strides)


@register_layer(key="matmul")
def add_matmul(builder: Builder, x: Value) -> Value:
    return x @ draw_operand(builder, [x.shape[-1], builder.size()])
